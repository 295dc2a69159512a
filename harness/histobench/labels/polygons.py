"""Annotations that are drawn objects. A pixel belongs to the smallest object that holds its centre."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from histobench.errors import UserError
from histobench.labels.annotation import Annotation
from histobench.labels.classes import IGNORE, UNCLASSIFIED, Classes, UnknownCodes
from histobench.labels.reading import AnnotationSource
from histobench.labels.shapes import Packed, Shape, measured
from histobench.slides import Box, Size, nearest, pick


class Polygons(Annotation):
    """On the slide's own grid. The shapes are counted from `origin`.

    With `tissue`, a coarse grid over the slide, only that takes the class for what is outside every shape.
    """

    def __init__(
        self,
        path: Path,
        size: Size,
        classes: Classes,
        shapes: list[Shape],
        skipped: Counter[str],
        origin: tuple[int, int],
        tissue: np.ndarray | None,
    ) -> None:
        super().__init__(path, size, classes)
        areas, bounds = measured(shapes)
        kept = np.flatnonzero(areas)
        labels = _labels(path, [shapes[index].name for index in kept], classes)
        bounds = bounds[kept] + np.tile(origin, 2)
        order = np.lexsort([*bounds.T, labels, -areas[kept]])  # whatever the file's order
        self._labels, self._bounds, self._tissue = labels[order], bounds[order], tissue
        points, rings, polygons, firsts = Packed.of([shapes[index] for index in kept[order]])
        if any(origin):
            points = points + origin
        self._outlines = points, rings, polygons[firsts]
        outside = len(kept) - self._count_in(Box(0, 0, *size))
        self._skipped = skipped + Counter({"points or lines": len(shapes) - len(kept), "outside the image": outside})
        refuse_if_mostly_outside(self, outside, len(kept), "objects")

    @property
    def notes(self) -> list[str]:
        return skipped_notes(self._skipped)

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self._tissue is None:
            outside = np.full((len(rows), len(columns)), self.classes.unlabelled, np.uint8)
        else:
            down, across = self._tissue_cells
            on_tissue = pick(self._tissue, down[rows], across[columns])
            outside = np.where(on_tissue, np.uint8(self.classes.unlabelled), np.uint8(IGNORE))
        return self._painted(outside, rows, columns, self._labels)

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        numbers = np.arange(1, len(self._labels) + 1, dtype=np.int32) * (self._labels == self.classes.target_index)
        return self._painted(np.zeros((len(rows), len(columns)), np.int32), rows, columns, numbers)

    @cached_property
    def _tissue_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of the tissue's grid under each of the slide's."""
        assert self._tissue is not None
        return nearest(Box(0, 0, *self.size), self.size, Size.of(self._tissue))

    def _blocks(self) -> Iterable[Box]:
        return (block for block in super()._blocks() if self.classes.unlabelled != IGNORE or self._count_in(block))

    def _count_in(self, box: Box) -> int:
        left, top, right, bottom = self._bounds.T
        meets = (left <= box.x + box.width) & (right >= box.x) & (top <= box.y + box.height) & (bottom >= box.y)
        return int(np.count_nonzero(meets))

    def _painted(self, painted: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        from histobench.labels.painting import paint  # numba is slow to import, and masks do not need it

        paint(painted, rows + 0.5, columns + 0.5, *self._outlines, self._bounds, values)
        return painted


def select_shapes(
    source: AnnotationSource, shapes: Sequence[Shape], kinds: Container[str], nameless: Container[str]
) -> tuple[list[Shape], Counter[str]]:
    """The areas of some `kinds`, and the number of the other shapes by why they do not count.

    Those of the kinds `nameless` need no class.
    """
    found = Counter((shape.name, shape.kind, bool(shape.polygons)) for shape in shapes)

    def why_skipped(name: str | None, kind: str, has_area: bool) -> str | None:
        if not has_area:
            return "points or lines"
        if kind not in kinds:
            return "detections"
        return None if name or kind in nameless or UNCLASSIFIED in source.classes.codes else UNCLASSIFIED

    reasons = {key: why_skipped(*key) for key in found}
    skipped = Counter[str]()
    for key, reason in reasons.items():
        if reason:
            skipped[reason] += found[key]
    kept = [shape for shape in shapes if not reasons[shape.name, shape.kind, bool(shape.polygons)]]
    if source.predicted and skipped[UNCLASSIFIED] and not kept:
        raise UnknownCodes(source.path, {UNCLASSIFIED: skipped[UNCLASSIFIED]}, "objects")
    return kept, skipped


def ungrouped(shapes: list[Shape]) -> list[Shape]:
    """With each polygon of a group as a shape of its own."""
    groups = (shape for shape in shapes if shape.is_group)
    parts = [shape._replace(polygons=(polygon,), is_group=False) for shape in groups for polygon in shape.polygons]
    return [shape for shape in shapes if not shape.is_group] + parts


def refuse_if_mostly_outside(annotation: Annotation, outside: int, total: int, things: str) -> None:
    if 2 * outside > total:
        raise UserError(
            f"{outside} of the {total} {things} of {annotation.path} lie outside its image of "
            f"{annotation.size.width} × {annotation.size.height} px. Export them in pixels of that image."
        )


def skipped_notes(skipped: Counter[str]) -> list[str]:
    listed = ", ".join(f"{why}: {count}" for why, count in sorted(skipped.items()))
    return [f"Some objects were skipped ({listed})."] if listed else []


def _labels(path: Path, names: Sequence[str | None], classes: Classes) -> np.ndarray:
    """What has no class, and has not been skipped, is of the target unless that is listed otherwise."""
    counts = Counter(names)
    unnamed = classes.codes.get(UNCLASSIFIED, classes.target_index)
    labels = {name: classes.label_of(name) if name else unnamed for name in counts}
    if unknown := {name: count for name, count in counts.items() if name and labels[name] is None}:
        raise UnknownCodes(path, unknown, "objects")
    return np.array([labels[name] for name in names], np.uint8)
