"""Nuclei through the distance from their edges, split by a watershed (after Naylor et al., 2019).

The network has three channels: the background, and a nucleus's centre and rim. The centre's share of the last two
regresses the distance, which runs from 0 at a nucleus's edge to 1 at its deepest point.
"""

import cv2
import numpy as np

from histobench.api import IGNORE, Nuclei
from histobench_plugins.segmenter.borders import MAX_WIDTH_UM

CENTRE, RIM = 1, 2
MIN_SCORE, SEED_DISTANCE = 0.3, 0.45
MIN_SEED_UM2, MIN_AREA_UM2 = 1.0, 5.0


def distances(marks: np.ndarray) -> np.ndarray:
    """(n, side, side) float32, from marks of nuclei. The edge of an ignored area is no nucleus's edge."""
    from skimage.measure import label

    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    maps = np.zeros(marks.shape, np.float32)
    for own, mark in zip(maps, marks, strict=True):
        known = mark * (mark != IGNORE)
        is_inner = ((cv2.erode(mark, cross) == cv2.dilate(known, cross)) & (known > 0)) | (mark == IGNORE)
        depth = (cv2.distanceTransform(is_inner.view(np.uint8), cv2.DIST_L2, 3).clip(max=len(mark)) + 1) * (known > 0)
        ids = label(known, connectivity=1)
        deepest = np.ones(ids.max() + 1, np.float32)
        np.maximum.at(deepest, ids.ravel(), depth.ravel())
        own[:] = depth / deepest[ids]
    return maps


def nuclei_of(scores: np.ndarray, mpp: float) -> Nuclei:
    """From (height, width, 3) scores. Each patch of great distance is a seed, and floods the nucleus around it."""
    from skimage.segmentation import watershed

    nucleus = scores[..., CENTRE] + scores[..., RIM]
    inside = nucleus > MIN_SCORE
    distance = scores[..., CENTRE] / nucleus.clip(1e-6)
    _, seeds, sizes, _ = cv2.connectedComponentsWithStats((inside & (distance > SEED_DISTANCE)).view(np.uint8))
    seeds *= (sizes[:, cv2.CC_STAT_AREA] * mpp**2 >= MIN_SEED_UM2)[seeds]
    ids = watershed(-distance, seeds, mask=inside)
    area_px, total = (np.bincount(ids.ravel(), weights, len(sizes))[1:] for weights in (None, nucleus.ravel()))
    found = Nuclei(ids, total / area_px.clip(1), {"area_um2": area_px * mpp**2})
    return found.only((area_px * mpp**2 >= MIN_AREA_UM2) & (_widths_px(ids, len(area_px)) * mpp <= MAX_WIDTH_UM))


def _widths_px(ids: np.ndarray, count: int) -> np.ndarray:
    from scipy.ndimage import find_objects

    return np.array([max(side.stop - side.start for side in box) if box else 0 for box in find_objects(ids, count)])
