"""Geodesic active contours, in their morphological form (Márquez-Neila, Baumela and Álvarez, 2014)."""

from functools import partial

import cv2
import numba
import numpy as np

from histobench_plugins.frameworks.cores import in_bands

BAND_ROWS = 256


def edge_stopping(image: np.ndarray, contrast: float) -> np.ndarray:
    """g = 1 / (1 + |∇I|² / contrast²): near 1 where the image is flat, and low on edges."""
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / (8 * contrast)) for order in ((1, 0), (0, 1)))
    return 1 / (1 + dx * dx + dy * dy)


def evolved(labels: np.ndarray, stopping: np.ndarray, iterations: int) -> np.ndarray:
    """Move every label's outline by up to a pixel an iteration, down the slope of `stopping`, and keep it smooth.

    A pixel that touches two labels is taken by neither, so nuclei never merge.
    """
    for by_curvature in [False, True] * iterations:
        moved = labels.copy()
        in_bands(len(labels), BAND_ROWS, partial(_move, labels, stopping, by_curvature, moved))
        labels = moved
    return labels


@numba.njit(cache=True, nogil=True)
def _move(
    labels: np.ndarray, stopping: np.ndarray, by_curvature: bool, moved: np.ndarray, first: int, end: int
) -> None:
    """One step of attraction to edges, or of curvature. Only the narrow band along the outlines is worked on."""
    differs, band = np.empty(max(0, labels.shape[1] - 2), np.bool_), np.empty(labels.shape[1], np.int64)
    for y in range(max(1, first), min(labels.shape[0] - 1, end)):
        above, own_row, below, count = labels[y - 1], labels[y], labels[y + 1], 0
        for x in range(len(differs)):  # without branches, so that it is vectorised
            here = own_row[x + 1]
            vertical = (here ^ above[x + 1]) | (here ^ below[x + 1])
            differs[x] = vertical | (here ^ own_row[x]) | (here ^ own_row[x + 2]) != 0
        for x in range(len(differs)):
            band[count] = x + 1
            count += differs[x]
        for x in band[:count]:
            here, up, down, left, right = own_row[x], above[x], below[x], own_row[x - 1], own_row[x + 1]
            label = here if here else max(up, down, left, right)
            own = others = 0
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    own += labels[row, column] == label
                    others += labels[row, column] != label and labels[row, column] != 0
            if others:
                continue
            if by_curvature:
                moved[y, x] = label if own >= 5 else 0
                continue
            inward = (int(down == label) - int(up == label)) * (stopping[y + 1, x] - stopping[y - 1, x])
            inward += (int(right == label) - int(left == label)) * (stopping[y, x + 1] - stopping[y, x - 1])
            if inward:  # where g rises towards the inside, the edge lies further out
                moved[y, x] = label if inward > 0 else 0
