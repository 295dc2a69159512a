"""From the blended scores of a block to a method's answer. The segmenters, `probe` and `onnx` share this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from histobench.api import Answer, Block, Box, Cells, Context, Method, Nuclei, OpenCase
from histobench_plugins.segmenter.blending import Array
from histobench_plugins.training.thresholds import threshold_on


class Head(ABC):
    """What a network's channels mean on a task. It needs scores for `reach_px` around a block's core."""

    reach_px = 0

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    @abstractmethod
    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> np.ndarray | Nuclei | Cells:
        """From (height, width, channels), within which the slide has this box."""

    def submit(self, scores: Array, method: Method, slide: Box) -> Callable[[], Any]:
        """From (channels, height, width) on any device. Only the result waits for that device."""
        wait = _download(scores)
        return lambda: self.answer(wait().transpose(1, 2, 0), method, slide)


class BlendingMethod(Method):
    _head: Head

    @abstractmethod
    def _blended(self, block: Block) -> tuple[Box, Array]:
        """The block's core with an even margin, and (channels, height, width) scores over that."""

    def predict(self, block: Block) -> np.ndarray | Nuclei | Cells:
        box, scores = self._blended(block)
        margin = (box.x - block.box.x,) * 2
        padded = np.pad(_download(scores)(), [(0, 0), margin, margin])
        return self._head.answer(padded.transpose(1, 2, 0), self, Box(0, 0, *block.slide_size).within(block.box))

    def submit(self, block: Block) -> Callable[[], Answer]:
        """As `predict`, but without waiting for the device, and with no more coming back from it than is needed."""
        if self._has_own_predict:
            return super().submit(block)
        box, scores = self._blended(block)
        wait = self._head.submit(scores, self, Box(0, 0, *block.slide_size).within(box))
        return lambda: Answer(box, wait())

    @property
    def _has_own_predict(self) -> bool:
        return type(self).predict is not BlendingMethod.predict


def _download(scores: Array) -> Callable[[], np.ndarray]:
    if isinstance(scores, np.ndarray):
        return lambda: scores
    from histobench_plugins.frameworks.torch_device import Download

    return Download(scores).wait
