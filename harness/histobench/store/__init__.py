"""Recipes, models and evaluations on disk: the only tie between the jobs and the board."""

from histobench.store import identity
from histobench.store.colours import class_colours, palette_of
from histobench.store.folder import Store, family_in, has_runs, migrate, nested_folders, new_run, read_store
from histobench.store.history import History
from histobench.store.identity import ScoredModel, Standing
from histobench.store.runs import FINGERPRINT, Run, runs_in
from histobench.store.schema import (
    NO_AUGMENTATION,
    SAMPLING_RULES,
    Appearance,
    CaseRef,
    CaseScore,
    Census,
    Check,
    Choice,
    Chosen,
    Cost,
    Data,
    DeviceKind,
    DrawnSplit,
    Evaluation,
    Fit,
    Goal,
    Hardware,
    Model,
    ReaderCounts,
    Recipe,
    Record,
    Request,
    Shifted,
    Standard,
    Version,
    pooled_checksums,
)
from histobench.store.statistics import packed, total_of, unpacked
