"""One planned comparison of two entries, or of an entry and a reader, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from histobench.board.boards import Board
from histobench.board.commands import more_patients
from histobench.board.notes.differences import differences
from histobench.board.notes.under_table import DIRECTIONS, FOLDS_NOTE, TOO_FEW
from histobench.board.selection import named
from histobench.board.tables.table import decimals_for, number
from histobench.entries import Entry
from histobench.errors import UserError
from histobench.scores import Scores
from histobench.statistics import Pair, compare_pair


class Side(NamedTuple):
    """A reader has no entry."""

    name: str
    scores: Scores
    entry: Entry | None


@dataclass(frozen=True)
class PlannedComparison:
    """`margin` is the largest difference that would not matter, and `groups` holds each subgroup's images."""

    board: Board
    first: Side
    second: Side
    margin: float | None
    groups: dict[str, set[str]]
    cautions: Sequence[str] = ()
    """What the folder's other runs tell."""

    @cached_property
    def pair(self) -> Pair:
        """By merit, so that above 0 the first is better."""
        return compare_pair(self.first.scores.merit_estimate, self.second.scores.merit_estimate)

    @cached_property
    def by_patient(self) -> list[tuple[float, float]]:
        """The two scores of each patient who has any."""
        one, other = (each.scores.by("patient").values() for each in (self.first, self.second))
        return [(a, b) for a, b in zip(one, other, strict=True) if a is not None and b is not None]

    @cached_property
    def subgroups(self) -> list[dict[str, Any]]:
        rows = []
        for group, images in self.groups.items():
            one, other = self.first.scores.within(images), self.second.scores.within(images)
            row = {"group": group, "patients": one.patients, **dict.fromkeys(["difference", "low", "high", "p"])}
            if one.estimate and other.estimate:
                row |= self._in_units(compare_pair(one.merit_estimate, other.merit_estimate))
            elif one.has_truth and None not in (one.known, other.known):
                row["difference"] = self.board.score.gap_sign * (one.merit - other.merit)
            rows.append(row)
        return rows

    @cached_property
    def numbers(self) -> dict[str, Any]:
        pair, margin, score = self.pair, self.margin, self.board.score
        patients = self.first.scores.patients
        merits = [(score.merit(a), score.merit(b)) for a, b in self.by_patient]
        numbers: dict[str, Any] = {"a": self.first.name, "b": self.second.name, "dataset": self.board.cohort}
        numbers |= {"split": self.board.scored.split, "score_of": score.key}
        numbers |= {"score_a": self.first.scores.value, "score_b": self.second.scores.value} | self._in_units(pair)
        numbers |= {"wins": sum(a > b for a, b in merits), "losses": sum(a < b for a, b in merits)}
        numbers |= {"patients": patients, "patients_needed": pair.patients_needed(patients)}
        if margin:
            numbers |= {"margin": margin, "non_inferior": pair.low > -margin}
            numbers["equivalent"] = -margin < pair.low and pair.high < margin
        if self.groups:
            numbers["subgroups"] = self.subgroups
        return numbers

    @property
    def decimals(self) -> int:
        return decimals_for([self.first.scores.value, self.second.scores.value])

    @property
    def sentence(self) -> str:
        """For a paper."""
        found, scored, score = self.numbers, self.board.scored, self.board.score
        who = "out-of-fold" if scored.out_of_fold else {"val": "validation", "test": "test"}[scored.split]
        difference, low, high = (f"{found[key]:+.{self.decimals}f}" for key in ("difference", "low", "high"))
        title = f"pooled {score.title}" if score.is_pooled and len(score.parts) == 1 else score.title
        first, second = self._result(self.first), self._result(self.second)
        size = " in size" if score.column.better == "zero" else ""
        return (
            f"On {found['patients']} {who} patients of {self.board.cohort}, the {title} was {first} and {second}, "
            f"a difference{size} of {difference} (95% CI {low} to {high}, {p_value(found['p'])}; "
            f"paired t-test with a jackknife standard error); {self._verdict}."
        )

    @property
    def notes(self) -> list[str]:
        found, scored = self.numbers, self.board.scored
        entries = [each.entry for each in (self.first, self.second) if each.entry]
        notes = [*differences(entries), *self.cautions]
        for name in (entry.name for entry in entries if entry.has_seen_its_cases):
            notes.append(f"The weights of {name} were trained on {self.board.data.name}, so its score flatters it.")
        if self.board.score.column.better in DIRECTIONS:
            notes.append(DIRECTIONS[self.board.score.column.better])
        if len(entries) < 2:
            notes.append(
                f"This is of the {len(self.first.scores.seeds[0].cases)} of {len(scored.cases)} cases that both have. "
                "A reader is scored only where they annotated."
            )
        if self.by_patient:
            notes.append(
                f"{self.first.name} is better on {found['wins']} and worse on {found['losses']} of the "
                f"{len(self.by_patient)} patients who have a score of their own."
            )
        notes.append(self._power_note)
        if single := [each.name for each in entries if each.rests_on_one_seed]:
            notes.append(f"With one seed, this leaves out how another training would score: {'; '.join(single)}.")
        if scored.out_of_fold:
            notes.append(FOLDS_NOTE)
        if scored.split == "val":
            notes.append("These cases served to choose settings, so this is no result for new patients.")
        return [*notes, *filter(None, [scored.data.caveat])]

    @property
    def _verdict(self) -> str:
        pair, a, b = self.pair, self.first.name, self.second.name
        verdict = f"{a if pair.low > 0 else b} was better" if pair.p < 0.05 else "neither was shown to be better"
        if not self.margin:
            return verdict
        is_equivalent, holds = self.numbers["equivalent"], self.numbers["non_inferior"]
        joint = "but" if (holds and pair.high < 0) or (is_equivalent and pair.low > 0) else "and"
        shown = "equivalent" if is_equivalent else "non-inferior"
        return f"{verdict}, {joint} {a} was {'shown' if holds else 'not shown'} to be {shown} within {self.margin:g}"

    @property
    def _power_note(self) -> str:
        if needed := self.numbers["patients_needed"]:
            size = number(abs(self.pair.difference), self.decimals)
            return f"If the true difference is {size}, {needed} patients give 80% power."
        note = "No number of patients gives 80% power for so small a difference."
        if self.pair.variances.by_seeds.any():
            note += " The seeds vary too much for that, so more seeds may help."
        return note

    def _result(self, side: Side) -> str:
        value = f"{side.scores.value:.{self.decimals}f} {self.board.score.column.unit}".strip()
        seeds = len(side.scores.seeds)
        return f"{value} for {side.name}" + (f" (mean of {seeds} seeds)" if seeds > 1 else "")

    def _in_units(self, pair: Pair) -> dict[str, float]:
        sign = self.board.score.gap_sign
        low, high = sorted([sign * pair.low, sign * pair.high])
        return {"difference": sign * pair.difference, "low": low, "high": high, "p": pair.p}


