"""Runs grouped into entries, and entries into boards."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from histobench.files import digest
from histobench.records import Evaluation, Record, Run, Status


@dataclass(frozen=True)
class Seed:
    """One trained model: its evaluation on the board's cases, and on val if that is complete."""

    run: Run
    record: Record
    scored: Evaluation
    val: Evaluation | None


@dataclass(frozen=True)
class Entry:
    """The complete seeds of one configuration, or one seed that is not: a failure is a row, never a gap."""

    seeds: tuple[Seed, ...]

    @property
    def record(self) -> Record:
        return self.seeds[0].record

    @property
    def status(self) -> Status:
        status = self.seeds[0].scored.status
        return "incomplete" if status == "running" else status

    @property
    def reason(self) -> str:
        scored = self.seeds[0].scored
        return "It is still running, or was interrupted." if scored.status == "running" else scored.reason

    @property
    def options(self) -> dict[str, Any]:
        """The method's options, for fitting and predicting alike."""
        return self.record.config.method.options | self.seeds[0].scored.options


@dataclass(frozen=True)
class Board:
    """Entries that were scored on the same cases, labels and classes. A board on val is never ranked."""

    data: str
    split: str
    entries: tuple[Entry, ...]


def make_boards(records: Mapping[Run, Record]) -> list[Board]:
    seeds = [seed for run, record in records.items() for seed in _seeds(run, record)]
    latest = {_attempt(seed): seed for seed in sorted(seeds, key=lambda seed: seed.scored.started)}
    grouped: dict[tuple[str, str], dict[str, list[Seed]]] = defaultdict(lambda: defaultdict(list))
    for seed in sorted(seeds, key=lambda seed: seed.record.config.seed):
        # A failure is history once the same thing has been tried again with mended code or files.
        if seed.scored.status == "complete" or latest[_attempt(seed)] is seed:
            unfinished = None if seed.scored.status == "complete" else seed.record.id
            entry = digest([seed.record.entry, seed.scored.options, unfinished])
            grouped[seed.scored.split, seed.scored.data][entry].append(seed)
    boards = [
        Board(data, split, tuple(Entry(tuple(seeds)) for seeds in entries.values()))
        for (split, data), entries in grouped.items()
    ]
    return sorted(boards, key=lambda board: (board.entries[0].record.dataset, board.split, board.data))


def _seeds(run: Run, record: Record) -> list[Seed]:
    """One for each set of prediction options and of test cases; the val evaluation stands in where there is no test."""
    best: dict[tuple[str, str, str], Evaluation] = {}
    for evaluation in sorted(record.evaluations, key=lambda each: (each.status == "complete", each.started)):
        key = digest(evaluation.options), evaluation.split, evaluation.data
        earlier = best[key].scores if key in best and best[key].status == "complete" else {}
        best[key] = evaluation.model_copy(update={"scores": earlier | evaluation.scores})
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
