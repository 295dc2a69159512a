"""What gives columns: a statistic that adds up over patients, and its reduction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Column, dice_terms
from histobench.scores.tallies import Key, Tallies
from histobench.tasks import TASKS

Values = dict[str, np.ndarray]


class Measure(ABC):
    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Column]: ...

    @abstractmethod
    def meaning(self, name: str) -> str:
        """A sentence on one of its columns, for a newcomer or a paper."""

    @abstractmethod
    def terms(self, tallies: Tallies, key: Key) -> np.ndarray | None:
        """(groups, ...): the statistic of each patient, site or case. None if the counts do not tell it."""

    @abstractmethod
    def reduce(self, totals: np.ndarray, tallies: Tallies) -> Values:
        """Each column's values, from (sets, ...) sums of statistics. What is undefined is NaN."""

    @abstractmethod
    def holds(self, terms: np.ndarray, own: Values, name: str) -> np.ndarray:
        """Whether each group has what a column is about. `own` are the groups' own values."""

    @abstractmethod
    def sizes(self, terms: np.ndarray, own: Values, whole: Values, without: Values, name: str) -> np.ndarray:
        """How much each patient weighs in a column, whose values on all patients and without each are given."""

    @abstractmethod
    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        """The sets of classes that a column tells from the others."""

    def is_told_by(self, name: str, classes: Sequence[str], predicted: Sequence[str]) -> bool:
        """Whether a model that predicts only some of the classes can have a value in a column."""
        return all(own.intersection(predicted) for own in self.about(name, classes))

    def covers(self, tallies: Tallies) -> np.ndarray:
        """Whether each case is scored by it at all."""
        return tallies.is_annotated


@dataclass(frozen=True, eq=False)
class Ratios(Measure):
    """Its statistic is (columns, 3): a numerator, a denominator, and the amount in the truth."""

    def reduce(self, totals: np.ndarray, tallies: Tallies) -> Values:
        return {name: ratio(totals[:, index, 0], totals[:, index, 1]) for index, name in enumerate(self.columns)}

    def holds(self, terms: np.ndarray, own: Values, name: str) -> np.ndarray:
        return terms[:, list(self.columns).index(name), 2] > 0

    def sizes(self, terms: np.ndarray, own: Values, whole: Values, without: Values, name: str) -> np.ndarray:
        return terms[:, list(self.columns).index(name), 1]


@dataclass(frozen=True, eq=False)
class Dice(Ratios):
    """`members` gives the classes of each class or group."""

    members: Mapping[str, set[str]]

    @property
    def columns(self) -> dict[str, Column]:
        return {f"dice_{name}": Column(f"{name.replace('_', ' ')} Dice") for name in self.members}

    def meaning(self, name: str) -> str:
        (members,) = self.about(name, ())
        return TASKS["regions"].score_meaning.format(target=" or ".join(sorted(members)))

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [self.members[name.removeprefix("dice_")]]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        confusions, terms = tallies.sums(tallies.confusions, key), []
        for members in self.members.values():
            inside = np.flatnonzero(np.isin(tallies.classes.names, [*members]))
            true, said = confusions[:, inside].sum(axis=(1, 2)), confusions[:, :, inside].sum(axis=(1, 2))
            above, below = dice_terms(confusions[:, inside][:, :, inside].sum(axis=(1, 2)), true, said)
            terms.append([above, 0 * below if members.isdisjoint(tallies.predicted) else below, true])
        return np.transpose(terms, (2, 0, 1))


@dataclass(frozen=True, eq=False)
class PanopticQuality(Ratios):
    """Every record of nuclei has its terms, whatever its metrics."""

    target: str

    @property
    def columns(self) -> dict[str, Column]:
        return {"pq": Column(f"{self.target} PQ")}

    def meaning(self, name: str) -> str:
        return TASKS["nuclei"].score_meaning

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [{self.target}]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        terms = np.array([(case.numerator, case.denominator, case.target_mm2) for case in tallies.cases], float)
        return tallies.sums(terms.reshape(-1, 1, 3), key)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), math.nan), where=below > 0)
