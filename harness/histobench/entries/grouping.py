"""Evaluations that were made in the same way, by models that differ in their seed alone, are one entry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from histobench.store import Evaluation, Model, Run, ScoredModel, Standing, identity
from histobench.tasks import TASKS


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

    @property
    def run(self) -> Run:
        return self.seeds[0].run

    @property
    def trained_on(self) -> str:
        return self.seeds[0].trained_on

    @cached_property
    def id(self) -> str:
        """The same on every data set that it is scored on."""
        return identity.entry_id(self.seeds[0], self.standing)

    @property
    def is_complete(self) -> bool:
        return self.scored.status == "complete"

    @property
    def has_seen_its_cases(self) -> bool:
        """Whether its published weights were trained on the data set that it was scored on."""
        return self.model.was_trained_on(self.scored.data)

    @property
    def rests_on_one_seed(self) -> bool:
        """Whether another training could score otherwise, and none tells by how much."""
        return len(self.seeds) == 1 and self.model.depends_on_seed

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
    def usual_score(self) -> float:
        """The Dice of the target that it was scored under, or its PQ."""
        return sum(TASKS[self.scored.data.task].usual_value(seed.scored.cases) for seed in self.seeds) / len(self.seeds)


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
