"""The target's score at every threshold."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import Classes, Column, Comparison, Metric, dice_terms


@dataclass
class Thresholds(Metric):
    """The best Dice of any hundredth. It is chosen on the scored cases, so on test it is a bound and no result."""

    columns = {"dice_at_best_threshold": Column("Dice at the best threshold")}

    def count(self, block: Comparison) -> np.ndarray:
        return block.reaching

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return {"dice_at_best_threshold": float(curves(total)["f1"].max()) if total[1].any() else math.nan}


def curves(total: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1 at each of THRESHOLDS."""
    false, true = total
    said = np.where(true + false, true + false, np.nan)
    above, below = dice_terms(true, true[0], true + false)
    return {"precision": true / said, "recall": true / max(1, true[0]), "f1": above / below.clip(1)}
