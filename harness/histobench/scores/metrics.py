"""A metric plugin's columns, from the statistics that a record keeps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histobench import discovery
from histobench.api import CellMetric, Classes, Column, ConfusionMetric, Metric, UserError
from histobench.measures import Key, Measure, Tallies, Values, ratio
from histobench.store import Choice, total_of, unpacked

REST = "\0"
"""The name of all that is outside a group. No class has it."""


@dataclass(frozen=True, eq=False)
class MetricMeasure(Measure):
    """With a `group`, the metric is given two classes: that group, and the rest."""

    choice: Choice
    classes: Classes
    group: str = ""
    members: frozenset[str] = frozenset()

    @cached_property
    def metric(self) -> Metric:
        return discovery.build(discovery.find("metric", self.choice.name).load(), self.choice.options, "metric")

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        if not self.group:
            return self.metric.describe(self.classes)
        described = self.metric.describe(self._given_classes) if isinstance(self.metric, ConfusionMetric) else {}
        return {name: column for name, column in described.items() if name.endswith(f"_{self.group}")}

    def meaning(self, name: str) -> str:
        return self.metric.definition

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        if not isinstance(self.metric, ConfusionMetric | CellMetric):
            return [{self.classes.target}]
        if self.group:
            return [set(self.members)]
        return [{each} for each in classes if name.endswith(f"_{each}")] or [{each} for each in classes]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray | None:
        if isinstance(self.metric, ConfusionMetric):
            confusions = self._merged(tallies.confusions)
            return tallies.sums(np.array(list(map(self.metric.count_confusion, confusions))), key)
        scored = tallies.measured(self.choice)
        if not (scored and tallies.is_annotated.any() and scored.data.target == self.classes.target):
            return None
        if not (stored := tallies.statistics(scored).get(self.choice.name)):
            raise UserError(
                f"The records lack each case's statistics of the metric '{self.choice.name}', so it cannot rank. "
                "Repeat the commands that scored them."
            )
        total = total_of(stored)
        self._check(total, scored.scores.get(self.choice.name, {}), tallies)
        by_case = [np.zeros_like(total) if stored[row] is None else unpacked(stored[row]) for row in tallies.rows]
        return tallies.sums(np.array(by_case), key)

    def reduce(self, totals: np.ndarray, tallies: Tallies) -> Values:
        predicted = tallies.predicted
        if self.group:
            predicted = () if self.members.isdisjoint(predicted) else (self.group,)
        with np.errstate(all="ignore"):
            rows = [self._reduced(total, predicted) for total in totals]
        values = {name: np.array([row.get(name, math.nan) for row in rows], float) for name in self.columns}
        return {name: np.where(np.isfinite(each), each, math.nan) for name, each in values.items()}

    def holds(self, terms: np.ndarray, own: Values, name: str) -> np.ndarray:
        return np.isfinite(own[name])

    def sizes(self, terms: np.ndarray, own: Values, whole: Values, without: Values, name: str) -> np.ndarray:
        """How far a patient draws the score from the others' to their own. For a ratio, that is their share of it."""
        drawn = np.abs(whole[name] - without[name])
        usual = np.where((drawn > 0) | np.isfinite(own[name]), 1 / len(terms), 0)
        shares = ratio(drawn, np.abs(own[name] - without[name]).round(12))
        return np.where(np.isfinite(shares), shares.clip(0, 1), usual)

    @property
    def _given_classes(self) -> Classes:
        return Classes((self.group, REST), self.group, {}) if self.group else self.classes

    def _reduced(self, total: np.ndarray, predicted: tuple[str, ...]) -> dict[str, float]:
        """A single patient may lack what a metric divides by, which a whole split never did."""
        try:
            return self.metric.reduce(total, self._given_classes, predicted) if np.any(total) else {}
        except ZeroDivisionError:
            return {}

    def _merged(self, confusions: np.ndarray) -> np.ndarray:
        if not self.group:
            return confusions
        side = np.where(np.isin(self.classes.names, [*self.members]), 0, 1)
        return np.eye(2, dtype=int)[side].T @ confusions @ np.eye(3, dtype=int)[[*side, 2]]

    def _check(self, total: np.ndarray, recorded: Mapping[str, float | None], tallies: Tallies) -> None:
        """Statistics of other code serve only if today's code makes the recorded values of them."""
        try:
            now = self._reduced(total, tallies.predicted)
        except Exception:  # a plugin's errors are of any kind
            now = {}
        known = {name: then for name, then in recorded.items() if then is not None and name in self.columns}
        is_same = all(math.isclose(now.get(name, math.nan), then, abs_tol=1e-9) for name, then in known.items())
        if np.any(total) and not is_same:
            raise UserError(
                f"The metric '{self.choice.name}' has changed. Repeat the commands; nothing is trained again."
            )
