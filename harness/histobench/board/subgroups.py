"""Scores by a column of the manifest. It is read now, so a column that was added after the runs needs no new run."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from histobench.board.boards import Board
from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, with_interval
from histobench.cohort import Split
from histobench.cohort.manifest import read_column
from histobench.cohort.references import MISSING
from histobench.errors import UserError, raise_problems
from histobench.progress import tell
from histobench.scores import Scores
from histobench.statistics import MIN_PATIENTS

MAX_GROUPS, MAX_BINS = 20, 4
FEW_NUMBERS = 5
"""A column with no more, such as a grade, is never put into ranges."""
BLANK, POOLED = "(blank)", "(groups of one patient)"
NOTE = f"n counts patients. A 95% interval needs {MIN_PATIENTS} who have what is scored, and ignores the other groups."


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
    for board in (board for board in boards if board.scored.status == "complete"):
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
    scored = board.scored
    if (manifest := Path(scored.data.manifest)).is_file():
        values = read_column(manifest, column)
    elif column.casefold() == "site":
        values = {case.name: case.site for case in scored.cases}
    else:
        raise UserError(
            f"--by needs the manifest of {scored.data.name}, which is not at hand. If the data set has moved, repeat a "
            "`histobench run` command with its new place; nothing is trained again."
        )
    if gone := [case.name for case in scored.cases if case.name not in values]:
        raise UserError(f"{manifest} no longer lists {gone[0]}, so its '{column}' is unknown.")
    stated = [value for _, value in {(case.patient, values[case.name]) for case in scored.cases} if value]
    ranges = {} if column.casefold() in ("site", "patient") else _ranges(stated)
    cases = defaultdict(list)
    for case in scored.cases:
        cases[ranges.get(values[case.name], values[case.name] or BLANK)].append(case)
    if len(cases) > MAX_GROUPS:
        raise UserError(f"'{column}' has {len(cases)} values, and the limit is {MAX_GROUPS}. Add a column of ranges.")
    groups: dict[str, set[str]] = defaultdict(set)
    for name in [*dict.fromkeys(ranges.values()), *sorted(cases.keys() - ranges.values())]:
        is_pooled = anonymous and len({case.patient for case in cases[name]}) == 1
        groups[POOLED if is_pooled else name] |= {case.image for case in cases[name]}
    return groups


def _ranges(cells: Sequence[str]) -> dict[str, str]:
    """If each patient's cell is a number, and they are too many to be groups: each one's range, in rising order."""
    try:
        numbers = {cell: float(cell.replace(",", ".")) for cell in cells if not MISSING.fullmatch(cell)}
    except ValueError:
        return {}
    values = sorted(numbers[cell] for cell in cells if cell in numbers)
    distinct = len(set(values))
    if distinct <= FEW_NUMBERS or (distinct <= MAX_GROUPS and len(values) >= MIN_PATIENTS * distinct):
        return {}
    count = min(MAX_BINS, max(2, len(values) // MIN_PATIENTS))
    edges = sorted({values[len(values) * part // count] for part in range(1, count)} - {min(values)})
    edges = edges or [sorted(set(values))[1]]
    between = [f"{low:g} to under {high:g}" for low, high in itertools.pairwise(edges)]
    names = [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or more"]
    rising = sorted(numbers, key=numbers.__getitem__)
    ranges = {cell: names[bisect.bisect_right(edges, numbers[cell])] for cell in rising}
    return ranges | {cell: BLANK for cell in cells if cell not in numbers}


def subgroup_rows(summary: Summary, groups: Groups) -> list[Row]:
    board = summary.board
    where = {"dataset": board.data.name, "split": board.scored.split, "board": board.id}
    return [
        {"name": entry.name, "column": groups.column, "group": group, **_score(board.scores[entry].within(images))}
        | where
        for entry in board.entries
        if entry.is_complete
        for group, images in groups.on(board).items()
    ]


def subgroup_table(summary: Summary, rows: Sequence[Row]) -> Table:
    board, decimals = summary.board, summary.decimals
    lines = {row["name"]: [row["name"]] for row in summary.shown_rows if row["status"] == "complete"}
    for row in rows:
        if row["name"] in lines:
            cell = with_interval(row["score"], row["score_low"], row["score_high"], decimals)
            lines[row["name"]].append(cell or "none")
    title = f"{board.cohort}: {board.score.title} on {board.scored.split}, by {rows[0]['column']}"
    sizes = {row["group"]: row["patients"] for row in rows}
    header = ["Method", *(f"{group} (n = {count})" for group, count in sizes.items())]
    return Table(title, header, list(lines.values()), [NOTE, *board.caveats], len(header))


def _score(scores: Scores) -> Row:
    score = scores.known if scores.has_truth else None
    low, high = scores.interval
    return {"patients": scores.patients, "score": score, "score_low": low, "score_high": high}
