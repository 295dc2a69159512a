"""A data set's cases and classes: listed, split and checked."""

from histobench.cohort.cases import SPLITS, Case, Cohort, OpenCase, Split
from histobench.cohort.checks import CaseFacts, examine
from histobench.cohort.folder import read_folder
from histobench.cohort.splits import with_splits

__all__ = ["SPLITS", "Case", "CaseFacts", "Cohort", "OpenCase", "Split", "examine", "read_folder", "with_splits"]
