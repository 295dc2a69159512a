"""Entries that can be ranked together."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from histobench.entries import Entry, by_table, make_entries
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS, Differences, Resampled, all_pairs, resample
from histobench.store import Evaluation, Record, Run


@dataclass(frozen=True, eq=False)
class Board:
    """Entries with the same cases, labels, classes and scoring rules: the complete ones first, best first.

    `outdated` says why a newer board has taken its place, if one has.
    """

    entries: list[Entry]
    replaced: list[Entry]
    outdated: str

    @property
    def scored(self) -> Evaluation:
        """Any one: they agree on the split and its cases."""
        return self.entries[0].scored

    @property
    def id(self) -> str:
        return self.scored.data.digest[:8] + f"-{self.scored.scoring_rules}" * bool(self.outdated)

    @property
    def rule(self) -> str:
        """How the cases were split."""
        return self.scored.data.split["name"]

    @property
    def label(self) -> str:
        """What tells it from another board of its data set."""
        scored, split = self.scored, self.scored.data.split
        cases = "out of fold" if scored.out_of_fold else scored.split
        keys = [f"split={self.rule}"] * (self.rule != "manifest")
        keys += [f"split.{key}={literal(split[key])}" for key in ("k", "test", "seed") if split.get(key)]
        words = [cases, f"{self.patients} patient{'s' * (self.patients != 1)}", " ".join(keys), self.days]
        return f"{scored.data.name}: {', '.join(filter(None, words))}" + " (out of date)" * bool(self.outdated)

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


def make_boards(records: Mapping[Run, Record]) -> list[Board]:
    tables, boards = by_table(make_entries(records)), []
    latest = [max(table, key=lambda entry: entry.asked) for table in tables]
    for table, own in zip(tables, latest, strict=True):
        shown = sorted((each for each in table if each.is_shown), key=lambda e: -e.score if e.is_complete else 1)
        if current := [entry for entry in shown if entry.is_current]:
            outdated = next(filter(None, (_outdating(own, other) for other in latest)), "")
            boards.append(Board(current, [entry for entry in shown if not entry.is_current], outdated))
    return sorted(
        boards, key=lambda board: (bool(board.outdated), board.scored.data.name, board.scored.split, board.id)
    )


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def _outdating(own: Entry, other: Entry) -> str:
    old, new = own.scored, other.scored
    if (old.split, old.out_of_fold) != (new.split, new.out_of_fold) or not new.data.has_origin_of(old.data):
        return ""
    if new.scoring_rules > old.scoring_rules:
        return "This board is out of date: it was made under earlier scoring rules."
    changed = new.scoring_rules == old.scoring_rules and other.asked > own.asked
    return f"This board is out of date: by {day(other.started)}, its cases or their labels had changed." * changed
