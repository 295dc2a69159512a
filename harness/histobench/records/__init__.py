"""A run on disk: the only tie between the runner and the board."""

from histobench.records.colours import class_colours, palette_of
from histobench.records.schema import (
    CaseRef,
    CaseScore,
    Choice,
    Config,
    Cost,
    Evaluation,
    Fit,
    Hardware,
    Record,
    Shifted,
    Status,
)
from histobench.records.statistics import packed, total_of
from histobench.records.store import Run, read_runs

__all__ = [
    "CaseRef",
    "CaseScore",
    "Choice",
    "Config",
    "Cost",
    "Evaluation",
    "Fit",
    "Hardware",
    "Record",
    "Run",
    "Shifted",
    "Status",
    "class_colours",
    "packed",
    "palette_of",
    "read_runs",
    "total_of",
]
