"""One model's counts on some cases, as arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress
from typing import Any, Literal, Self

import numpy as np

from histobench.api import Classes, dice_terms
from histobench.store import CaseRef, CaseScore, Choice, Evaluation, Run, ScoredModel

Key = Literal["patient", "site", "name"]


@dataclass(frozen=True, eq=False)
class Tallies:
    """`named` are the same cases with the names that count. `evaluations` differ in their metrics alone.

    `statistics` gives an evaluation's packed statistics, and `rows` says which of its cases these are.
    """

    evaluations: Sequence[Evaluation]
    statistics: Callable[[Evaluation], dict[str, list[Any]]]
    named: Sequence[CaseRef]
    rows: Sequence[int]
    partial: frozenset[str] = frozenset()
    """For a reader: the images of those patients of whom they left a part blank."""
    _groups: dict[Key, tuple[list[str], np.ndarray]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation], run: Run | None = None) -> Self:
        """Without a run, the evaluations hold their own statistics."""
        cases = evaluations[-1].cases
        return cls(evaluations, run.statistics if run else lambda each: each.statistics, cases, range(len(cases)))

    @classmethod
    def of_seed(cls, seed: ScoredModel, evaluations: Iterable[Evaluation], named: Sequence[CaseRef] = ()) -> Self:
        """Of those evaluations that are complete, and have the same cases as the last."""
        finished = [each for each in evaluations if each.status == "complete"]
        complete = [each for each in finished if each.data.digest == finished[-1].data.digest]
        runs = {answer.evaluation.id: answer.run for answer in seed.related}
        read = cache(lambda key: runs[key].statistics(next(each for each in complete if each.id == key)))
        cases = complete[-1].cases
        return cls(complete, lambda each: read(each.id), named or cases, range(len(cases)))

    def where(self, is_kept: Sequence[bool]) -> Self:
        return replace(self, named=list(compress(self.named, is_kept)), rows=list(compress(self.rows, is_kept)))

    @property
    def scored(self) -> Evaluation:
        return self.evaluations[-1]

    @cached_property
    def cases(self) -> list[CaseScore]:
        return [self.scored.cases[row] for row in self.rows]

    @cached_property
    def classes(self) -> Classes:
        return self.scored.data.known_classes

    @cached_property
    def predicted(self) -> tuple[str, ...]:
        """The classes that the model can find. The first release did not record them."""
        if self.scored.predicted:
            return tuple(self.scored.predicted)
        called = np.sum([case.confusion for case in self.scored.cases], axis=(0, 1))
        return self.classes.names if np.delete(called[:-1], self.classes.target_index).any() else (self.classes.target,)

    @cached_property
    def confusions(self) -> np.ndarray:
        """(cases, classes, classes + 1), or with a further row for what was predicted where the truth has nothing."""
        shape = np.shape(self.scored.cases[0].confusion) if self.scored.cases else (0, 0)
        return np.array([case.confusion for case in self.cases], np.int64).reshape(len(self.cases), *shape)

    @cached_property
    def is_annotated(self) -> np.ndarray:
        return np.array([not case.tissue_mm2 for case in self.cases], bool)

    @cached_property
    def areas(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and the predicted (cases, classes + 1) in mm². The last is of no class."""
        scaled = self.confusions * self._pixel_mm2[:, None, None]
        true, predicted = np.pad(scaled.sum(axis=2), [(0, 0), (0, 1)]), scaled.sum(axis=1)
        for index in np.flatnonzero(~self.is_annotated):
            predicted[index] = self.cases[index].tissue_mm2
        return true, predicted

    @cached_property
    def nuclei(self) -> np.ndarray:
        """(2, cases): the true and the predicted number, or NaN where they were not recorded."""
        return np.array([case.nuclei or (np.nan, np.nan) for case in self.cases], float).reshape(-1, 2).T

    def groups(self, key: Key) -> tuple[list[str], np.ndarray]:
        """The patients, sites or cases in the order of their names, and each case's place among them."""
        if key not in self._groups:
            names, places = np.unique([getattr(case, key) for case in self.named], return_inverse=True)
            self._groups[key] = names.tolist(), places
        return self._groups[key]

    def sums(self, values: np.ndarray, key: Key) -> np.ndarray:
        """From (cases, ...) to (groups, ...)."""
        names, places = self.groups(key)
        sums = np.zeros((len(names), *values.shape[1:]), np.result_type(values, np.int64))
        np.add.at(sums, places, values)
        return sums

    def overlap_terms(self, sets: Iterable[set[str]], key: Key) -> np.ndarray:
        """(groups, sets, 3): for each set of classes, the terms of its Dice or F1, and its amount in the truth."""
        confusions = self.sums(self.confusions, key)
        terms = []
        for members in sets:
            inside = np.flatnonzero(np.isin(self.classes.names, [*members]))
            true, said = confusions[:, inside].sum(axis=(1, 2)), confusions[:, :, inside].sum(axis=(1, 2))
            above, below = dice_terms(confusions[:, inside][:, :, inside].sum(axis=(1, 2)), true, said)
            terms.append([above, 0 * below if members.isdisjoint(self.predicted) else below, true])
        return np.transpose(terms, (2, 0, 1))

    def measured(self, metric: Choice) -> Evaluation | None:
        """The latest evaluation that has this metric, with these options and this code."""
        alike = [each for each in self.evaluations if metric.identity in [own.identity for own in each.metrics]]
        return alike[-1] if alike else None

    @cached_property
    def _pixel_mm2(self) -> np.ndarray:
        """Earlier releases tell it only through the target's areas. A case without any takes the others' median."""
        target, confusions = self.classes.target_index, self.confusions
        true, said = confusions[:, target].sum(axis=1), confusions[:, :, target].sum(axis=1)
        union_px = true + said - confusions[:, target, target]
        union_mm2 = np.array([(case.target_mm2 or 0) + (case.false_positive_mm2 or 0) for case in self.cases])
        told = union_mm2 / union_px.clip(1)
        sizes = np.array([case.pixel_mm2 or own for case, own in zip(self.cases, told, strict=True)])
        return np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1)
