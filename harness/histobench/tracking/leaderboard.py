"""The finished jobs and the boards of a folder, as a tracker gets them."""

from collections.abc import Iterator
from pathlib import Path

from histobench.api import TrackedTable, Tracker
from histobench.board.results import Results, read_results
from histobench.board.rows import columns_of
from histobench.board.selection import View
from histobench.board.tables.summary import Summary
from histobench.files import digest
from histobench.progress import track
from histobench.store import read_store
from histobench.store.identity import tracked_id
from histobench.tracking.jobs import finish

PRIVATE = ("log", "reason")


def publish(tracker: Tracker, out: Path, view: View) -> int:
    """Returns the number of jobs and tables that the tracker lacked."""
    jobs = [
        (run, record, evaluation)
        for run, record in read_store(out).records.items()
        for evaluation in {tracked_id(record.model, each): each for each in record.evaluations}.values()
        if evaluation.status != "running"
    ]
    sent = sum(finish(tracker, *job) for job in track(jobs, "sending"))
    return sent + sum(map(tracker.publish, _tables(read_results(out, view, anonymous=True), view)))


def _tables(results: Results, view: View) -> Iterator[TrackedTable]:
    yield from map(_board, results.summaries)
    if results.cohorts:
        yield TrackedTable("cohorts", "cohorts", "", "cohorts", results.cohorts)
    if results.cohorts and results.mix:
        yield TrackedTable("case_mix", "case_mix", "", "case_mix", results.mix)
    if results.subgroups:
        yield TrackedTable(f"subgroups-{view.by}", "subgroups", "", "subgroups", results.subgroups)


def _board(summary: Summary) -> TrackedTable:
    board, scored = summary.board, summary.board.scored
    columns = [each for each in columns_of(summary.rows) if each not in PRIVATE]
    rows = [{column: row.get(column) for column in columns} for row in summary.rows + summary.reader_rows]
    key = f"board-{digest([scored.data.digest, scored.split])}"
    name = f"leaderboard-{summary.data.name}-{scored.split}"
    if board.asked:  # a table of its own, beside that of the data set's score
        key += f"-{digest(board.score.key)}"
        name += f"-{board.score.key}"
    notes = " ".join([f"{summary.title}.", *summary.notes])
    return TrackedTable(f"{key}-{scored.scoring_rules}", name, notes, "leaderboard", rows)
