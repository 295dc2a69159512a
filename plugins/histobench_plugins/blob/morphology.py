"""From haematoxylin to one component for each nucleus. Lengths are in pixels.

Every function is local: a pixel's result depends on a bounded neighbourhood, so a block's size changes nothing.
"""

from functools import partial

import cv2
import numba
import numpy as np

from histobench_plugins.frameworks.cores import in_bands

BAND_ROWS = 128


def smoothed(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px else image


def local_mean(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """Two box filters, which are close to a Gaussian and cost the same at any width."""
    side = 2 * round(1.22 * sigma_px) + 1
    return cv2.blur(cv2.blur(image, (side, side)), (side, side))


def cleaned(
    mask: np.ndarray, erosion_px: float, dilation_px: float, opening_px: float, closing_px: float
) -> np.ndarray:
    """A uint8 mask after erosion, dilation, opening and closing by discs of these radii."""
    operations = cv2.MORPH_ERODE, cv2.MORPH_DILATE, cv2.MORPH_OPEN, cv2.MORPH_CLOSE
    for operation, radius_px in zip(operations, (erosion_px, dilation_px, opening_px, closing_px), strict=True):
        if radius := round(radius_px):
            y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
            mask = cv2.morphologyEx(mask, operation, (x * x + y * y <= radius * radius).astype(np.uint8))
    return mask


def depth(mask: np.ndarray, limit_px: float) -> np.ndarray:
    """The distance transform: each pixel's distance from the background, up to a limit."""
    return np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5), np.float32(limit_px))


def laplacian(blurred: np.ndarray, sigma_px: float) -> np.ndarray:
    """Of an image that was smoothed by this Gaussian: scale-normalised, and positive on bright blobs."""
    return cv2.Laplacian(blurred, cv2.CV_32F, scale=-(sigma_px**2))


def components(mask: np.ndarray, relief: np.ndarray, spacing_px: int, reach_px: int) -> np.ndarray:
    """int32 labels: the mask's connected components, split among their seeds.

    Each pixel climbs the relief, within the mask, to a seed: a peak with no higher point in sight within
    `spacing_px`. Pixels further than `reach_px` from their seed are dropped. Labels count seeds in reading order.
    """
    uphill, labels = np.full(mask.size, -1, np.int32), np.zeros(mask.size, np.int32)
    in_bands(len(mask), BAND_ROWS, partial(_point_uphill, mask, relief, spacing_px, uphill))
    seeds = np.flatnonzero(uphill == np.arange(mask.size, dtype=np.int32))
    labels[seeds] = np.arange(len(seeds)) + 1
    in_bands(len(mask), BAND_ROWS, partial(_climb, uphill, mask.shape[1], reach_px, labels))
    return labels.reshape(mask.shape)


@numba.njit(cache=True, nogil=True)
def _point_uphill(
    mask: np.ndarray, relief: np.ndarray, spacing_px: int, uphill: np.ndarray, first: int, end: int
) -> None:
    width = mask.shape[1]
    for y in range(first, end):
        for x in range(width):
            if mask[y, x]:
                here = y * width + x
                uphill[here] = _highest(mask, relief, y, x, 1)
                if uphill[here] == here:
                    uphill[here] = _highest(mask, relief, y, x, spacing_px)


@numba.njit(cache=True, nogil=True)
def _climb(uphill: np.ndarray, width: int, reach_px: int, labels: np.ndarray, first: int, end: int) -> None:
    for y in range(first, end):
        for x in range(width):
            seed = y * width + x
            if uphill[seed] >= 0:
                while uphill[seed] != seed:
                    seed = uphill[seed]
                if (y - seed // width) ** 2 + (x - seed % width) ** 2 <= reach_px**2:
                    labels[y * width + x] = labels[seed]


@numba.njit(cache=True, nogil=True, inline="always")
def _highest(mask: np.ndarray, relief: np.ndarray, y: int, x: int, radius: int) -> int:
    """The flat index of the highest point within a radius that a straight line inside the mask reaches."""
    height, width = mask.shape
    best_y, best_x = y, x
    for row in range(max(0, y - radius), min(height, y + radius + 1)):
        for column in range(max(0, x - radius), min(width, x + radius + 1)):
            if mask[row, column] and relief[row, column] > relief[best_y, best_x]:
                seen = (row - y) ** 2 + (column - x) ** 2 <= radius * radius + 1
                for part in range(1, radius):
                    seen = seen and mask[y + (row - y) * part // radius, x + (column - x) * part // radius] > 0
                if seen:
                    best_y, best_x = row, column
    return best_y * width + best_x
