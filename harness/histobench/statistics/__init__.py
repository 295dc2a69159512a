"""Intervals and comparisons, for the board and the studies."""

from histobench.statistics.comparisons import MIN_PATIENTS, Comparisons, compare
