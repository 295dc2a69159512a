"""Annotations as grids of class indices."""

from histobench.labels.classes import IGNORE, Classes, Code, Task, parse_code
from histobench.labels.masks import Annotation, open_annotation

__all__ = ["IGNORE", "Annotation", "Classes", "Code", "Task", "open_annotation", "parse_code"]
