"""Annotations that are drawn objects. A pixel belongs to the smallest object that holds its centre."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from histobench.errors import UserError
from histobench.labels.annotation import Annotation, span
from histobench.labels.classes import IGNORE, Classes, Task
from histobench.labels.codes import CODES_SHOWN
from histobench.labels.shapes import Shape
from histobench.slides import Box, Size


class Polygons(Annotation):
    """On the slide's own grid. The shapes are counted from `origin`."""

    def __init__(
        self, path: Path, size: Size, classes: Classes, task: Task, shapes: Sequence[Shape], origin: tuple[int, int]
    ) -> None:
        super().__init__(path, size, classes)
        self._skipped = Counter(filter(None, (_why_skipped(shape, task) for shape in shapes)))
        kept = [shape for shape in shapes if not _why_skipped(shape, task)]
        labels = _labels(path, kept, classes)
        areas = shapely.transform([shape.area for shape in kept], lambda points: points + origin)
        order = np.lexsort([*shapely.bounds(areas).T, labels, -shapely.area(areas)])  # whatever the file's order
        self._areas, self._tree = areas[order], shapely.STRtree(areas[order])
        self._labels = np.array([classes.unlabelled, *labels[order]], np.uint8)
        self._edges = cache(lambda index: _edges(self._areas[index]))
        if outside := len(kept) - len(self._near(Box(0, 0, *size))):
            self._skipped["outside the image"] = outside
        if 2 * outside > len(kept):
            raise UserError(
                f"{outside} of the {len(kept)} objects of {path} lie outside its image of {size.width} × "
                f"{size.height} px. Export them in pixels of that image."
            )

    @property
    def notes(self) -> list[str]:
        skipped = ", ".join(f"{why}: {count}" for why, count in sorted(self._skipped.items()))
        return [f"Objects that were skipped, as {skipped}."] if skipped else []

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._painted(rows, columns, self._labels)

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        numbers = np.arange(len(self._labels), dtype=np.int32)
        return self._painted(rows, columns, numbers * (self._labels == self.classes.target_index))

    def _blocks(self) -> Iterable[Box]:
        return (block for block in super()._blocks() if self.classes.unlabelled != IGNORE or len(self._near(block)))

    def _near(self, box: Box) -> np.ndarray:
        return np.sort(self._tree.query(shapely.box(box.x, box.y, box.x + box.width, box.y + box.height)))

    def _painted(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`values` holds the background's, and then each object's."""
        painted, ys, xs = np.full((len(rows), len(columns)), values[0]), rows + 0.5, columns + 0.5
        near = self._near(Box(columns[0], rows[0], columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1))
        for index, (left, top, right, bottom) in zip(near.tolist(), shapely.bounds(self._areas[near]), strict=True):
            down, across = span(ys, top, bottom), span(xs, left, right)
            np.copyto(painted[down, across], values[index + 1], where=_inside(self._edges(index), ys[down], xs[across]))
        return painted


def _why_skipped(shape: Shape, task: Task) -> str | None:
    if not shape.area.area:
        return "points or lines"
    if shape.is_detection:
        return "detections" if task == "regions" else None
    return None if shape.name else "unclassified"


def _labels(path: Path, shapes: Sequence[Shape], classes: Classes) -> np.ndarray:
    """A detection without a class is a nucleus."""
    counts = Counter(shape.name for shape in shapes)
    labels = {name: classes.label_of(name or classes.target) for name in counts}
    if unknown := [f"'{name}' ({count:,})" for name, count in counts.most_common() if labels[name] is None]:
        raise UserError(
            f"{path} has objects that are in no class: {', '.join(unknown[:CODES_SHOWN])}. "
            "List each name under `classes` or `ignore` in dataset.yaml."
        )
    return np.array([labels[shape.name] for shape in shapes], np.uint8)


def _edges(area: Any) -> np.ndarray:
    """(4, edges): x and y of each edge's upper end, then of its lower end."""
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(area)), return_index=True)
    edges = np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]]
    return np.where(edges[:, 1:2] < edges[:, 3:], edges, np.roll(edges, 2, axis=1)).T


def _inside(edges: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """(ys, xs): whether an odd number of edges cross the row to the left of each point."""
    first, end = ys.searchsorted(edges[1]), ys.searchsorted(edges[3])
    edge = np.repeat(np.arange(len(first)), end - first)
    row = np.arange(len(edge)) - np.repeat(np.cumsum(end - first) - end, end - first)
    x0, y0, x1, y1 = edges[:, edge]
    crossings = np.zeros((len(ys), len(xs) + 1), np.uint8)
    np.add.at(crossings, (row, xs.searchsorted(x0 + (ys[row] - y0) * (x1 - x0) / (y1 - y0))), 1)
    return np.bitwise_xor.accumulate(crossings & 1, axis=1)[:, :-1].view(bool)
