"""One planned comparison of two entries, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from histobench.board.boards import Board
from histobench.board.commands import more_patients
from histobench.board.summary import TOO_FEW, score_name
from histobench.board.view import named
from histobench.entries import Entry
from histobench.errors import UserError
from histobench.statistics import MIN_PATIENTS, Pair, compare_pair


@dataclass(frozen=True)
class Comparison:
    """`margin` is the largest difference that would not matter, and `groups` holds each subgroup's images."""

    board: Board
    first: Entry
    second: Entry
    margin: float | None
    groups: dict[str, set[str]]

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
            if one[2].any() and len(patients) >= MIN_PATIENTS:
                row |= {
                    key: getattr(compare_pair(one[:2], other[:2]), key) for key in ("difference", "low", "high", "p")
                }
            elif one[2].any():
                first, second = ((each[0].sum(axis=1) / each[1].sum(axis=1)).mean() for each in (one, other))
                row["difference"] = float(first - second)
            rows.append(row)
        return rows

    @cached_property
    def numbers(self) -> dict[str, Any]:
        pair, margin = self.pair, self.margin
        numbers: dict[str, Any] = {"a": self.first.name, "b": self.second.name, "dataset": self.board.scored.data.name}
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
            shown = "equivalent" if found["equivalent"] else "non-inferior"
            verdict += f", and {a} was {'not ' * (not found['non_inferior'])}shown to be {shown} within {self.margin:g}"
        return (
            f"On {pair.patients} {who} patients of {scored.data.name}, the {score_name(scored.data)} was "
            f"{self.first.score:.3f} for {a} and {self.second.score:.3f} for {b} (difference {pair.difference:+.3f}, "
            f"95% CI {pair.low:+.3f} to {pair.high:+.3f}, {p_value(pair.p)}, paired bootstrap over patients); "
            f"{verdict}."
        )

    @property
    def notes(self) -> list[str]:
        found, needed, scored = self.numbers, self.numbers["patients_needed"], self.board.scored
        single = [each.name for each in (self.first, self.second) if len(each.seeds) == 1 and each.model.recipe.steps]
        notes = {
            f"{self.first.name} scores higher on {found['wins']} and lower on {found['losses']} of the "
            f"{len(self.by_patient)} patients who have the target.": True,
            f"If the true difference is {abs(self.pair.difference):.3f}, {needed} patients give 80% power.": needed,
            "No number of patients gives 80% power: the difference is too small beside the seeds' own. "
            "More seeds may help.": not needed,
            f"With one seed, this is of one trained model, not of its method: {'; '.join(single)}.": single,
            "These cases served to choose settings, so this is no result for new patients.": scored.split == "val",
            self.board.outdated: self.board.outdated,
            scored.data.caveat: scored.data.caveat,
        }
        return [note for note, applies in notes.items() if applies]


def shared_boards(boards: Sequence[Board], a: str, b: str, out: Path) -> list[tuple[Board, Entry, Entry]]:
    """Where both were scored: the current test boards if there are any, with the data set that A trained on first."""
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
    best = min((bool(board.outdated), board.scored.split) for board, *_ in shared)
    shared = [each for each in shared if (bool(each[0].outdated), each[0].scored.split) == best]
    if not (large := [each for each in shared if each[0].patients >= MIN_PATIENTS]):
        raise UserError(f"{TOO_FEW} {more_patients(shared[0][0])}".strip())
    return sorted(
        large, key=lambda each: (each[1].model.data.name != each[0].scored.data.name, each[0].scored.out_of_fold)
    )


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
