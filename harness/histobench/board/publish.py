"""Read the runs under a folder, and write its board."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from histobench.board import tables
from histobench.board.boards import make_boards
from histobench.board.page import board_page
from histobench.board.summary import Summary
from histobench.errors import UserError
from histobench.memory import collector_paused
from histobench.ownership import OwnFiles
from histobench.progress import track
from histobench.store import Record, Run, own_files, read_runs, runs_in
from histobench.store.privacy import anonymise

TABLES = {
    "board.csv": tables.board_csv,
    "board.md": tables.board_markdown,
    "board.tex": tables.board_latex,
    "pairs.csv": tables.pairs_csv,
    "patients.csv": tables.patients_csv,
}
EXPORTED = re.compile(r"[^/]+/(record|evaluations/\w+|statistics/\w+)\.json|plot[-\d]*\.\w+")
"""What an earlier export may have written, and this one might not."""


@dataclass(frozen=True)
class Results:
    """All that is under one `out`. `problems` says what is wrong with any run that was left out."""

    records: dict[Run, Record]
    summaries: Sequence[Summary]
    problems: list[str]
    page: Path | None = None


def read_results(out: Path, anonymous: bool = False) -> Results:
    records, problems = read_runs(out)
    if anonymous:
        records = {run: anonymise(record) for run, record in records.items()}
    return Results(records, [Summary(board) for board in make_boards(records)], problems)


@collector_paused()
def write_results(out: Path, anonymous: bool = False) -> Results:
    """Write the page and every table. With `anonymous`, they hold no pixels, patients' names or paths."""
    for run in track(runs_in(out), "updating runs"):
        with contextlib.suppress(UserError):  # it is busy, or damaged, which reading it will tell
            run.migrate()
    with FileLock(out / ".histobench-lock") if out.is_dir() else contextlib.nullcontext():
        # Without the lock, a job that read the runs earlier could write later.
        return _written(read_results(out, anonymous), own_files(out), images=not anonymous)


def export_results(out: Path, folder: Path) -> Results:
    """Write the anonymous board into another folder, with its plot and the records that it can be rebuilt from."""
    results, files = read_results(out, anonymous=True), OwnFiles(folder)
    for run in runs_in(folder):
        if not files.is_free(f"{run.folder.name}/{run.record.name}"):
            raise UserError(
                f"{folder} already holds runs that were edited, or not exported there, such as {run.folder.name}. "
                "Export into another folder."
            )
    for name in filter(EXPORTED.fullmatch, files.names()):
        files.remove(name)
        for emptied in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):
                (folder / emptied).rmdir()
    for run, record in results.records.items():
        whole = (each.model_copy(update={"statistics": run.statistics(each)}) for each in record.evaluations)
        for path, text in run.texts(*whole, record.model):
            files.write(path.relative_to(out).as_posix(), text)
    if ranked := [summary for summary in results.summaries if summary.board.ranked]:
        from histobench.board.figure import plots  # matplotlib is slow to import

        for name, content in plots(ranked).items():
            files.write(name, content)
    return _written(results, files, images=False)


def _written(results: Results, files: OwnFiles, images: bool) -> Results:
    for name, table in TABLES.items():
        files.write(name, table(results.summaries))
    return replace(results, page=files.write("index.html", board_page(results.summaries, images)))
