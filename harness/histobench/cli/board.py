"""`histobench board`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from histobench import discovery
from histobench.api import Tracker
from histobench.board.commands import more_patients
from histobench.board.publish import export_results, write_results
from histobench.board.results import read_results
from histobench.board.selection import View
from histobench.board.tables.terminal import is_roomy, print_table
from histobench.memory import collector_paused
from histobench.tracking import jobs, leaderboard


@collector_paused()
def main(
    out: Path,
    no_images: bool = False,
    export: Path | None = None,
    tracker: str | None = None,
    wandb_view: bool = False,
    baseline: str | None = None,
    by: str | None = None,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    score: Sequence[str] = (),
    fails_on_damage: bool = True,
) -> int:
    if wandb_view:
        tracker = "wandb"
    if tracker:
        discovery.require(discovery.find("tracker", tracker))
    view = View(baseline, by, rows, columns, score)
    problems: list[str] = []
    try:
        if export:
            results, page = export_results(out, export, view)
            beside = "the tables, the figures, methods.md and the records"
        else:
            results, page = write_results(out, view, no_images)
            beside = "board.csv, board.md and board.tex"
        written = f"\nWrote {page}, with {beside} beside it."
    except OSError as error:  # a folder that cannot be written still shows its board
        results = read_results(out, view)
        written = ""
        if export or os.access(out, os.W_OK):
            problems.append(f"The board's files could not be written: {error}")
        else:
            written = f"\n{out} is read-only, so nothing was written. `--export DIR` writes elsewhere."
    if fails_on_damage:
        problems += results.problems
    for table in results.tables(details=is_roomy()):
        print_table(table)
    for row in (row for summary in results.summaries for row in summary.shown_rows):
        if row["status"] in ("failed", "incomplete"):
            print(f"{row['name']}: {row['reason']} See {row['log']}")
    if not (export or no_images):
        for advice in filter(None, (more_patients(summary.board) for summary in results.summaries)):
            print(advice)
    print(written)
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    if tracker:
        _send(tracker, out.absolute(), view, wandb_view)
    return 1 if problems else 0


def _send(name: str, out: Path, view: View, saves_view: bool) -> None:
    tracker: Tracker = discovery.build(discovery.find("tracker", name).load(), {}, "tracker")
    with jobs.blamed_on(name):
        where = tracker.start(out)
        sent = leaderboard.publish(tracker, out, view)
        print(f"Sent {sent} new or changed runs to the tracker '{name}'. It has them {where}")
        if saves_view:
            print(f"Saved the view {tracker.save_view()}")
