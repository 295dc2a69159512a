"""The area under the ROC curve, over pixels."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import Classes, Comparison, Metric

BINS = 256
MAX_LOGIT = 16


@dataclass
class Auroc(Metric):
    """Of the target's score, from a histogram of it. Blank for a method whose scores are only 0 and 1."""

    def count(self, block: Comparison) -> np.ndarray:
        """(2, BINS): the pixels of the rest and of the target, by score."""
        return block.by_bin(block.map_scores(_bins), BINS)

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        rest, target = total.astype(float)
        if not (total[:, 1:-1].any() and rest.any() and target.any()):
            return {"auroc": math.nan}
        return {"auroc": target @ (rest.cumsum() - rest / 2) / (rest.sum() * target.sum())}


def _bins(scores: np.ndarray) -> np.ndarray:
    """Half even in the score and half in its logit, so that confident and timid methods are both resolved."""
    tail = np.float32(math.exp(-MAX_LOGIT))
    scores = scores.clip(0, 1).astype(np.float32)
    logit = np.log((scores + tail) / (1 - scores + tail))
    inner = 1 + (scores + logit / (2 * MAX_LOGIT) + 0.5) / 2 * (BINS - 3)
    return np.select([scores == 0, scores == 1], [0, BINS - 1], inner.clip(1, BINS - 2)).astype(np.uint8)
