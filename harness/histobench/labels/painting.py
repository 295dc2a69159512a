"""Polygons and discs onto a grid of points, compiled."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def paint(
    painted: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    points: np.ndarray,
    rings: np.ndarray,
    first_rings: np.ndarray,
    bounds: np.ndarray,
    values: np.ndarray,
) -> None:
    """Give each shape's value, in order, to the points that an odd number of its edges cross the row to the left of."""
    crossings = np.zeros((len(ys), len(xs) + 1), np.bool_)
    for shape in range(len(bounds)):
        left, top, right, bottom = bounds[shape]
        if top > ys[-1] or bottom <= ys[0] or left > xs[-1] or right <= xs[0]:
            continue
        first_row, end_row = np.searchsorted(ys, top), np.searchsorted(ys, bottom)
        first_column, end_column = np.searchsorted(xs, left), np.searchsorted(xs, right)
        down, across = ys[first_row:end_row], xs[first_column:end_column]
        for ring in range(first_rings[shape], first_rings[shape + 1]):
            for edge in range(rings[ring], rings[ring + 1] - 1):
                upper = edge if points[edge, 1] < points[edge + 1, 1] else edge + 1
                (x0, y0), (x1, y1) = points[upper], points[2 * edge + 1 - upper]
                row = np.searchsorted(down, y0)
                while row < len(down) and down[row] < y1:
                    crossings[row, np.searchsorted(across, x0 + (down[row] - y0) * (x1 - x0) / (y1 - y0))] ^= True
                    row += 1
        for row in range(len(down)):
            inside = False
            for column in range(len(across)):
                inside ^= crossings[row, column]
                if inside:
                    painted[first_row + row, first_column + column] = values[shape]
            crossings[row, : len(across) + 1] = False


@numba.njit(cache=True, nogil=True)
def paint_discs(
    painted: np.ndarray, ys: np.ndarray, xs: np.ndarray, centres: np.ndarray, radius: float, values: np.ndarray
) -> None:
    """Give each centre's value, in order, to the points within the radius."""
    for index, (x, y) in enumerate(centres):
        for column in range(np.searchsorted(xs, x - radius), np.searchsorted(xs, x + radius)):
            for row in range(np.searchsorted(ys, y - radius), np.searchsorted(ys, y + radius)):
                if (xs[column] - x) ** 2 + (ys[row] - y) ** 2 < radius**2:
                    painted[row, column] = values[index]
