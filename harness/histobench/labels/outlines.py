"""A prediction as polygons. They follow the edges of the slide's own pixels, so they read back as the same mask."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import shapely

from histobench.labels.nuclei import components
from histobench.labels.prediction import Piece, Prediction
from histobench.labels.shapes import Polygon, polygons_of
from histobench.slides import Box, Size

BLOCK_CELLS = 2048


def regions(prediction: Prediction, size: Size) -> Iterator[tuple[int, Any]]:
    """Each connected region with its label, for a slide of `size`. Those that cross blocks are joined."""
    (rows, ys), (columns, xs) = (
        np.unique(each, return_index=True) for each in prediction.cells(Box(0, 0, *size), size)
    )
    return patches(
        lambda block: (
            prediction.labels_at(rows[block.slices[0]], columns[block.slices[1]]) + np.uint8(1)
        ),  # IGNORE is 0
        np.append(xs, size.width),
        np.append(ys, size.height),
    )


def patches(read: Callable[[Box], np.ndarray], xs: np.ndarray, ys: np.ndarray) -> Iterator[tuple[int, Any]]:
    """The value less 1, and the polygon, of each patch that is not 0. `xs` and `ys` are the edges of the cells."""
    crossing: dict[int, list[Any]] = {}
    for block in Box(0, 0, len(xs) - 1, len(ys) - 1).tiles(BLOCK_CELLS):
        frame = np.array([xs[block.x], ys[block.y], xs[block.x + block.width], ys[block.y + block.height]])
        inner = frame != (0, 0, xs[-1], ys[-1])
        values, polygons = _polygons(read(block), xs[block.x :], ys[block.y :])
        crosses = (inner & (frame == shapely.bounds(polygons))).any(axis=1)
        yield from zip((values[~crosses] - 1).tolist(), polygons[~crosses], strict=True)
        for value, polygon in zip(values[crosses].tolist(), polygons[crosses], strict=True):
            crossing.setdefault(value - 1, []).append(polygon)
    for label, parts in crossing.items():
        yield from ((label, polygon) for polygon in _joined(np.array(parts)))


def _joined(parts: np.ndarray) -> Iterator[Any]:
    """A part's holes touch no other part, so they are spared the union, which is slow."""
    shells = shapely.get_exterior_ring(parts)
    wholes = shapely.get_parts(shapely.union_all(shapely.polygons(shells)))
    inside = shapely.STRtree(shapely.points(shapely.get_coordinates(shapely.get_point(shells, -2)) + 0.5))
    for whole in wholes:
        shell, *holes = shapely.get_rings(whole)
        own = [hole for part in parts[inside.query(whole, "contains")] for hole in shapely.get_rings(part)[1:]]
        yield shapely.polygons(shell, holes + own) if own else whole


def nucleus_outlines(piece: Piece, own_size: Size, size: Size) -> Iterator[tuple[int, Any]]:
    """Each nucleus's index and area, where the slide has `own_size` at the method's resolution."""
    assert piece.nuclei
    xs, ys = (
        # The first of the slide's pixels whose centre lies in each cell.
        (-((own - 2 * np.arange(start, start + count + 1) * piece.cell_px * side) // (2 * own))).clip(0, side)
        for start, count, own, side in zip(
            (piece.box.x, piece.box.y), (piece.box.width, piece.box.height), own_size, size, strict=True
        )
    )
    rows, columns = np.flatnonzero(np.diff(ys)), np.flatnonzero(np.diff(xs))  # the cells that hold a pixel's centre
    numbers, polygons = _polygons(piece.nuclei.ids[np.ix_(rows, columns)], np.unique(xs), np.unique(ys))
    parts: dict[int, list[Any]] = {}
    for number, polygon in zip(numbers.tolist(), polygons, strict=True):
        parts.setdefault(number - 1, []).append(polygon)
    yield from (
        (index, own[0] if len(own) == 1 else shapely.multipolygons(own)) for index, own in sorted(parts.items())
    )


def traced(mask: np.ndarray, x: int, y: int) -> tuple[Polygon, ...]:
    """The outlines of a mask whose corner is at (x, y)."""
    height, width = mask.shape
    _, areas = _polygons(mask, x + np.arange(width + 1), y + np.arange(height + 1))
    return tuple(polygon for area in areas for polygon in polygons_of(area))


def _polygons(values: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the polygon of each 4-connected patch that is not 0. `xs` and `ys` are the cells' edges."""
    from histobench.labels.tracing import trace  # numba is slow to import

    if not values.any():
        return np.zeros(0, int), np.zeros(0, object)
    corners, rings, owners = trace(np.pad(components(values), 1))
    outlines = shapely.linearrings(xs[corners[:, 0]], ys[corners[:, 1]], indices=rings)
    order = np.argsort(owners, kind="stable")
    shells = order[np.flatnonzero(np.diff(owners[order], prepend=0))]
    columns, rows = corners[rings.searchsorted(shells, "right") - 1].T  # a shell ends at its patch's first pixel
    return values[rows, columns].astype(int), shapely.polygons(outlines[order], indices=owners[order] - 1)
