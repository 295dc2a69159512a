"""A run on disk: the only tie between the runner and the board."""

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
    Status,
    pooled,
)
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
    "Status",
    "pooled",
    "read_runs",
]
