"""One planned comparison of two entries, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from histobench.board.boards import Board
from histobench.board.commands import more_patients
from histobench.board.differences import differences
from histobench.board.selection import named
from histobench.board.summary import FOLDS_NOTE, TOO_FEW, score_name
from histobench.entries import Entry
from histobench.errors import UserError
from histobench.statistics import MIN_PATIENTS, Pair, compare_pair, pooled_scores


@dataclass(frozen=True)
class Comparison:
    """`margin` is the largest difference that would not matter, and `groups` holds each subgroup's images."""

    board: Board
    first: Entry
    second: Entry
    margin: float | None
    groups: dict[str, set[str]]
    cautions: Sequence[str] = ()
    """What the folder's other runs tell."""

    @cached_property
    def pair(self) -> Pair:
        return compare_pair(
            *(each.sums("patient", "numerator", "denominator")[1] for each in (self.first, self.second))
        )

    @cached_property
    def by_patient(self) -> list[tuple[float, float]]:
        """The two scores of each patient who has the target."""
        one, other = (each.scores_by("patient").values() for each in (self.first, self.second))
        return [(a, b) for a, b in zip(one, other, strict=True) if a is not None and b is not None]

    @cached_property
    def subgroups(self) -> list[dict[str, Any]]:
        rows = []
        for group, images in self.groups.items():
            fields = "numerator", "denominator", "target_mm2"
            (patients, one), (_, other) = (e.sums("patient", *fields, images=images) for e in (self.first, self.second))
            row = {"group": group, "patients": len(patients), **dict.fromkeys(["difference", "low", "high", "p"])}
            if np.count_nonzero(one[2, 0]) >= MIN_PATIENTS:
                pair = compare_pair(one[:2], other[:2])
                row |= {"difference": pair.difference, "low": pair.low, "high": pair.high, "p": pair.p}
            elif one[2].any():
                row["difference"] = float(pooled_scores(one).mean() - pooled_scores(other).mean())
            rows.append(row)
        return rows

    @cached_property
    def numbers(self) -> dict[str, Any]:
        pair, margin = self.pair, self.margin
        numbers: dict[str, Any] = {"a": self.first.name, "b": self.second.name, "dataset": self.board.cohort}
        numbers |= {"split": self.board.scored.split, "score_a": self.first.score, "score_b": self.second.score}
        numbers |= {key: getattr(pair, key) for key in ("difference", "low", "high", "p")}
        numbers |= {"wins": sum(a > b for a, b in self.by_patient), "losses": sum(a < b for a, b in self.by_patient)}
        numbers |= {"patients": pair.patients, "patients_needed": pair.patients_needed()}
        if margin:
            numbers |= {"margin": margin, "non_inferior": pair.low > -margin}
            numbers["equivalent"] = -margin < pair.low and pair.high < margin
        return numbers | ({"subgroups": self.subgroups} if self.groups else {})

    @property
    def sentence(self) -> str:
        """For a paper."""
        pair, found, scored, (a, b) = self.pair, self.numbers, self.board.scored, (self.first.name, self.second.name)
        who = "out-of-fold" if scored.out_of_fold else {"val": "validation", "test": "test"}[scored.split]
        verdict = f"{a if pair.low > 0 else b} was better" if pair.p < 0.05 else "neither was shown to be better"
        if self.margin:
            shown, holds = "equivalent" if found["equivalent"] else "non-inferior", found["non_inferior"]
            joint = "but" if (holds and pair.high < 0) or (found["equivalent"] and pair.low > 0) else "and"
            verdict += f", {joint} {a} was {'not ' * (not holds)}shown to be {shown} within {self.margin:g}"
        first, second = (
            f"{each.score:.3f} for {each.name}" + f" (mean of {len(each.seeds)} seeds)" * (len(each.seeds) > 1)
            for each in (self.first, self.second)
        )
        return (
            f"On {pair.patients} {who} patients of {self.board.cohort}, the pooled {score_name(scored.data)} was "
            f"{first} and {second}, a difference of {pair.difference:+.3f} (95% CI {pair.low:+.3f} to "
            f"{pair.high:+.3f}, {p_value(pair.p)}; paired t-test with a bootstrap standard error over patients and "
            f"seeds); {verdict}."
        )

    @property
    def notes(self) -> list[str]:
        found, needed, scored = self.numbers, self.numbers["patients_needed"], self.board.scored
        single = [
            each.name for each in (self.first, self.second) if len(each.seeds) == 1 and each.model.depends_on_seed
        ]
        notes = {
            f"{self.first.name} scores higher on {found['wins']} and lower on {found['losses']} of the "
            f"{len(self.by_patient)} patients who have the target.": True,
            f"If the true difference is {abs(self.pair.difference):.3f}, {needed} patients give 80% power.": needed,
            "No number of patients gives 80% power for so small a difference.": not needed,
            "The seeds vary too much for that, so more seeds may help.": not needed and self.pair.seed_variances.any(),
            f"With one seed, this leaves out how another training would score: {'; '.join(single)}.": single,
            FOLDS_NOTE: scored.out_of_fold,
            "These cases served to choose settings, so this is no result for new patients.": scored.split == "val",
            scored.data.caveat: scored.data.caveat,
        }
        usual = [note for note, applies in notes.items() if applies]
        return [*differences([self.first, self.second]), *self.cautions, *usual]


def shared_boards(boards: Sequence[Board], a: str, b: str, out: Path) -> list[tuple[Board, Entry, Entry]]:
    """Where both were scored: the test boards if there are any, with the data set that A trained on first."""
    firsts, seconds = ({each for each in named(boards, text, out) if each.is_complete} for text in (a, b))
    shared = [
        (board, first, second)
        for board in boards
        for first in firsts.intersection(board.entries)
        for second in seconds.intersection(board.entries) - {first}
        if board.rule != "patches"
    ]
    if not shared:
        raise UserError(
            f"'{a}' and '{b}' must be two entries that are complete on one board. See `histobench runs list`."
        )
    shared = [each for each in shared if each[0].scored.split == "test"] or shared
    if not (large := [each for each in shared if each[0].has_enough_patients]):
        raise UserError(f"{TOO_FEW} {more_patients(shared[0][0])}".strip())
    return sorted(
        large, key=lambda each: (each[1].seeds[0].trained_on != each[0].data.name, each[0].scored.out_of_fold)
    )


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
