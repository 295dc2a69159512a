"""`histobench compare`."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from histobench.board.comparing import PlannedComparison, p_value, shared_boards
from histobench.board.figures.sheets import comparison_figure
from histobench.board.notes.earlier import earlier_notes
from histobench.board.notes.under_table import tuning_notes
from histobench.board.results import read_results
from histobench.board.selection import View
from histobench.board.subgroups import groups_by
from histobench.board.tables.table import Table
from histobench.board.tables.terminal import print_table
from histobench.errors import UserError
from histobench.ownership import OwnFiles
from histobench.progress import tell


def main(a: str, b: str, out: Path, margin: float | None, by: str | None, as_json: bool, score: Sequence[str]) -> int:
    results = read_results(out, View(score=score))
    try:
        shared = shared_boards([summary.board for summary in results.summaries], a, b, out)
    except UserError as error:
        outdated = [entry for entry in results.entries if entry.is_shown and entry.status == "outdated"]
        raise UserError("\n".join([str(error), *results.problems, *earlier_notes(outdated, False)])) from None
    column = shared[0][0].score.column
    if margin is not None and not 0 < margin < column.high - column.low:
        raise UserError(
            f"--margin must be between 0 and {column.high - column.low:g}. Give the largest difference in the "
            f"{column.title} that would not matter."
        )
    groups = groups_by(by, [board for board, *_ in shared]) if by else None
    tuned = {summary.board: summary.tuned_patients for summary in results.summaries}
    comparisons = []
    for board, one, other in shared:
        cautions = [*results.problems, *tuning_notes(tuned[board])]
        comparisons.append(PlannedComparison(board, one, other, margin, groups.on(board) if groups else {}, cautions))
    if as_json:
        first, *others = (each.numbers | {"sentence": each.sentence, "notes": each.notes} for each in comparisons)
        if others:
            first["other_cohorts"] = others
        print(json.dumps(first))
    else:
        for each in comparisons:
            _print(each, by)
    if os.access(out, os.W_OK):
        names = comparisons[0].first.name, comparisons[0].second.name
        stem = "-vs-".join(re.sub(r"[^\w=.]+", "_", name)[:80].strip("_.") for name in names)
        if score:
            stem += "-" + re.sub(r"\W+", "_", "_".join(score))[:60]
        files = OwnFiles(out / "compare")
        png, _ = (files.write(name, content) for name, content in comparison_figure(comparisons, stem).items())
        tell(f"Wrote {png}, with a PDF beside it.")
    return 0


def _print(comparison: PlannedComparison, by: str | None) -> None:
    print(comparison.sentence, "", *comparison.notes, sep="\n")
    signed = f"+.{comparison.decimals}f"
    rows = []
    for row in comparison.subgroups:
        difference = "none" if row["difference"] is None else f"{row['difference']:{signed}}"
        interval = p = ""
        if row["p"] is not None:
            interval = f"{row['low']:{signed}} to {row['high']:{signed}}"
            p = p_value(row["p"])
        rows.append([row["group"], str(row["patients"]), difference, interval, p])
    if rows:
        note = "These are not corrected for the number of groups. A finding in one group alone needs new patients."
        print_table(Table(f"By {by}", ["Group", "Patients", "Difference", "95% CI", ""], rows, [note]))
    print()
