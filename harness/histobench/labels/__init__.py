"""Masks and polygons in; predictions, masks and outlines out."""

from histobench.labels.annotation import Annotation, Restricted
from histobench.labels.classes import IGNORE, Classes, Code, Task, parse_code
from histobench.labels.nuclei import Nuclei, Overlaps
from histobench.labels.opening import POLYGON_SUFFIXES, annotation_stem, codes_in, open_annotation
from histobench.labels.prediction import Piece, Prediction

__all__ = [
    "IGNORE",
    "POLYGON_SUFFIXES",
    "Annotation",
    "Classes",
    "Code",
    "Nuclei",
    "Overlaps",
    "Piece",
    "Prediction",
    "Restricted",
    "Task",
    "annotation_stem",
    "codes_in",
    "open_annotation",
    "parse_code",
]
