"""Everything that a plugin sees. docs/plugins.md is the guide."""

from histobench.api.augmentation import Augmentation
from histobench.api.context import Context, Setup
from histobench.api.crops import Crops
from histobench.api.dataset import Dataset
from histobench.api.method import Block, Device, Geometry, Method
from histobench.api.metric import Comparison, Metric
from histobench.api.options import Count, Fraction, NonNegative, Positive, predict_option
from histobench.cohort import Case, Cohort, OpenCase, read_folder
from histobench.errors import MissingCase, UserError
from histobench.files import atomic, cache_folder
from histobench.labels import IGNORE, Annotation, Classes, Task, open_annotation
from histobench.slides import Box, Size, Slide

__all__ = [
    "IGNORE",
    "Annotation",
    "Augmentation",
    "Block",
    "Box",
    "Case",
    "Classes",
    "Cohort",
    "Comparison",
    "Context",
    "Count",
    "Crops",
    "Dataset",
    "Device",
    "Fraction",
    "Geometry",
    "Method",
    "Metric",
    "MissingCase",
    "NonNegative",
    "OpenCase",
    "Positive",
    "Setup",
    "Size",
    "Slide",
    "Task",
    "UserError",
    "atomic",
    "cache_folder",
    "open_annotation",
    "predict_option",
    "read_folder",
]
