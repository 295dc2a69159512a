"""Scores by a column of the manifest. It is read now, so a column that was added after the runs needs no new run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histobench.board.boards import Board
from histobench.board.rows import Row
from histobench.board.summary import Summary, score_name
from histobench.board.table import Table, with_interval
from histobench.cohort import Split
from histobench.cohort.manifest import read_column
from histobench.entries import Entry
from histobench.errors import UserError, raise_problems
from histobench.progress import tell
from histobench.statistics import MIN_PATIENTS, pooled_scores, resample

MAX_GROUPS = 20
BLANK, POOLED = "(blank)", "(groups of one patient)"


@dataclass(frozen=True)
class Groups:
    """For each board's id and split, the digests of each group's images."""

    column: str
    images: dict[tuple[str, Split], dict[str, set[str]]]

    def on(self, board: Board) -> dict[str, set[str]]:
        return self.images.get((board.id, board.scored.split), {})


def groups_by(column: str, boards: Sequence[Board], anonymous: bool = False) -> Groups:
    """With `anonymous`, no group is one patient. A board whose data set lacks the column is left out, unless all do."""
    images: dict[tuple[str, Split], dict[str, set[str]]] = {}
    problems = []
    for board in (board for board in boards if board.entries[0].is_complete):
        try:
            images[board.id, board.scored.split] = _groups(column, board, anonymous)
        except UserError as error:
            problems.append(str(error))
    if not images:
        raise_problems(list(dict.fromkeys(problems)) or ["No entry is complete, so there is nothing to split."])
    for problem in dict.fromkeys(problems):
        tell(f"note: {problem}")
    return Groups(column, images)


def _groups(column: str, board: Board, anonymous: bool) -> dict[str, set[str]]:
    complete = (seed for entry in board.entries if entry.is_complete for seed in entry.seeds)
    scored = max(complete, key=lambda seed: seed.asked).scored
    if (manifest := Path(scored.data.manifest)).is_file():
        values = read_column(manifest, column)
    elif column.casefold() == "site":
        values = {case.name: case.site for case in scored.cases}
    else:
        raise UserError(
            f"--by needs the manifest of {scored.data.name}, which is not at hand. If the data set has moved, repeat a "
            "`histobench run` command with its new place; nothing is trained again."
        )
    cases = defaultdict(list)
    for case in scored.cases:
        if case.name not in values:
            raise UserError(f"{manifest} no longer lists {case.name}, so its '{column}' is unknown.")
        cases[values[case.name] or BLANK].append(case)
    if len(cases) > MAX_GROUPS:
        raise UserError(f"'{column}' has {len(cases)} values, and the limit is {MAX_GROUPS}. Add a column of ranges.")
    groups: dict[str, set[str]] = defaultdict(set)
    for name, own in sorted(cases.items()):
        groups[POOLED if anonymous and len({case.patient for case in own}) == 1 else name] |= {c.image for c in own}
    return groups


def subgroup_rows(summary: Summary, groups: Groups) -> list[Row]:
    return [
        {"name": entry.name, "column": groups.column, "group": group, **_score(entry, images)}
        | {"dataset": summary.data.name, "split": summary.board.scored.split, "board": summary.board.id}
        for entry in summary.board.entries
        for group, images in groups.on(summary.board).items()
        if entry.is_complete
    ]


def subgroup_table(summary: Summary, rows: Sequence[Row]) -> Table:
    sizes = {row["group"]: row["patients"] for row in rows}
    cells: dict[str, list[str]] = {row["name"]: [row["name"]] for row in summary.shown_rows if row["device"]}
    for row in (row for row in rows if row["name"] in cells):
        cells[row["name"]].append(with_interval(row["score"], row["score_low"], row["score_high"]) or "no target")
    title = (
        f"{summary.board.cohort}: {score_name(summary.data)} on {summary.board.scored.split}, by {rows[0]['column']}"
    )
    header = ["Method", *(f"{group} (n = {count})" for group, count in sizes.items())]
    note = f"n counts patients. A 95% interval needs {MIN_PATIENTS} with the target, and ignores the other groups."
    return Table(title, header, list(cells.values()), [note, *filter(None, [summary.data.caveat])], len(header))


def _score(entry: Entry, images: set[str]) -> Row:
    patients, terms = entry.sums("patient", "numerator", "denominator", "target_mm2", images=images)
    row: Row = {"patients": len(patients), "score": None, "score_low": None, "score_high": None}
    if terms[2].any():
        row["score"] = float(pooled_scores(terms).mean())
    if np.count_nonzero(terms[2, 0]) >= MIN_PATIENTS:
        found = resample([terms[:2]])
        row |= {"score_low": float(found.low[0]), "score_high": float(found.high[0])}
    return row
