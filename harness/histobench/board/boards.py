"""Entries that can be ranked together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from histobench.entries import Entry, by_table
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS, Differences, Resampled, all_pairs, resample
from histobench.store import Data, Evaluation, identity


@dataclass(frozen=True, eq=False)
class Board:
    """Entries with the same cases, labels, classes and scoring rules: the complete ones first, best first.

    `earlier` are those that were replaced, or scored on an earlier version of the data set.
    """

    entries: list[Entry]
    earlier: list[Entry]
    has_namesake: bool = False
    """Whether another cohort has the same name."""

    @cached_property
    def data(self) -> Data:
        """As it was last named and found."""
        seeds = (seed for entry in self.entries for seed in entry.seeds)
        return max(seeds, key=lambda seed: seed.asked).scored.data

    @property
    def cohort(self) -> str:
        """The data set's name, which is never that of another cohort too."""
        return f"{self.data.name} {self.id}" if self.has_namesake else self.data.name

    @property
    def scored(self) -> Evaluation:
        """Any one: they agree on the split and its cases."""
        return self.entries[0].scored

    @property
    def id(self) -> str:
        return self.scored.data.digest[:8]

    @property
    def rule(self) -> str:
        """How the cases were split."""
        return self.data.split["name"]

    @property
    def label(self) -> str:
        """What tells it from another board of its data set."""
        scored, split = self.scored, self.data.split
        cases = "out of fold" if scored.out_of_fold else scored.split
        keys = [f"split={self.rule}"] * (self.rule != "manifest")
        keys += [f"split.{key}={literal(split[key])}" for key in ("k", "test", "seed") if split.get(key)]
        words = [cases, f"{self.patients} patient{'s' * (self.patients != 1)}", " ".join(keys), self.days]
        return f"{self.cohort}: {', '.join(filter(None, words))}"

    @property
    def days(self) -> str:
        moments = [seed.scored.started for entry in self.entries for seed in entry.seeds]
        return " to ".join(dict.fromkeys([day(min(moments)), day(max(moments))]))

    @property
    def ranked(self) -> list[Entry]:
        """A board on val is never ranked, and nor is one that leaks."""
        fair = self.scored.split == "test" and self.rule != "patches"
        return [entry for entry in self.entries if entry.is_complete and fair]

    @cached_property
    def patients(self) -> int:
        return len({case.patient for case in self.scored.cases})

    @property
    def has_enough_patients(self) -> bool:
        return len({case.patient for case in self.scored.cases if case.target_mm2}) >= MIN_PATIENTS

    @cached_property
    def resampled(self) -> Resampled | None:
        """Of the ranked entries. None with too few patients."""
        if not (self.ranked and self.has_enough_patients):
            return None
        return resample([entry.sums("patient", "numerator", "denominator")[1] for entry in self.ranked])

    @cached_property
    def pairs(self) -> Differences:
        assert self.resampled
        return all_pairs(self.resampled)


def make_boards(entries: Sequence[Entry]) -> list[Board]:
    """One for each table that is current."""
    boards = []
    for table in by_table(entries):
        shown = sorted((each for each in table if each.is_shown), key=lambda e: -e.score if e.is_complete else 1)
        if current := [entry for entry in shown if entry.is_current]:
            boards.append(Board(current, [entry for entry in shown if not entry.is_current]))
    boards.sort(key=lambda board: (board.data.name, board.scored.split, board.id))
    kinds = Counter(map(_kind, boards))
    return [replace(board, has_namesake=kinds[_kind(board)] > 1) for board in boards]


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def _kind(board: Board) -> str:
    """All that its title could say, but for its patients."""
    data = board.data
    rule = {key: value for key, value in identity.split_rule(data).items() if key != "whole"}
    return repr([data.name, data.task, data.target, board.scored.split, board.scored.out_of_fold, rule])
