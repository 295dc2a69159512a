"""Cells that were drawn as points, boxes or outlines."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from histobench.api import IGNORE, Cells, UnknownCodes, UserError
from histobench.labels import parse_code
from histobench.labels.classes import UNCLASSIFIED
from histobench.labels.polygons import ungrouped
from histobench.labels.reading import AnnotationSource
from histobench.labels.shapes import Shape, area_of, areas_of
from histobench.tasks.cells import tables
from histobench.tasks.cells.annotation import CellAnnotation

MAX_CELL_UM = 60
"""An outline that is wider is a region."""
NEARLY_ALL = 0.9
FIELD_HINT = " A class of the fields in which every cell was annotated goes under `fields`."


def annotation_of(
    source: AnnotationSource, shapes: Sequence[Shape], origin: tuple[int, int] = (0, 0)
) -> CellAnnotation:
    """The shapes are counted from `origin`."""
    names = {shape.name for shape in shapes}
    field_names = {name for name in names if parse_code(name or UNCLASSIFIED) in source.classes.fields}
    fields = [area_of(shape.polygons) for shape in shapes if shape.name in field_names and shape.polygons]
    others = [shape for shape in shapes if shape.name not in field_names]
    drawn = ungrouped([shape for shape in others if shape.polygons])
    outlines = areas_of(drawn)
    is_cell = _is_cell(source, drawn, outlines)
    outlined = [shape for shape, is_own in zip(drawn, is_cell, strict=True) if is_own]
    dots = [shape for shape in others if shape.points and not shape.polygons]
    cells = Cells.joined([_outlined_cells(source, outlined, outlines[is_cell]), _dotted_cells(source, dots)])
    lines = sum(not (shape.polygons or shape.points) for shape in others)
    skipped = Counter(regions=len(drawn) - len(outlined), lines=lines)
    if source.predicted:
        return CellAnnotation(source, cells.moved(origin), None, skipped)
    if source.classes.fields and len(cells) and not fields:
        raise UserError(_without_a_field(source))
    whole = shapely.box(-origin[0], -origin[1], *np.subtract(source.slide.size, origin))
    field = shapely.union_all([shapely.Polygon(), *fields]) if source.classes.fields else whole
    is_ignored = np.array([source.classes.label_of(each.name or UNCLASSIFIED) == IGNORE for each in drawn], bool)
    field = _without_gaps(source, field, outlines[is_ignored & ~is_cell], cells)
    return CellAnnotation(
        source, cells.moved(origin), shapely.transform(field, lambda points: points + origin), skipped
    )


def _without_a_field(source: AnnotationSource) -> str:
    if source.path.suffix.lower() in tables.SUFFIXES:
        return f"{source.path} is a table, which has no fields. Remove `fields` from dataset.yaml, or use polygons."
    return (
        f"{source.path} has cells, but no polygon of the class {' or '.join(map(str, source.classes.fields))}. "
        "Draw the field in which every cell was annotated. If whole images were, remove `fields` from dataset.yaml."
    )


def _without_gaps(source: AnnotationSource, field: Any, ignored: np.ndarray, cells: Cells) -> Any:
    """An ignored region with no scored cell in it, such as a fold, was not annotated."""
    centres = shapely.points(cells.centres[cells.labels != IGNORE])
    regions, held = shapely.STRtree(centres).query(ignored, "intersects")
    is_all = len(centres) > 1 and len(set(held)) == len(centres)
    if is_all and not source.classes.fields and shapely.union_all(ignored).area < NEARLY_ALL * field.area:
        raise UserError(
            f"All the cells of {source.path} lie in regions of an ignored class. If only those regions were annotated, "
            "list their class under `fields` in dataset.yaml. If the whole image was, draw it a field."
        )
    gaps = np.delete(ignored, regions)
    gaps = gaps[~shapely.covers(gaps, field)]
    return field.difference(shapely.union_all(gaps)) if len(gaps) else field


def are_cell_sized(source: AnnotationSource, outlines: Any) -> np.ndarray:
    left, top, right, bottom = shapely.bounds(outlines).T
    return np.maximum(right - left, bottom - top) * (source.slide.mpp or 1) <= MAX_CELL_UM


def _is_cell(source: AnnotationSource, shapes: Sequence[Shape], outlines: np.ndarray) -> np.ndarray:
    """Where a tool has written detections, its other outlines are regions, however small."""
    is_small = are_cell_sized(source, outlines)
    is_detection = np.array([shape.kind == "detection" for shape in shapes], bool)
    if source.predicted:
        return is_detection & ~shapely.is_empty(outlines) if is_detection.any() else is_small
    large = Counter(shape.name or UNCLASSIFIED for shape, fits in zip(shapes, is_small, strict=True) if not fits)
    if unknown := {name: count for name, count in large.items() if source.classes.label_of(name) is None}:
        raise UserError(
            f"{UnknownCodes(source.path, unknown, 'objects').cause} They are too large for cells. In dataset.yaml, "
            "list their class under `fields` if every cell in them was annotated, and otherwise under `ignore`."
        )
    return is_small


def _outlined_cells(source: AnnotationSource, shapes: Sequence[Shape], outlines: np.ndarray) -> Cells:
    """Where most outlines are upright rectangles, they are boxes, and say nothing of the cells' shapes."""
    centres = shapely.get_coordinates(shapely.centroid(outlines))
    for index, shape in enumerate(shapes):
        if shape.points:
            centres[index] = shape.points[0]
    is_box = np.isclose(shapely.area(outlines), shapely.area(shapely.envelope(outlines)))
    return _cells(source, shapes, centres, None if 2 * is_box.sum() > len(shapes) else outlines)


def _dotted_cells(source: AnnotationSource, shapes: Sequence[Shape]) -> Cells:
    centres = np.array([point for shape in shapes for point in shape.points], float)
    return _cells(source, [shape for shape in shapes for _ in shape.points], centres, None)


def _cells(
    source: AnnotationSource, shapes: Sequence[Shape], centres: np.ndarray, outlines: np.ndarray | None
) -> Cells:
    """Where there is only one class, a cell need not name it."""
    classes = source.classes
    counts = Counter(shape.name or UNCLASSIFIED for shape in shapes)
    labels = {name: classes.label_of(name) for name in counts}
    if len(classes.names) == 1 and labels.get(UNCLASSIFIED) is None:
        labels[UNCLASSIFIED] = 0
    if unknown := {name: count for name, count in counts.items() if labels[name] is None}:
        hint = FIELD_HINT if shapes[0].polygons and not source.predicted else ""
        raise UnknownCodes(source.path, unknown, "objects", hint)
    scores = np.array([shape.score if source.predicted else 1 for shape in shapes], float)
    if not (np.isfinite(centres).all() and ((scores >= 0) & (scores <= 1)).all()):
        raise UserError(f"{source.path} must give each cell two numbers as its place, and any score from 0 to 1.")
    own = np.array([labels[shape.name or UNCLASSIFIED] for shape in shapes], np.uint8)
    return Cells.of(centres, own, len(classes.names), scores, outlines)
