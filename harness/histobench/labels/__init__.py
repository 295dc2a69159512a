"""Annotations as grids of class indices."""

from histobench.labels.classes import IGNORE, Classes, Code, Task, parse_code
from histobench.labels.masks import Annotation, open_annotation
from histobench.labels.prediction import Prediction

__all__ = ["IGNORE", "Annotation", "Classes", "Code", "Prediction", "Task", "open_annotation", "parse_code"]
