"""The area under the ROC curve, over pixels."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import Classes, Column, Comparison, Metric

BINS_PER_UNIT, EVEN_LOGITS = 1024, 8
"""The bins are 0.008 wide in the logit around 0, and widen in step with it beyond EVEN_LOGITS."""
LOWEST, HIGHEST = (math.asinh(logit / EVEN_LOGITS) for logit in (-800, 40))
"""No float64 between 0 and 1 has a logit beyond these."""
BINS = math.ceil((HIGHEST - LOWEST) * BINS_PER_UNIT)


@dataclass
class Auroc(Metric):
    """Of the target's score, from a fine histogram of it. Blank for a method whose scores are only 0 and 1."""

    columns = {"auroc": Column("AUROC")}

    def count(self, block: Comparison) -> np.ndarray:
        """(2, BINS): the pixels of the rest and of the target, by score."""
        return block.by_bin(block.map_scores(_bins), BINS)

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        rest, target = total.astype(float)
        if not (total[:, 1:-1].any() and rest.any() and target.any()):
            return {"auroc": math.nan}
        return {"auroc": target @ (rest.cumsum() - rest / 2) / (rest.sum() * target.sum())}


def _bins(scores: np.ndarray) -> np.ndarray:
    """The first and the last are those of exactly 0 and 1."""
    scores = scores.clip(0, 1)
    with np.errstate(divide="ignore"):
        place = np.arcsinh(np.log(scores / (1 - scores)) / EVEN_LOGITS)
    return ((place - LOWEST) * BINS_PER_UNIT).clip(0, BINS - 1).astype(np.uint16)
