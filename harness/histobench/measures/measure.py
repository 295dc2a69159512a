"""What gives columns: a statistic that adds up over patients, and its reduction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Column
from histobench.measures.tallies import Key, Tallies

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


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), math.nan), where=below > 0)
