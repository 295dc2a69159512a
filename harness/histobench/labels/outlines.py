"""A prediction as polygons. They follow the edges of the slide's own pixels, so they read back as the same mask."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import shapely

from histobench.labels.classes import IGNORE
from histobench.labels.prediction import Piece, Prediction
from histobench.labels.shapes import repaired
from histobench.slides import Box, Size

BLOCK_CELLS = 1024


def regions(prediction: Prediction, size: Size) -> Iterator[tuple[int, Any]]:
    """Each connected region with its label, for a slide of `size`. Those that cross blocks are joined."""
    (rows, ys), (columns, xs) = (
        np.unique(each, return_index=True) for each in prediction.cells(Box(0, 0, *size), size)
    )
    xs, ys = np.append(xs, size.width), np.append(ys, size.height)
    crossing: dict[int, list[Any]] = {}
    for block in Box(0, 0, len(columns), len(rows)).tiles(BLOCK_CELLS):
        labels = prediction.labels_at(rows[block.slices[0]], columns[block.slices[1]])
        frame = np.array([xs[block.x], ys[block.y], xs[block.x + block.width], ys[block.y + block.height]])
        inner = frame != (0, 0, *size)
        for label in np.flatnonzero(np.bincount(labels.ravel())[:IGNORE]).tolist():
            for polygon in _polygons(labels == label, xs[block.x :], ys[block.y :]):
                if (inner & (frame == polygon.bounds)).any():
                    crossing.setdefault(label, []).append(polygon)
                else:
                    yield label, polygon
    for label, parts in crossing.items():
        yield from ((label, polygon) for polygon in shapely.get_parts(shapely.union_all(parts)))


def nucleus_outlines(piece: Piece, own_size: Size, size: Size) -> Iterator[tuple[int, Any]]:
    """Each nucleus's index and area, where the slide has `own_size` at the method's resolution."""
    from scipy.ndimage import find_objects

    assert piece.nuclei
    xs, ys = (
        # The first of the slide's pixels whose centre lies in each cell.
        (-((own - 2 * np.arange(start, start + count + 1) * piece.cell_px * side) // (2 * own))).clip(0, side)
        for start, count, own, side in zip(
            (piece.box.x, piece.box.y), (piece.box.width, piece.box.height), own_size, size, strict=True
        )
    )
    for index, (down, across) in enumerate(find_objects(piece.nuclei.ids)):
        if parts := _polygons(piece.nuclei.ids[down, across] == index + 1, xs[across.start :], ys[down.start :]):
            yield index, parts[0] if len(parts) == 1 else shapely.union_all(parts)


def _polygons(mask: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> list[Any]:
    """`xs` and `ys` are the cells' edges. OpenCV traces centres, which at twice the size round to those edges."""
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings: dict[int, list[np.ndarray]] = {}
    for index, contour in enumerate(contours):
        across, down = (contour[:, 0].T + 1) // 2
        points = np.column_stack([xs[across], ys[down]])
        points = points[(points != points[np.arange(len(points)) - 1]).any(axis=1)]
        parent = int(hierarchy[0, index, 3])
        if len(points) >= 4 and (parent < 0 or parent in rings):
            rings.setdefault(index if parent < 0 else parent, []).append(points)
    areas = [repaired(shapely.Polygon(shell, holes)) for shell, *holes in rings.values()]
    return [part for part in shapely.get_parts(areas) if not part.is_empty] if areas else []
