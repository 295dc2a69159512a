"""Masks and polygons in; predictions, masks and outlines out."""

from histobench.labels.annotation import Annotation, Restricted, Tissue
from histobench.labels.classes import IGNORE, Classes, Code, Task, UnknownCodes, parse_code
from histobench.labels.drawings import POLYGON_SUFFIXES
from histobench.labels.nuclei import Nuclei, Overlaps
from histobench.labels.opening import annotation_stem, codes_in, depends_on_tissue, open_annotation, why_unread
from histobench.labels.prediction import Piece, Prediction
