"""Runs grouped into entries, and entries into boards."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from histobench.api import pooled
from histobench.board.statistics import MIN_PATIENTS, Comparisons, compare
from histobench.files import digest
from histobench.records import Evaluation, Record, Run, Status


@dataclass(frozen=True)
class Seed:
    """One trained model: its evaluation on the board's cases, and on val if that is complete."""

    run: Run
    record: Record
    scored: Evaluation
    val: Evaluation | None


@dataclass(frozen=True, eq=False)
class Entry:
    """The complete seeds of one configuration, or one seed that is not: a failure is a row, never a gap."""

    seeds: tuple[Seed, ...]

    @property
    def record(self) -> Record:
        return self.seeds[0].record

    @property
    def scored(self) -> Evaluation:
        return self.seeds[0].scored

    @property
    def status(self) -> Status:
        return "incomplete" if self.scored.status == "running" else self.scored.status

    @property
    def reason(self) -> str:
        return "It is still running, or was interrupted." if self.scored.status == "running" else self.scored.reason

    @property
    def options(self) -> dict[str, Any]:
        """The method's options, for fitting and predicting alike."""
        return self.record.config.method.options | self.scored.options

    @property
    def trials(self) -> int | None:
        return max(seed.record.trials or 0 for seed in self.seeds) or None

    @cached_property
    def score(self) -> float:
        return sum(pooled(seed.scored.cases) for seed in self.seeds) / len(self.seeds)

    def sums(self, by: str, *fields: str) -> tuple[list[str], np.ndarray]:
        """The patients or sites in order, and (fields, seeds, those): the sums of the fields over their cases."""
        # Seeds have the same cases in the same order. Names can have been mended between them, so take the latest.
        latest = max((seed.scored for seed in self.seeds), key=lambda scored: scored.started)
        names, group = np.unique([getattr(case, by) for case in latest.cases], return_inverse=True)
        values = [[[getattr(case, field) for case in seed.scored.cases] for seed in self.seeds] for field in fields]
        return names.tolist(), np.array([[np.bincount(group, each) for each in field] for field in values])

    def scores_by(self, by: str) -> dict[str, float | None]:
        """Each patient's or site's own pooled score; None where its truth holds none of the target."""
        names, (earned, possible, target) = self.sums(by, "earned", "possible", "target_mm2")
        scores = (earned / np.where(possible > 0, possible, 1)).mean(axis=0).tolist()
        return {name: score if held else None for name, score, held in zip(names, scores, target[0], strict=True)}


@dataclass(frozen=True, eq=False)
class Board:
    """Entries that were scored on the same cases, labels and classes: the complete ones first, best first."""

    data: str
    split: str
    entries: tuple[Entry, ...]

    @property
    def ranked(self) -> list[Entry]:
        """A board on val is never ranked, and nor is one that leaks."""
        fair = self.split == "test" and self.rule != "patches"
        return [entry for entry in self.entries if entry.status == "complete" and fair]

    @property
    def rule(self) -> str:
        """How the cases were split."""
        return self.entries[0].record.config.split.get("name", "manifest")

    @cached_property
    def patients(self) -> int:
        return len({case.patient for case in self.entries[0].scored.cases})

    @cached_property
    def comparisons(self) -> Comparisons | None:
        """Of the ranked entries. None with too few patients."""
        if not self.ranked or self.patients < MIN_PATIENTS:
            return None
        return compare([entry.sums("patient", "earned", "possible")[1] for entry in self.ranked])


def make_boards(records: Mapping[Run, Record]) -> list[Board]:
    seeds = [seed for run, record in records.items() for seed in _seeds(run, record)]
    latest = {_attempt(seed): seed for seed in sorted(seeds, key=lambda seed: seed.scored.started)}
    grouped: dict[tuple[str, str], dict[str, dict[str, Seed]]] = defaultdict(lambda: defaultdict(dict))
    for seed in sorted(seeds, key=lambda seed: seed.record.config.seed):
        complete = seed.scored.status == "complete"
        # A failure is history once the same thing has been tried again with mended code or files.
        if complete or latest[_attempt(seed)] is seed:
            entry = digest([seed.record.entry, seed.scored.options, complete or seed.record.id])
            grouped[seed.scored.split, seed.scored.data][entry][seed.record.id] = seed  # a copy is no second seed
    boards = []
    for (split, data), groups in grouped.items():
        entries = [Entry(tuple(group.values())) for group in groups.values()]
        entries.sort(key=lambda entry: -entry.score if entry.status == "complete" else 1)
        boards.append(Board(data, split, tuple(entries)))
    return sorted(boards, key=lambda board: (board.entries[0].record.dataset, board.split, board.data))


def _seeds(run: Run, record: Record) -> list[Seed]:
    """One for each set of prediction options and of test cases; the val evaluation stands in where there is no test."""
    best: dict[tuple[str, str, str], Evaluation] = {}
    for each in sorted(record.evaluations, key=lambda each: (each.status == "complete", each.started)):
        key = digest(each.options), each.split, each.data
        earlier = best[key] if key in best and best[key].status == "complete" else each
        best[key] = each.model_copy(
            update={"scores": earlier.scores | each.scores, "shifts": each.shifts or earlier.shifts}
        )
    tested = {options for options, split, _ in best if split == "test"}
    val = {options: each for (options, split, _), each in best.items() if split == "val" and each.status == "complete"}
    return [
        Seed(run, record, evaluation, val.get(options))
        for (options, split, _), evaluation in best.items()
        if split == "test" or options not in tested
    ]


def _attempt(seed: Seed) -> str:
    config = seed.record.config
    plugins = [(choice.name, choice.options) for choice in (config.method, config.augment)]
    return digest([plugins, config.steps, config.seed, seed.scored.options, seed.scored.split, seed.scored.data])
