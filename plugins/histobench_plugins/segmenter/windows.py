"""Where the windows of a slide lie. That depends on the slide alone, and never on the blocks that it is read in."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histobench.api import Box, Design, Size, Slide, rounded_up

CUT_PX = 32
"""A window is cut to a multiple of this, as encoders halve it five times."""


@dataclass(frozen=True)
class Windows:
    """Windows of `side_px`, every `stride_px`. The last of a row or column is cut, to no less than `least_px`.

    Half an overlap lies beyond the slide's edges, unless `fitted` keeps the windows within them as far as it can.
    """

    slide: Size
    side_px: int
    stride_px: int
    least_px: int
    fitted: Callable[[int], int] | None = None
    """The side of the smallest window that holds so many pixels."""

    @property
    def overlap_px(self) -> int:
        return self.side_px - self.stride_px

    def touching(self, box: Box) -> list[Box]:
        """Row by row."""
        across, down = (
            [(start, side) for start, side in spans if start < first + length and start + side > first]
            for spans, first, length in zip(self._spans, (box.x, box.y), (box.width, box.height), strict=True)
        )
        return [Box(x, y, width, height) for y, height in down for x, width in across]

    def count_like(self, window: Box) -> int:
        """How many of the slide's windows have this one's shape."""
        widths, heights = (Counter(side for _, side in spans) for spans in self._spans)
        return widths[window.width] * heights[window.height]

    def neighbours(self, window: Box) -> tuple[bool, ...]:
        """Whether it has one to the left, to the right, above and below."""
        across, down = self._spans
        return window.x > across[0][0], window.x < across[-1][0], window.y > down[0][0], window.y < down[-1][0]

    def fade(self, window: Box) -> np.ndarray:
        """The window's weight at each pixel. It falls across each overlap, so that all windows' weights add up to 1."""
        left, right, above, below = self.neighbours(window)
        return np.outer(self._ramps(window.height, above, below), self._ramps(window.width, left, right))

    def _ramps(self, side_px: int, rises: bool, falls: bool) -> np.ndarray:
        ramp = ((np.arange(side_px, dtype=np.float32) + 0.5) / max(self.overlap_px, 0.5)).clip(max=1)
        ramp = ramp**2 * (3 - 2 * ramp)  # flat at its foot, where a network's padding spoils its scores
        flat = np.ones_like(ramp)
        return (ramp if rises else flat) * (ramp[::-1] if falls else flat)

    @cached_property
    def _spans(self) -> list[list[tuple[int, int]]]:
        """Across and down: each window's start and side."""
        return [self._spans_along(length) for length in self.slide]

    def _spans_along(self, length: int) -> list[tuple[int, int]]:
        if self.fitted:
            starts = range(0, max(1, length - self.overlap_px), self.stride_px)
            return [(start, min(self.side_px, self.fitted(length - start))) for start in starts]
        spans = []
        for cell in range(0, length, self.stride_px):
            needed_px = rounded_up(length - cell + self.overlap_px, math.gcd(CUT_PX, self.least_px))
            spans.append((cell - self.overlap_px // 2, min(self.side_px, max(self.least_px, needed_px))))
        return spans


def windows_of(design: Design, slide: Slide) -> Windows:
    """Those of the network's maps. They count tokens, if it has any."""
    unit = design.token_px or 1
    side_px = design.window_px - 2 * design.crop_px
    least = (design.least_px or side_px) // unit
    step = (design.step_px or 0) // unit
    size = Size(*(math.ceil(length / unit) for length in slide.size_at(design.mpp)))
    fitted = (lambda length: max(least, rounded_up(length, step))) if step else None
    return Windows(size, side_px // unit, (side_px - design.overlap_px) // unit, least, fitted)
