"""A method whose scores for regions are a tensor on its device."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import Answer, Block, Box, Device, Method, Setup

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class ScoresOnDevice(Method):
    weighs_classes = True

    @abstractmethod
    def scores(self, block: Block, core: Box) -> "Tensor":
        """(classes, height, width) over the block without its margin."""

    def start(self, setup: Setup) -> Device:
        self._classes = setup.classes
        return super().start(setup)

    def predict(self, block: Block) -> np.ndarray:
        margin_px = self.geometry.margin_px
        scores = self.scores(block, block.box.grown(-margin_px)).cpu().numpy()
        return np.pad(scores, [(0, 0), *2 * [(margin_px,) * 2]]).transpose(1, 2, 0)

    def submit(self, block: Block) -> Callable[[], Answer]:
        from histobench_plugins.segmenter.blending import labelled

        core = block.box.grown(-self.geometry.margin_px)
        wait = labelled(self.scores(block, core), self._classes.target_index, self.threshold, self.class_weights)
        return lambda: Answer(core, wait())
