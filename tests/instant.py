"""Methods whose networks take no time, so that what is timed is the reading and the writing."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from histobench.api import Answer, Cells, Labelled, Method, predict_option

SIDE, CELL = 2048, 48


@dataclass
class Instant(Method):
    """At the slide's own pixels, patches about 100 px wide, of which a share of the pixels is `flipped`."""

    flipped: float = predict_option(0.0)

    def predict(self, block):
        raise NotImplementedError

    def submit(self, block):
        labels, scores = self._pattern
        part = np.s_[: block.box.height, : block.box.width]
        return lambda: Answer(block.box, Labelled(labels[part], scores[part]))

    @cached_property
    def _pattern(self):
        rng = np.random.default_rng(0)
        scores = cv2.resize(rng.random((SIDE // CELL,) * 2, np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        return ((scores < 0.5) ^ (rng.random(scores.shape) < self.flipped)).view(np.uint8), scores.clip(0, 1)


@dataclass
class InstantCells(Method):
    """At the slide's own pixels, one in each 450: on tissue at 0.5 µm/px, about 9,000 per mm²."""

    tasks = ("cells",)

    def predict(self, block):
        rng, count = np.random.default_rng(0), block.box.area // 450
        return Cells(rng.random((count, 2)) * (block.box.width, block.box.height), rng.random((count, 2)) / 2)
