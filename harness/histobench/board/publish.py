"""Read the runs under a folder, and write its board."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from histobench.board import tables
from histobench.board.entries import make_boards
from histobench.board.page import board_page
from histobench.board.privacy import anonymise
from histobench.board.summary import Summary
from histobench.errors import UserError
from histobench.ownership import OwnFiles
from histobench.records import Record, Run, read_runs

TABLES = {
    "board.csv": tables.board_csv,
    "board.md": tables.board_markdown,
    "board.tex": tables.board_latex,
    "pairs.csv": tables.pairs_csv,
    "patients.csv": tables.patients_csv,
}
EXPORTED = re.compile(r"[^/]+/record\.json|plot[-\d]*\.\w+")
"""What an earlier export may have written, and this one might not."""


@dataclass(frozen=True)
class Results:
    """All that is under one `out`. `problems` says what is wrong with any run that was left out."""

    records: dict[Run, Record]
    summaries: Sequence[Summary]
    problems: list[str]
    page: Path | None = None


def read_results(out: Path, anonymous: bool = False) -> Results:
    _require_runs(out)
    records, problems = read_runs(out)
    if anonymous:
        records = {run: anonymise(record) for run, record in records.items()}
    return Results(records, [Summary(board) for board in make_boards(records)], problems)


def write_results(out: Path, anonymous: bool = False) -> Results:
    """Write the page and every table. With `anonymous`, they hold no pixels, patients' names or paths."""
    with _turn(out):
        return _written(read_results(out, anonymous), _files_of(out), images=not anonymous)


def export_results(out: Path, folder: Path) -> Results:
    """Write the anonymous board into another folder, with its plot and the records that it can be rebuilt from."""
    results, files = read_results(out, anonymous=True), OwnFiles(folder)
    contents: dict[str, str | bytes] = {
        f"{run.folder.name}/record.json": record.model_dump_json() for run, record in results.records.items()
    }
    for record in folder.glob("*/record.json"):
        if not files.is_free(f"{record.parent.name}/record.json"):
            raise UserError(
                f"{folder} already holds runs that were edited, or not exported there, such as {record.parent.name}. "
                "Export into another folder."
            )
    if ranked := [summary for summary in results.summaries if summary.board.ranked]:
        from histobench.board.figure import plots  # matplotlib is slow to import

        contents |= plots(ranked)
    for name in filter(EXPORTED.fullmatch, files.names()):
        files.remove(name)
        with contextlib.suppress(OSError):
            (folder / name).parent.rmdir()
    for name, content in contents.items():
        files.write(name, content)
    return _written(results, files, images=False)


def write_csv(out: Path) -> None:
    """Only board.csv, which is cheap enough to write after every job of a sweep."""
    with _turn(out):
        _files_of(out).write("board.csv", tables.board_csv(read_results(out).summaries))


def _written(results: Results, files: OwnFiles, images: bool) -> Results:
    for name, table in TABLES.items():
        files.write(name, table(results.summaries))
    return replace(results, page=files.write("index.html", board_page(results.summaries, images)))


def _files_of(out: Path) -> OwnFiles:
    return OwnFiles(out, earlier_mark=out / ".board.lock")


def _turn(out: Path) -> FileLock:
    """Without it, a job that read the runs earlier could write later."""
    _require_runs(out)
    return FileLock(out / ".histobench-lock")


def _require_runs(out: Path) -> None:
    if not any(out.glob("*/record.json")):
        raise UserError(f"There are no runs in {out}. Make one with `histobench run`, or name the folder with them.")
