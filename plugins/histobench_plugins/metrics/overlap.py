"""Metrics of pixel overlap, for each class against the rest."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from histobench.api import Classes, Column, ConfusionMetric, dice_terms


@dataclass
class Overlap(ConfusionMetric):
    """Gives the columns `<column>_<class>` and `mean_<column>`.

    A class that is absent from both truth and prediction is undefined, and is left out of the mean. So is a class
    that the method does not predict, and then there is no mean: it could not be compared with other methods'.
    """

    column: ClassVar[str]
    title: ClassVar[str]

    @abstractmethod
    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        """The numerator and the denominator."""

    def describe(self, classes: Classes) -> dict[str, Column]:
        columns = {f"{self.column}_{name}": Column(f"{name.replace('_', ' ')} {self.title}") for name in classes.names}
        return columns | {f"mean_{self.column}": Column(f"mean {self.title} of the classes")}

    def count_confusion(self, confusion: np.ndarray) -> np.ndarray:
        """(classes, 4): true positives, false positives, false negatives and true negatives."""
        tp = confusion.diagonal()
        fp, fn = confusion.sum(axis=0)[:-1] - tp, confusion.sum(axis=1) - tp
        return np.column_stack([tp, fp, fn, confusion.sum() - tp - fp - fn])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        values = dict.fromkeys(classes.names, math.nan)
        for name, (tp, fp, fn, tn) in zip(classes.names, total.tolist(), strict=True):
            if name in predicted and tp + fp + fn:
                above, below = self.ratio(tp, fp, fn, tn)
                values[name] = above / below if below else 0.0
        defined = [value for value in values.values() if not math.isnan(value)]
        mean = sum(defined) / len(defined) if defined and predicted == classes.names else math.nan
        return {f"{self.column}_{name}": value for name, value in values.items()} | {f"mean_{self.column}": mean}


class Dice(Overlap):
    column, title = "dice", "Dice"

    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        return dice_terms(tp, tp + fn, tp + fp)


class IoU(Overlap):
    column, title = "iou", "IoU"

    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        return tp, tp + fp + fn


class Precision(Overlap):
    column = title = "precision"

    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        return tp, tp + fp


class Recall(Overlap):
    column = title = "recall"

    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        return tp, tp + fn


class Accuracy(Overlap):
    """Also gives `pixel_accuracy`, the share of pixels with the right class, for methods that predict every class."""

    column = title = "accuracy"

    def describe(self, classes: Classes) -> dict[str, Column]:
        return super().describe(classes) | {"pixel_accuracy": Column("pixel accuracy")}

    def ratio(self, tp: int, fp: int, fn: int, tn: int) -> tuple[int, int]:
        return tp + tn, tp + fp + fn + tn

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        pixels = total[0].sum()
        overall = total[:, 0].sum() / pixels if pixels and predicted == classes.names else math.nan
        return super().reduce(total, classes, predicted) | {"pixel_accuracy": overall}
