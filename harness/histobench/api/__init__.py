"""Everything that a plugin sees. docs/plugins.md is the guide, and docs/api.md lists every name."""

from histobench.api.answers import Answer, Labelled
from histobench.api.augmentation import Augmentation
from histobench.api.context import Context, Setup
from histobench.api.crops import Crops
from histobench.api.dataset import Dataset
from histobench.api.method import Block, Device, Geometry, Member, Method
from histobench.api.metric import THRESHOLDS, CaseMetric, Comparison, Metric, NucleusMetric, Plot, dice_terms
from histobench.api.options import (
    Count,
    Fraction,
    Interval,
    NonNegative,
    Positive,
    Space,
    predict_option,
    unstored_path,
)
from histobench.api.study import Counted, Lab, Report, Result, Settings, Study, paired_interval, pooled
from histobench.cohort import Case, Cohort, OpenCase, Partners, Split, read_folder, write_folder
from histobench.errors import MissingCase, UserError
from histobench.files import atomic, cache_folder
from histobench.labels import (
    IGNORE,
    POLYGON_SUFFIXES,
    Annotation,
    Classes,
    Nuclei,
    Overlaps,
    Task,
    UnknownCodes,
    annotation_stem,
    codes_in,
    open_annotation,
)
from histobench.literals import literal
from histobench.progress import Bar, tell
from histobench.slides import (
    STAIN_VECTORS,
    Box,
    Header,
    Size,
    Slide,
    density,
    nearest,
    read_header,
    remixed,
    with_residual,
)
from histobench.statistics import holm, paired_by_fold, welch

__all__ = [
    "IGNORE",
    "POLYGON_SUFFIXES",
    "STAIN_VECTORS",
    "THRESHOLDS",
    "Annotation",
    "Answer",
    "Augmentation",
    "Bar",
    "Block",
    "Box",
    "Case",
    "CaseMetric",
    "Classes",
    "Cohort",
    "Comparison",
    "Context",
    "Count",
    "Counted",
    "Crops",
    "Dataset",
    "Device",
    "Fraction",
    "Geometry",
    "Header",
    "Interval",
    "Lab",
    "Labelled",
    "Member",
    "Method",
    "Metric",
    "MissingCase",
    "NonNegative",
    "Nuclei",
    "NucleusMetric",
    "OpenCase",
    "Overlaps",
    "Partners",
    "Plot",
    "Positive",
    "Report",
    "Result",
    "Settings",
    "Setup",
    "Size",
    "Slide",
    "Space",
    "Split",
    "Study",
    "Task",
    "UnknownCodes",
    "UserError",
    "annotation_stem",
    "atomic",
    "cache_folder",
    "codes_in",
    "density",
    "dice_terms",
    "holm",
    "literal",
    "nearest",
    "open_annotation",
    "paired_by_fold",
    "paired_interval",
    "pooled",
    "predict_option",
    "read_folder",
    "read_header",
    "remixed",
    "tell",
    "unstored_path",
    "welch",
    "with_residual",
    "write_folder",
]
