"""Recipes, models and evaluations on disk: the only tie between the jobs and the board."""

from histobench.store.colours import class_colours, palette_of
from histobench.store.format_1 import own_files
from histobench.store.runs import Run, read_runs, runs_in
from histobench.store.schema import (
    NO_AUGMENTATION,
    SAMPLING_RULES,
    SCORING_RULES,
    CaseRef,
    CaseScore,
    Choice,
    Cost,
    Data,
    DeviceKind,
    Evaluation,
    Fit,
    Hardware,
    Model,
    Recipe,
    Record,
    Shifted,
)
from histobench.store.statistics import packed, total_of, unpacked
