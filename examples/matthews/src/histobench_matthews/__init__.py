"""A metric that can rank a board: `histobench run metrics=[dice,matthews]`, then `histobench board --score mcc`."""

from dataclasses import dataclass

import numpy as np

from histobench.api import IGNORE, Classes, Column, Comparison, Metric


@dataclass
class Matthews(Metric):
    """The correlation between the annotated and the predicted target."""

    definition = "The MCC is Matthews' correlation coefficient of the target's pixels."
    columns = {"mcc": Column("MCC", low=-1, high=1, better="higher")}

    def count(self, block: Comparison) -> np.ndarray:
        labelled, target = block.truth != IGNORE, block.classes.target_index
        return np.bincount(2 * (block.truth[labelled] == target) + (block.predicted[labelled] == target), minlength=4)

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        tn, fp, fn, tp = total.astype(float)
        spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return {"mcc": (tp * tn - fp * fn) / spread if spread else 0}
