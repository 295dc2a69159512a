"""Cells that were drawn as points, boxes or outlines."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import shapely

from histobench.api import Cells, UnknownCodes, UserError
from histobench.labels import parse_code
from histobench.labels.classes import UNCLASSIFIED
from histobench.labels.polygons import apart
from histobench.labels.reading import Source
from histobench.labels.shapes import Shape, area_of, areas_of
from histobench.tasks.cells.annotation import CellAnnotation

MAX_CELL_UM = 60
"""An outline that is wider is a region."""


def annotation_of(source: Source, shapes: Sequence[Shape], origin: tuple[int, int] = (0, 0)) -> CellAnnotation:
    """The shapes are counted from `origin`."""
    field_names = {name for name in {shape.name for shape in shapes} if _code(name) in source.classes.fields}
    fields = [area_of(shape.polygons) for shape in shapes if shape.name in field_names and shape.polygons]
    others = [shape for shape in shapes if shape.name not in field_names]
    drawn = apart([shape for shape in others if shape.polygons])
    outlines = areas_of(drawn)
    is_cell = _is_cell(source, drawn, outlines)
    outlined = [shape for shape, is_own in zip(drawn, is_cell, strict=True) if is_own]
    dots = [shape for shape in others if shape.points and not shape.polygons]
    cells = Cells.joined([_outlined_cells(source, outlined, outlines[is_cell]), _dotted_cells(source, dots)])
    skipped = Counter(
        regions=len(drawn) - len(outlined), lines=sum(not (each.polygons or each.points) for each in others)
    )
    if source.predicted or not source.classes.fields:
        return CellAnnotation(source, cells.moved(origin), None, skipped)
    if len(cells) and not fields:
        raise UserError(
            f"{source.path} has cells, but no polygon of the class {' or '.join(map(str, source.classes.fields))}. "
            "Draw the field in which every cell was annotated. If whole images were, remove `fields` from dataset.yaml."
        )
    field = shapely.transform(shapely.union_all([shapely.Polygon(), *fields]), lambda points: points + origin)
    return CellAnnotation(source, cells.moved(origin), field, skipped)


def _code(name: str | None) -> int | str:
    return parse_code(name or UNCLASSIFIED)


def _is_cell(source: Source, shapes: Sequence[Shape], outlines: np.ndarray) -> np.ndarray:
    """Where a tool has written detections, its other outlines are regions, however small."""
    left, top, right, bottom = shapely.bounds(outlines).T
    is_small = np.maximum(right - left, bottom - top) * (source.slide.mpp or 1) <= MAX_CELL_UM
    is_detection = np.array([shape.kind == "detection" for shape in shapes], bool)
    if source.predicted:
        return is_detection & ~shapely.is_empty(outlines) if is_detection.any() else is_small
    large = Counter(shape.name or UNCLASSIFIED for shape, fits in zip(shapes, is_small, strict=True) if not fits)
    if unknown := {name: count for name, count in large.items() if source.classes.label_of(name) is None}:
        raise UserError(
            f"{UnknownCodes(source.path, unknown, 'objects').cause} They are too large for cells. In dataset.yaml, "
            "list "
            "their class under `fields` if every cell in them was annotated, and otherwise under `ignore`."
        )
    return is_small


def _outlined_cells(source: Source, shapes: Sequence[Shape], outlines: np.ndarray) -> Cells:
    """Where most outlines are upright rectangles, they are boxes, and say nothing of the cells' shapes."""
    centres = shapely.get_coordinates(shapely.centroid(outlines))
    for index, shape in enumerate(shapes):
        if shape.points:
            centres[index] = shape.points[0]
    is_box = np.isclose(shapely.area(outlines), shapely.area(shapely.envelope(outlines)))
    return _cells(source, shapes, centres, None if 2 * is_box.sum() > len(shapes) else outlines)


def _dotted_cells(source: Source, shapes: Sequence[Shape]) -> Cells:
    centres = np.array([point for shape in shapes for point in shape.points], float)
    return _cells(source, [shape for shape in shapes for _ in shape.points], centres, None)


def _cells(source: Source, shapes: Sequence[Shape], centres: np.ndarray, outlines: np.ndarray | None) -> Cells:
    """Where there is only one class, a cell need not name it."""
    classes, counts = source.classes, Counter(shape.name or UNCLASSIFIED for shape in shapes)
    labels = {name: classes.label_of(name) for name in counts}
    if len(classes.names) == 1 and labels.get(UNCLASSIFIED) is None:
        labels[UNCLASSIFIED] = 0
    if unknown := {name: count for name, count in counts.items() if labels[name] is None}:
        raise UnknownCodes(source.path, unknown, "objects")
    scores = np.array([shape.score if source.predicted else 1 for shape in shapes], float)
    if not (np.isfinite(centres).all() and ((scores >= 0) & (scores <= 1)).all()):
        raise UserError(f"{source.path} must give each cell two numbers as its place, and any score from 0 to 1.")
    own = np.array([labels[shape.name or UNCLASSIFIED] for shape in shapes], np.uint8)
    return Cells.of(centres, own, len(classes.names), scores, outlines)
