"""Intervals and comparisons, for the board, `compare` and the studies."""

from histobench.statistics.agreement import limits_of_agreement
from histobench.statistics.comparisons import Differences, Ranking, rank, versus_baseline
from histobench.statistics.jackknife import MIN_PATIENTS, Estimate, Jackknife
from histobench.statistics.pair import Pair, compare_pair
from histobench.statistics.significance import holm, paired_by_fold, welch
