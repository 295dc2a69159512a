"""Masks and polygons in; predictions, masks and outlines out."""

from histobench.labels.annotation import Annotation, Restricted, Tissue
from histobench.labels.cells import BETWEEN, UNSCORED, Cells
from histobench.labels.classes import IGNORE, Classes, Code, Task, UnknownCodes, parse_code
from histobench.labels.matching import Matching
from histobench.labels.nuclei import Nuclei, Overlaps
from histobench.labels.opening import annotation_stem, codes_in, open_annotation, why_unread
from histobench.labels.prediction import Piece, Prediction
from histobench.labels.readers.drawings import POLYGON_SUFFIXES
from histobench.labels.reading import reading_of
