"""Nuclei through three classes: the background, their insides, and their borders, which keep them apart."""

import cv2
import numpy as np

from histobench.api import IGNORE, Nuclei

BACKGROUND, INSIDE, BORDER = range(3)
BORDER_UM = 0.5
MIN_INSIDE_UM2 = 2.0
MAX_GROWTH_UM = 2.0
MAX_WIDTH_UM = 40.0
REACH_UM = MAX_WIDTH_UM + 3 * MAX_GROWTH_UM


def with_borders(marks: np.ndarray, mpp: float) -> np.ndarray:
    """From (n, side, side) marks of nuclei. The edge of an ignored area is no border."""
    side = 2 * max(1, round(BORDER_UM / mpp)) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    labels = np.full_like(marks, BACKGROUND)
    for own, mark in zip(labels, marks, strict=True):
        lowest, highest = cv2.erode(mark, disc), cv2.dilate(mark * (mark != IGNORE), disc)
        own[mark > 0] = np.where(lowest == highest, INSIDE, BORDER)[mark > 0]
    return np.where(marks == IGNORE, marks, labels)


def nuclei_of(scores: np.ndarray, mpp: float) -> Nuclei:
    """From (height, width, 3) scores. Each patch of inside grows back over its border."""
    nucleus = scores[..., INSIDE] + scores[..., BORDER]
    _, seeds, sizes, _ = cv2.connectedComponentsWithStats((scores[..., INSIDE] > 0.5).view(np.uint8), connectivity=8)
    wanted = (sizes[:, 4] * mpp**2 >= MIN_INSIDE_UM2) & (sizes[:, 2:4].max(axis=1) * mpp <= MAX_WIDTH_UM)
    wanted[0] = False
    outside = (~wanted.take(np.asarray(seeds, np.int32))).view(np.uint8)
    distance, ids = cv2.distanceTransformWithLabels(
        outside, cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_CCOMP
    )
    ids = ids * ((distance * mpp <= MAX_GROWTH_UM) & (nucleus > 0.5))
    area_px, total = (np.bincount(ids.ravel(), weights, wanted.sum() + 1)[1:] for weights in (None, nucleus.ravel()))
    return Nuclei(ids, total / area_px, {"area_um2": area_px * mpp**2})
