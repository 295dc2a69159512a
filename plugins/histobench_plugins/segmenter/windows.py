"""Overlapping windows, blended without seams."""

from collections.abc import Callable

import numpy as np

from histobench.api import Block, Box


def blend(
    probabilities: Callable[[np.ndarray], np.ndarray], block: Block, window_px: int, stride_px: int, batch: int
) -> np.ndarray:
    """(height, width, classes): at each pixel, the mean of the windows there, each fading out towards its edges.

    A window is centred on each `stride_px` cell of the slide, counted from the slide's origin.
    """
    cells = Box(0, 0, *block.slide_size)
    rim = (window_px - stride_px) // 2
    windows = [
        Box(x, y, stride_px, stride_px).grown(rim).within(block.box)
        for y in _starts(block.box.y, block.box.height, cells.height, stride_px, rim)
        for x in _starts(block.box.x, block.box.width, cells.width, stride_px, rim)
    ]
    ramp = np.minimum(np.arange(window_px), np.arange(window_px)[::-1]).clip(max=2 * rim).astype(np.float32) + 0.5
    fade = np.outer(ramp, ramp)[..., None]
    weight = np.zeros((*block.rgb.shape[:2], 1), np.float32)
    total = None
    for first in range(0, len(windows), batch):
        boxes = windows[first : first + batch]
        for box, scores in zip(boxes, probabilities(np.stack([block.rgb[box.slices] for box in boxes])), strict=True):
            if total is None:
                total = np.zeros((*block.rgb.shape[:2], scores.shape[2]), np.float32)
            total[box.slices] += scores * fade
            weight[box.slices] += fade
    assert total is not None
    return np.divide(total, weight, out=total, where=weight > 0)


def _starts(start: int, length: int, slide_px: int, stride_px: int, rim: int) -> range:
    """Along one axis, the cells of the slide whose windows lie wholly in the block."""
    return range(max(0, start + rim), min(slide_px, start + length - rim - stride_px + 1), stride_px)
