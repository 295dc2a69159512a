"""Evaluations that were made in the same way, by models that differ in their seed alone, are one entry."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from histobench.api import pooled
from histobench.files import digest
from histobench.store import Evaluation, Model, Record, Run

TERMS = ("numerator", "denominator", "target_mm2", "false_positive_mm2")


@dataclass(frozen=True)
class Seed:
    """One model on one set of cases. `evaluations` differ in their metrics alone, and the last is the one that counts.

    `val` holds the complete ones of the same model on val.
    """

    run: Run
    model: Model
    evaluations: list[Evaluation]
    val: list[Evaluation]
    is_tested: bool
    """Whether these are on val, and the model was scored on test too."""

    @property
    def scored(self) -> Evaluation:
        return self.evaluations[-1]


@dataclass(eq=False)
class Entry:
    """The complete seeds of one configuration, or one seed that is not: a failure is a row, never a gap."""

    seeds: list[Seed]
    name: str = ""
    variant: str = ""
    given_name: str = ""
    successor: "Entry | None" = None
    is_shown: bool = True
    is_stale: bool = False
    """Whether its recipe was trained again with other code or files. That model may not have been scored here yet."""

    @property
    def model(self) -> Model:
        return self.seeds[0].model

    @property
    def scored(self) -> Evaluation:
        return self.seeds[0].scored

    @cached_property
    def id(self) -> str:
        """The same on every data set that it is scored on."""
        return digest([self.model.family, self.model.device, self.scored.method.options])

    @property
    def is_complete(self) -> bool:
        return self.scored.status == "complete"

    @property
    def is_current(self) -> bool:
        return self.successor is None

    @property
    def is_tested(self) -> bool:
        return all(seed.is_tested for seed in self.seeds)

    @property
    def evaluations(self) -> list[Evaluation]:
        return [each for seed in self.seeds for each in seed.evaluations]

    @cached_property
    def asked(self) -> datetime:
        return max(each.asked for each in self.evaluations)

    @property
    def started(self) -> datetime:
        return min(each.started for each in self.evaluations)

    @property
    def options(self) -> dict[str, Any]:
        """The method's options, for fitting and predicting alike."""
        return self.model.recipe.method.options | self.scored.method.options

    @property
    def settings(self) -> dict[str, Any]:
        """As `options`, but members count by their own settings, and not by the names that they were given by."""
        return self.options | self.model.recipe.member_settings

    @property
    def trials(self) -> int | None:
        return max(each.trials or 0 for seed in self.seeds for each in seed.evaluations + seed.val) or None

    @cached_property
    def score(self) -> float:
        return sum(pooled(seed.scored.cases) for seed in self.seeds) / len(self.seeds)

    def sums(self, by: str, *fields: str, images: Container[str] | None = None) -> tuple[list[str], np.ndarray]:
        """The patients or sites in order, and (fields, seeds, those): the fields' sums over all cases, or some."""
        # Seeds have the same cases in the same order. Names can have been mended between them, so take the latest.
        cases = max((seed.scored for seed in self.seeds), key=lambda scored: scored.asked).cases
        chosen = [index for index, case in enumerate(cases) if images is None or case.image in images]
        names, group = np.unique([getattr(cases[index], by) for index in chosen], return_inverse=True)
        sums = [[np.bincount(group, each) for each in self._terms[name][:, chosen]] for name in fields]
        return names.tolist(), np.array(sums)

    @cached_property
    def _terms(self) -> dict[str, np.ndarray]:
        """(seeds, cases) of each."""
        values = np.array([list(map(attrgetter(*TERMS), seed.scored.cases)) for seed in self.seeds])
        return dict(zip(TERMS, values.transpose(2, 0, 1), strict=True))

    def scores_by(self, by: str) -> dict[str, float | None]:
        """Each patient's or site's own pooled score; None where its truth holds none of the target."""
        names, (numerator, denominator, target) = self.sums(by, "numerator", "denominator", "target_mm2")
        scores = (numerator / np.where(denominator > 0, denominator, 1)).mean(axis=0).tolist()
        return {name: score if held else None for name, score, held in zip(names, scores, target[0], strict=True)}


def grouped(records: Mapping[Run, Record]) -> list[Entry]:
    groups: dict[str, dict[str, Seed]] = defaultdict(dict)
    for run, record in sorted(records.items(), key=lambda each: each[1].model.seed):
        for seed in _seeds(run, record):
            model, scored = seed.model, seed.scored
            key = [model.family, model.device, _way(scored), _table(scored), scored.status == "complete" or model.id]
            groups[digest(key)][model.id] = seed  # a copy is no second seed
    return [Entry(list(seeds.values())) for seeds in groups.values()]


def by_table(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Those with the same cases, labels, classes and scoring rules. One that was replaced goes with its successor."""
    tables = defaultdict(list)
    for entry in entries:
        tables[_table((entry.successor or entry).scored)].append(entry)
    return list(tables.values())


def _seeds(run: Run, record: Record) -> Iterator[Seed]:
    groups = defaultdict(list)
    for each in sorted(record.evaluations, key=lambda each: (each.status == "complete", each.asked)):
        groups[_way(each), _table(each)].append(each)
    for (way, _), own in groups.items():
        scored = own[-1]
        others = [each for each in record.evaluations if each.data.name == scored.data.name]
        val = [each for each in others if each.split == "val" and _way(each) == way and not each.out_of_fold]
        tests = [each for each in others if each.split == "test" and each.method.options == scored.method.options]
        val = [each for each in (own if scored.split == "val" else val) if each.status == "complete"]
        val.sort(key=lambda each: each.asked)
        yield Seed(run, record.model, own, val, is_tested=scored.split == "val" and bool(tests))


def _way(scored: Evaluation) -> str:
    """All that shapes a model's counts on given cases."""
    return digest([scored.method.identity, scored.device, scored.scoring_rules])


def _table(scored: Evaluation) -> tuple[str, str, int]:
    return scored.split, scored.data.digest, scored.scoring_rules
