"""Cells: each is a point with a class, and the mean of the classes' F1 ranks."""

from histobench.tasks.cells.rules import CellRules
