"""The target's score at every threshold."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import IGNORE, Classes, Comparison, Metric

THRESHOLDS = np.arange(101, dtype=np.float32) / 100


@dataclass
class Thresholds(Metric):
    """The best Dice of any hundredth. It is chosen on the scored cases, so on test it is a bound and no result."""

    def count(self, block: Comparison) -> np.ndarray:
        """(2, 101): the pixels of the rest and of the target, by the highest threshold that they reach."""
        labelled = block.truth != IGNORE
        reached = block.map_scores(lambda scores: (THRESHOLDS.searchsorted(scores, "right") - 1).astype(np.uint8))
        is_target = block.truth[labelled] == block.classes.target_index
        return np.bincount(reached[labelled] + len(THRESHOLDS) * is_target, minlength=2 * len(THRESHOLDS)).reshape(
            2, -1
        )

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return {"dice_at_best_threshold": float(curves(total)["f1"].max()) if total[1].any() else math.nan}


def curves(total: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1 at each of THRESHOLDS."""
    false, true = np.cumsum(total[:, ::-1], axis=1)[:, ::-1]
    said = np.where(true + false, true + false, np.nan)
    return {
        "precision": true / said,
        "recall": true / max(1, true[0]),
        "f1": 2 * true / (true + false + true[0]).clip(1),
    }
