"""Evaluations that were made in the same way, by models that differ in their seed alone, are one entry."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from histobench.api import pooled
from histobench.store import Evaluation, Model, ScoredModel, Standing, identity

TERMS = ("numerator", "denominator", "target_mm2", "false_positive_mm2")


@dataclass(eq=False)
class Entry:
    """The complete seeds of one configuration, or one seed that is not: a failure is a row, never a gap."""

    seeds: list[ScoredModel]
    standings: list[Standing]
    name: str = ""
    variant: str = ""
    successor: "Entry | None" = None
    is_shown: bool = True

    @property
    def standing(self) -> Standing:
        return self.standings[0]

    @property
    def standing_of(self) -> dict[ScoredModel, Standing]:
        return dict(zip(self.seeds, self.standings, strict=True))

    @property
    def given_name(self) -> str:
        return self.seeds[0].name

    @property
    def model(self) -> Model:
        return self.seeds[0].model

    @property
    def scored(self) -> Evaluation:
        return self.seeds[0].scored

    @cached_property
    def id(self) -> str:
        """The same on every data set that it is scored on."""
        return identity.entry_id(self.seeds[0], self.standing)

    @property
    def is_complete(self) -> bool:
        return self.scored.status == "complete"

    @property
    def is_current(self) -> bool:
        return self.standing.is_current

    @property
    def status(self) -> str:
        if self.successor:
            return "replaced"
        if self.standing.is_outdated:
            return "outdated"
        return "incomplete" if self.scored.status == "running" else self.scored.status

    @property
    def is_tested(self) -> bool:
        return all(seed.is_tested for seed in self.seeds)

    @property
    def evaluations(self) -> list[Evaluation]:
        return [each for seed in self.seeds for each in seed.evaluations]

    @cached_property
    def asked(self) -> datetime:
        return max(seed.asked for seed in self.seeds)

    @property
    def started(self) -> datetime:
        return min(each.started for each in self.evaluations)

    @property
    def options(self) -> dict[str, Any]:
        """The method's options, for fitting and predicting alike."""
        return self.seeds[0].options

    @property
    def trials(self) -> int | None:
        return max(seed.trials or 0 for seed in self.seeds) or None

    @cached_property
    def score(self) -> float:
        return sum(pooled(seed.scored.cases) for seed in self.seeds) / len(self.seeds)

    def sums(self, by: str, *fields: str, images: Container[str] | None = None) -> tuple[list[str], np.ndarray]:
        """The patients or sites in order, and (fields, seeds, those): the fields' sums over all cases, or some."""
        # Seeds have the same cases in the same order. Names can have been mended between them, so take the latest.
        cases = max(self.seeds, key=lambda seed: seed.asked).scored.cases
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


def entries_of(standings: Mapping[ScoredModel, Standing]) -> list[Entry]:
    rows = identity.grouped(standings, lambda scored: identity.row_id(scored, standings[scored]))
    entries = [Entry(seeds, [standings[seed] for seed in seeds]) for seeds in rows]
    entry_of = {seed: entry for entry in entries for seed in entry.seeds}
    for entry in entries:
        if entry.standing.successor:
            entry.successor = entry_of[entry.standing.successor]
    return entries


def by_table(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Those with the same cases, labels, classes and scoring rules, together with those of earlier versions."""
    return identity.grouped(entries, lambda entry: entry.standing.table)
