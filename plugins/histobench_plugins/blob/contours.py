"""Geodesic active contours, in their morphological form (Márquez-Neila, Baumela and Álvarez, 2014)."""

import cv2
import numba
import numpy as np


def edge_stopping(image: np.ndarray, contrast: float) -> np.ndarray:
    """g = 1 / (1 + |∇I|² / contrast²): near 1 where the image is flat, and low on edges."""
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / (8 * contrast)) for order in ((1, 0), (0, 1)))
    return 1 / (1 + dx * dx + dy * dy)


def evolved(labels: np.ndarray, stopping: np.ndarray, iterations: int) -> np.ndarray:
    """Move every label's outline by up to a pixel an iteration, down the slope of `stopping`, and keep it smooth.

    A pixel that touches two labels is taken by neither, so nuclei never merge.
    """
    for _ in range(iterations):
        labels = _moved(_moved(labels, stopping, False), stopping, True)
    return labels


@numba.njit(cache=True, nogil=True)
def _moved(labels: np.ndarray, stopping: np.ndarray, by_curvature: bool) -> np.ndarray:
    """One step of attraction to edges, or of curvature. Only the narrow band along the outlines is worked on."""
    moved = labels.copy()
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            here, up, down = labels[y, x], labels[y - 1, x], labels[y + 1, x]
            left, right = labels[y, x - 1], labels[y, x + 1]
            if (here ^ up) | (here ^ down) | (here ^ left) | (here ^ right) == 0:
                continue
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
    return moved
