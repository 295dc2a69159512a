"""The F1 of each class of cells, their mean, and the F1 of finding cells at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Column, dice_terms
from histobench.measures import Key, Measure, Ratios, Tallies, Values, ratio

F1 = (
    "F1 is twice the number of {cells} that were found with the right class, divided by the sum of their true and "
    "predicted numbers. It runs from 0 to 1, which is perfect."
)
MEAN_F1 = f"Mean F1 is the mean over the classes of their F1. {F1.format(cells='cells')}"
DETECTION_F1 = "Detection F1 is the F1 of finding the cells at all, whatever their classes."


@dataclass(frozen=True, eq=False)
class ClassF1(Ratios):
    """`members` gives the classes of each class or group."""

    members: Mapping[str, set[str]]

    @property
    def columns(self) -> dict[str, Column]:
        own = {f"f1_{name}": Column(f"{name.replace('_', ' ')} F1") for name in self.members}
        return own | {"detection_f1": Column("detection F1")}

    def meaning(self, name: str) -> str:
        if name == "detection_f1":
            return DETECTION_F1
        return F1.format(cells=f"{' or '.join(sorted(self.members[name.removeprefix('f1_')]))} cells")

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [set(classes) if name == "detection_f1" else self.members[name.removeprefix("f1_")]]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        return tallies.overlap_terms([*self.members.values(), set(tallies.classes.names)], key)


@dataclass(frozen=True, eq=False)
class MeanF1(Measure):
    """Its statistic is the confusion matrix."""

    @property
    def columns(self) -> dict[str, Column]:
        return {"mean_f1": Column("mean F1")}

    def meaning(self, name: str) -> str:
        return MEAN_F1

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [{each} for each in classes]

    def is_told_by(self, name: str, classes: Sequence[str], predicted: Sequence[str]) -> bool:
        return True

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        return tallies.sums(tallies.confusions, key)

    def reduce(self, totals: np.ndarray, tallies: Tallies) -> Values:
        return {"mean_f1": mean_f1(totals)}

    def holds(self, terms: np.ndarray, own: Values, name: str) -> np.ndarray:
        return np.isfinite(own[name])

    def sizes(self, terms: np.ndarray, own: Values, whole: Values, without: Values, name: str) -> np.ndarray:
        """A patient's shares of the classes' denominators."""
        _, denominators, _ = _class_terms(terms)
        return (denominators / denominators.sum(axis=0).clip(1)).sum(axis=1)


def mean_f1(confusions: np.ndarray) -> np.ndarray:
    """Of (..., classes + 1, classes + 1). A class that the truth lacks is left out, so all methods have the same."""
    numerators, denominators, true = _class_terms(confusions)
    return ratio((numerators / denominators.clip(1)).sum(axis=-1), np.count_nonzero(true, axis=-1))


def _class_terms(confusions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    right = np.diagonal(confusions, axis1=-2, axis2=-1)[..., :-1]
    true, predicted = confusions.sum(axis=-1)[..., :-1], confusions.sum(axis=-2)[..., :-1]
    return *dice_terms(right, true, predicted), true
