"""A prediction as polygons. They follow the edges of the slide's own pixels, so they read back as the same mask."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import shapely

from histobench.labels.prediction import Piece, Prediction
from histobench.labels.shapes import Polygon, polygons_of
from histobench.labels.writers.files import Features
from histobench.slides import Box, Size

BLOCK_PX = 2048


def write_prediction(features: Features, prediction: Prediction, size: Size, properties: Sequence[str]) -> np.ndarray:
    """Each connected region on a slide of `size`, with its label's properties. Returns each label's area in pixels."""
    from histobench.labels.writers.regions import write_regions  # numba is slow to import

    rows, columns = prediction.places(Box(0, 0, *size), size)
    rows, ys = np.unique(rows, return_index=True)
    columns, xs = np.unique(columns, return_index=True)

    def read(block: Box) -> np.ndarray:
        return prediction.values_at(rows[block.slices[0]], columns[block.slices[1]])

    edges = np.append(xs, size.width), np.append(ys, size.height)
    return write_regions(features, read, *edges, dict(enumerate(properties, 1)))[1:]


def nucleus_outlines(piece: Piece, own_size: Size, size: Size) -> Iterator[tuple[int, Any]]:
    """Each nucleus's index and area, where the slide has `own_size` at the method's resolution."""
    assert piece.nuclei

    def edges(start: int, count: int, own_side: int, side: int) -> np.ndarray:
        """The first of the slide's pixels whose centre lies in each cell."""
        own_edges = np.arange(start, start + count + 1) * piece.cell_px
        return (-((own_side - 2 * own_edges * side) // (2 * own_side))).clip(0, side)

    xs = edges(piece.box.x, piece.box.width, own_size.width, size.width)
    ys = edges(piece.box.y, piece.box.height, own_size.height, size.height)
    rows, columns = np.flatnonzero(np.diff(ys)), np.flatnonzero(np.diff(xs))  # the cells that hold a pixel's centre
    numbers, polygons = _polygons(piece.nuclei.ids[np.ix_(rows, columns)], np.unique(xs), np.unique(ys))
    parts: dict[int, list[Any]] = {}
    for number, polygon in zip(numbers.tolist(), polygons, strict=True):
        parts.setdefault(number - 1, []).append(polygon)
    for index, own in sorted(parts.items()):
        yield index, own[0] if len(own) == 1 else shapely.multipolygons(own)


def numbered_areas(read: Callable[[Box], np.ndarray], box: Box, xs: np.ndarray, ys: np.ndarray) -> Iterator[Any]:
    """One for each number in a box, even where its pixels touch only by corners. `xs` and `ys` are their edges."""
    parts = defaultdict(list)
    for block in box.tiles(BLOCK_PX):
        for number, polygon in zip(*_polygons(read(block), xs[block.x :], ys[block.y :]), strict=True):
            parts[number].append(polygon)
    return (own[0] if len(own) == 1 else shapely.union_all(own) for own in parts.values())


def numbered_outlines(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers other than 0 in a map, and the area of each in its pixels."""
    numbers, polygons = _polygons(ids, np.arange(ids.shape[1] + 1), np.arange(ids.shape[0] + 1))
    found, places = np.unique(numbers, return_inverse=True)
    order = np.argsort(places, kind="stable")
    return found, shapely.multipolygons(polygons[order], indices=places[order]) if len(found) else polygons


def traced(mask: np.ndarray, x: int, y: int) -> tuple[Polygon, ...]:
    """The outlines of a mask whose corner is at (x, y)."""
    height, width = mask.shape
    _, areas = _polygons(mask, x + np.arange(width + 1), y + np.arange(height + 1))
    return tuple(polygon for area in areas for polygon in polygons_of(area))


def _polygons(values: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the polygon of each 4-connected patch that is not 0. `xs` and `ys` are the cells' edges."""
    from histobench.labels.writers.tracing import END, PATCH, trace  # numba is slow to import

    if not values.any():
        return np.zeros(0, int), np.zeros(0, object)
    found = trace(np.pad(values.astype(np.int32), 1))
    rings = np.repeat(np.arange(len(found.chains)), np.diff(found.chains[:, END], prepend=0))
    owners = found.chains[:, PATCH]
    outlines = shapely.linearrings(xs[found.corners[:, 0]], ys[found.corners[:, 1]], indices=rings)
    order = np.argsort(owners, kind="stable")
    return found.values[1:], shapely.polygons(outlines[order], indices=owners[order] - 1)
