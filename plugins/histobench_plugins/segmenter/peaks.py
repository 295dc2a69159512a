"""Cells as the peaks of a map, which a network can learn from points alone.

The network has a channel for each class, and a last one for the background. Together the classes' channels draw a bump
at each cell's centre, and their shares of it say which class the cell has.
"""

import cv2
import numpy as np

from histobench.api import BETWEEN, IGNORE, UNSCORED, Box, Cells

SIGMA_UM, CLASS_UM = 1.5, 2.5
"""The width of a bump, and how far around a centre the pixels learn its class."""
SMOOTHING_UM, APART_UM, LEAST_HEIGHT = 0.75, 2.5, 0.05
USUAL_HEIGHT = 0.3
"""The threshold until one is chosen. A network is unsure where a centre lies, so its bumps are low."""
REACH_UM = 8.0
"""Of the smoothing, and of the search for a higher peak."""


def targets(marks: np.ndarray, mpp: float) -> tuple[np.ndarray, np.ndarray]:
    """From (n, side, side) marks of cells: the float32 bumps, and the uint8 classes around the centres."""
    bumps, classes = np.zeros(marks.shape, np.float32), np.full(marks.shape, IGNORE, np.uint8)
    for index, own in enumerate(marks):
        if (is_centre := own < BETWEEN).any():
            distances, nearest = cv2.distanceTransformWithLabels(
                (~is_centre).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
            )
            labels = own[is_centre][nearest - 1]
            bumps[index] = np.exp(-((distances * mpp / SIGMA_UM) ** 2) / 2)
            is_taught = (distances * mpp <= CLASS_UM) & (labels != UNSCORED) & (own != IGNORE)
            classes[index] = np.where(is_taught, labels, IGNORE)
    return bumps, classes


def cells_of(scores: np.ndarray, slide: Box, mpp: float) -> Cells:
    """From (height, width, classes + 1) scores, of which the part `slide` lies on the slide."""
    part = slide.clipped(Box(0, 0, scores.shape[1], scores.shape[0]))
    planes = [
        cv2.GaussianBlur(plane[part.slices], (0, 0), SMOOTHING_UM / mpp) for plane in np.moveaxis(scores, 2, 0)[:-1]
    ]
    heights = np.sum(planes, axis=0)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(APART_UM / mpp)) + 1,) * 2)
    is_highest = (heights == cv2.dilate(heights, disc)) & (heights >= LEAST_HEIGHT)
    rows, columns = np.nonzero(is_highest & _is_first(is_highest, disc))
    centres = np.column_stack([columns + part.x, rows + part.y]) + 0.5
    return Cells(centres, np.column_stack([plane[rows, columns] for plane in planes]))


def _is_first(is_highest: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """Of a flat top, only the pixel that has no other before it is a peak."""
    before = disc * (np.arange(disc.size).reshape(disc.shape) < disc.size // 2)
    return cv2.dilate(is_highest.view(np.uint8), before) == 0
