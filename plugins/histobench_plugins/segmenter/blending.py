"""A slide's overlapping windows, blended without seams."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import cachetools
import numpy as np

from histobench.api import Box
from histobench_plugins.segmenter.windows import Windows

Array = Any
"""NumPy's, or a torch tensor on any device."""
CACHE_BYTES = 2**29
"""Holds a row of windows across a slide of 35,000 px, at 512 px and 7 classes."""


def _left_on_host(array: np.ndarray, device: Any) -> np.ndarray:
    return array


class Blender:
    """Keeps the windows that later blocks need too, so that each is computed once.

    `probabilities` maps (n, height, width, 3) uint8 to (n, classes, height, width), in the module `arrays`.
    """

    arrays: Any = np
    upload: Any = staticmethod(_left_on_host)

    def __init__(self, windows: Windows, probabilities: Callable[[np.ndarray], Array], batch_px: int) -> None:
        self.windows, self._probabilities, self._batch_px = windows, probabilities, batch_px
        self._cache: cachetools.LRUCache[Box, Array] = cachetools.LRUCache(CACHE_BYTES, lambda each: each.nbytes)
        self._fades: dict[tuple[int, ...], Array] = {}

    def blend(self, core: Box, reach_px: int, read: Callable[[Box], np.ndarray]) -> Array:
        """(classes, height, width) over the core and `reach_px` around it. `read` gives a window's pixels."""
        box = core.grown(reach_px)
        windows = self.windows.touching(box)
        scores = {window: self._cache[window] for window in windows if window in self._cache}
        scores |= self._faded([window for window in windows if window not in scores], read)
        first = scores[windows[0]]
        total = self.arrays.zeros((len(first), box.height, box.width), dtype=first.dtype, device=first.device)
        for window in windows:  # always in this order, so that the sums round alike in blocks of any size
            part = window.clipped(box)
            there = total[:, *part.within(box).slices]
            there += scores[window][:, *part.within(window).slices]
            reaches_on = window.grown(reach_px).within(core)
            if reaches_on.x + reaches_on.width <= core.width and reaches_on.y + reaches_on.height <= core.height:
                self._cache.pop(window, None)
            elif window not in self._cache and scores[window].nbytes <= CACHE_BYTES:
                # A view would keep its whole batch.
                self._cache[window] = self.arrays.asarray(scores[window], copy=True)
        return total

    def _faded(self, windows: list[Box], read: Callable[[Box], np.ndarray]) -> Iterator[tuple[Box, Array]]:
        """A batch's size changes the rounding, so it depends on the slide alone, and a short batch is filled up."""
        for _, group in groupby(sorted(windows, key=_shape), _shape):
            alike = list(group)
            fitting = max(1, self._batch_px // alike[0].area)
            size = min(fitting, 1 << (self.windows.count_like(alike[0]) - 1).bit_length())
            for first in range(0, len(alike), size):
                batch = alike[first : first + size]
                pixels = [read(window) for window in batch]
                scores = self._probabilities(np.stack(pixels + pixels[:1] * (size - len(batch))))
                for window, own in zip(batch, scores, strict=False):
                    own *= self._fade(window, own.device)
                    yield window, own

    def _fade(self, window: Box, device: Any) -> Array:
        if (key := (*_shape(window), *self.windows.neighbours(window))) not in self._fades:
            self._fades[key] = self.upload(self.windows.fade(window), device)
        return self._fades[key]


def token_scores(
    blender: Blender,
    core: Box,
    token_px: int,
    context: int,
    read: Callable[[Box], np.ndarray],
    classify: Callable[[Array], Array],
) -> Array:
    """(classes, height, width) over the core, where the blender's windows count tokens.

    The windows' tokens are joined into one map before `classify`, so that it sees `context` tokens across their edges.
    """

    def pixels(box: Box) -> Box:
        return Box(*(each * token_px for each in (box.x, box.y, box.width, box.height)))

    tokens = Box(*(each // token_px for each in (core.x, core.y, core.width, core.height)))
    around = tokens.grown(context)
    inside = around.clipped(Box(0, 0, *blender.windows.slide))
    joined = blender.blend(tokens, context, lambda box: read(pixels(box)))
    scores = classify(joined[None, :, *inside.within(around).slices])
    return scores[0, :, *core.within(pixels(inside)).slices]


def by_class(
    scores: Array, table: np.ndarray, target: int, upload: Callable[[np.ndarray, Any], Array] = _left_on_host
) -> Array:
    """From (n, channels, height, width) to (n, classes, height, width), by a table of (classes, channels).

    Any class but the target scores 0 where the channels that count for no class beat it.
    """
    count, channels, *shape = scores.shape
    classes = (upload(table, scores.device) @ scores.reshape(count, channels, -1)).reshape(count, -1, *shape)
    has_unnamed_channels = not table.any(axis=0).all()
    if has_unnamed_channels:
        unnamed = (scores.sum(1) - classes.sum(1))[:, None]
        is_target = upload(np.arange(len(table)) == target, scores.device)[:, None, None]
        classes *= (classes >= unnamed) | is_target
    return classes.clip(max=1)


def _shape(window: Box) -> tuple[int, int]:
    return window.height, window.width
