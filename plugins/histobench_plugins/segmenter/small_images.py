"""Training on images that are smaller than a window, as biopsies, crops and every slide's edges are."""

from collections.abc import Callable

import numpy as np

from histobench.api import IGNORE

SMALLEST, LARGEST = 0.2, 0.5
"""A small image's side, as a share of the window's."""


def cut_small(
    rgb: np.ndarray, labels: np.ndarray, window_for: Callable[[int], int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut a batch of crops into small images of one size, with about as many pixels in all.

    Each fills the window that prediction would give it, with its mirror image where it is too small.
    """
    count, side_px = labels.shape[:2]
    small_px = max(1, round(side_px * rng.uniform(SMALLEST, LARGEST)))
    window_px = window_for(small_px)
    kept = rng.permutation(count * (side_px // small_px) ** 2)[: max(count, count * side_px**2 // window_px**2)]
    beyond = [(0, 0), (0, window_px - small_px), (0, window_px - small_px)]
    return (
        np.pad(_tiles(rgb, small_px)[kept], [*beyond, (0, 0)], "symmetric"),
        np.pad(_tiles(labels, small_px)[kept], beyond, constant_values=IGNORE),
    )


def _tiles(crops: np.ndarray, side_px: int) -> np.ndarray:
    spare_px = crops.shape[1] % side_px
    starts = range(spare_px // 2, crops.shape[1] - side_px + 1, side_px)
    return np.concatenate([crops[:, y : y + side_px, x : x + side_px] for y in starts for x in starts])
