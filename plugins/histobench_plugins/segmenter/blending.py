"""A slide's overlapping windows, blended without seams and reduced on the device."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import cachetools
import numpy as np
import torch
from torch import Tensor

from histobench.api import IGNORE, Box, Labelled
from histobench_plugins.frameworks.torch_device import Download, upload
from histobench_plugins.segmenter.windows import Windows

CACHE_BYTES = 2**29
"""Holds a row of windows across a slide of 35,000 px, at 512 px and 7 classes."""


class Blender:
    """Keeps the windows that later blocks need too, so that each is computed once.

    `probabilities` maps (n, height, width, 3) uint8 to (n, classes, height, width) on the device.
    """

    def __init__(self, windows: Windows, probabilities: Callable[[np.ndarray], Tensor], batch_px: int) -> None:
        self._windows, self._probabilities, self._batch_px = windows, probabilities, batch_px
        self._cache: cachetools.LRUCache[Box, Tensor] = cachetools.LRUCache(CACHE_BYTES, lambda each: each.nbytes)
        self._fades: dict[tuple[int, ...], Tensor] = {}

    def blend(self, core: Box, reach_px: int, read: Callable[[Box], np.ndarray]) -> Tensor:
        """(classes, height, width) over the core and `reach_px` around it. `read` gives a window's pixels."""
        box = core.grown(reach_px)
        windows = self._windows.touching(box)
        scores = {window: self._cache[window] for window in windows if window in self._cache}
        scores |= self._faded([window for window in windows if window not in scores], read)
        total = scores[windows[0]].new_zeros(len(scores[windows[0]]), box.height, box.width)
        for window in windows:  # always in this order, so that the sums round alike in blocks of any size
            part = window.clipped(box)
            total[:, *part.within(box).slices].add_(scores[window][:, *part.within(window).slices])
            reaches_on = window.grown(reach_px).within(core)
            if reaches_on.x + reaches_on.width <= core.width and reaches_on.y + reaches_on.height <= core.height:
                self._cache.pop(window, None)
            elif window not in self._cache and scores[window].nbytes <= CACHE_BYTES:
                self._cache[window] = scores[window].clone()  # a view would keep its whole batch
        return total

    def _faded(self, windows: list[Box], read: Callable[[Box], np.ndarray]) -> Iterator[tuple[Box, Tensor]]:
        """A batch's size changes the rounding, so it depends on the slide alone, and a short batch is filled up."""
        for _, group in groupby(sorted(windows, key=_shape), _shape):
            alike = list(group)
            fitting = max(1, self._batch_px // alike[0].area)
            size = min(fitting, 1 << (self._windows.count_like(alike[0]) - 1).bit_length())
            for first in range(0, len(alike), size):
                batch = alike[first : first + size]
                pixels = [read(window) for window in batch]
                scores = self._probabilities(np.stack(pixels + pixels[:1] * (size - len(batch))))
                for window, own in zip(batch, scores, strict=False):
                    yield window, own.mul_(self._fade(window, own.device))

    def _fade(self, window: Box, device: torch.device) -> Tensor:
        if (key := (*_shape(window), *self._windows.neighbours(window))) not in self._fades:
            self._fades[key] = upload(self._windows.fade(window), device)
        return self._fades[key]


def by_class(scores: Tensor, table: np.ndarray, target: int) -> Tensor:
    """From (n, channels, height, width) to (n, classes, height, width), by a table of (classes, channels).

    Any class but the target scores 0 where the channels that count for no class beat it.
    """
    classes = torch.einsum("kc,nchw->nkhw", upload(table, scores.device), scores)
    unnamed = (scores.sum(dim=1) - classes.sum(dim=1))[:, None]
    is_target = (torch.arange(len(table), device=scores.device) == target)[:, None, None]
    return (classes * ((classes >= unnamed) | is_target)).clamp(max=1)


def labelled(
    scores: Tensor, target: int, threshold: float | None, weights: Sequence[float] | None = None
) -> Callable[[], Labelled]:
    """The target where its score reaches the threshold, and else the best other class that scores above 0, by weight.

    `scores` are overwritten. The result waits for the labels and the target's scores, which come to the host in one
    transfer.
    """
    shape, count = scores.shape[1:], scores[0].numel()
    packed = scores.new_zeros(5 * count, dtype=torch.uint8)
    own, labels = packed[: 4 * count].view(torch.float32).view(shape), packed[4 * count :].view(shape)
    own.copy_(scores[target])
    if weights:
        scores.mul_(upload(np.array(weights, np.float32), scores.device)[:, None, None])
    if threshold is not None:
        scores[target].ge_(threshold).mul_(4).sub_(2)  # above every other score, or below
    best, undecided = scores.amax(dim=0), torch.ones_like(labels)
    for plane in scores[:-1]:  # on a CPU, argmax over the first axis takes twenty times as long
        labels.add_(undecided.mul_((plane < best).view(torch.uint8)))
    labels.masked_fill_(best <= 0, IGNORE)
    download = Download(packed)

    def wait() -> Labelled:
        arrived = download.wait()
        return Labelled(arrived[4 * count :].reshape(shape), arrived[: 4 * count].view(np.float32).reshape(shape))

    return wait


def _shape(window: Box) -> tuple[int, int]:
    return window.height, window.width