def shared_boards(boards: Sequence[Board], a: str, b: str, out: Path) -> list[tuple[Board, Side, Side]]:
    """Where both were scored: the test boards if there are any, with the data set that A trained on first."""
    firsts, seconds = (_sides(boards, text, out) for text in (a, b))
    shared = [
        (board, *_on_shared_cases(first, second))
        for board, first in firsts
        for other, second in seconds
        if board is other
        and (first.name, first.entry) != (second.name, second.entry)
        and board.rule != "patches"
        and not (board.asked and board.why_not_asked)
    ]
    if not shared:
        raise UserError(
            f"'{a}' and '{b}' must be two entries that are complete on one board. See `histobench runs list`."
        )
    shared = [each for each in shared if each[0].scored.split == "test"] or shared
    if not (large := [each for each in shared if each[1].scores.estimate and each[2].scores.estimate]):
        board, *sides = shared[0]
        if blank := [side.name for side in sides if side.scores.known is None]:
            raise UserError(
                f"'{blank[0]}' has no {board.score.title}: it does not predict its classes, or was not measured by it."
            )
        raise UserError(f"{TOO_FEW} {more_patients(board)}".strip())
    return sorted(large, key=lambda each: (_is_external(each[0], each[1]), each[0].scored.out_of_fold))


def _sides(boards: Sequence[Board], text: str, out: Path) -> list[tuple[Board, Side]]:
    readers = [
        (board, name) for board in boards for name in board.readers if text.casefold() in (name, f"{name} (reader)")
    ]
    if readers and not any(entry.name == text for board in boards for entry in board.current):
        return [(board, Side(name, board.score.of(board.readers[name]), None)) for board, name in readers]
    entries = named(boards, text, out)
    return [
        (board, Side(each.name, board.scores[each], each))
        for board in boards
        for each in board.scores
        if each in entries
    ]


def _on_shared_cases(one: Side, other: Side) -> tuple[Side, Side]:
    if one.entry and other.entry:
        return one, other
    images = one.scores.images & other.scores.images
    return one._replace(scores=one.scores.within(images)), other._replace(scores=other.scores.within(images))


def _is_external(board: Board, side: Side) -> bool:
    return bool(side.entry and side.entry.trained_on != board.data.name)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
