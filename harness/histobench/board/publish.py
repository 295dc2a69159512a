"""Read the runs under a folder, and write its board."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from histobench.board import tables
from histobench.board.entries import make_boards
from histobench.board.page import board_page
from histobench.board.privacy import anonymise
from histobench.board.summary import Summary
from histobench.errors import UserError
from histobench.files import write_text
from histobench.records import Record, Run, read_runs

TABLES = {
    "board.csv": tables.board_csv,
    "board.md": tables.board_markdown,
    "board.tex": tables.board_latex,
    "pairs.csv": tables.pairs_csv,
    "patients.csv": tables.patients_csv,
}


@dataclass(frozen=True)
class Results:
    """All that is under one `out`. `problems` says what is wrong with any run that was left out."""

    records: dict[Run, Record]
    summaries: Sequence[Summary]
    problems: list[str]


def read_results(out: Path, anonymous: bool = False) -> Results:
    _require_runs(out)
    records, problems = read_runs(out)
    if anonymous:
        records = {run: anonymise(record) for run, record in records.items()}
    return Results(records, [Summary(board) for board in make_boards(records)], problems)


def write_results(out: Path, anonymous: bool = False) -> Results:
    """Write the page and every table. With `anonymous`, they hold no pixels, patients' names or paths."""
    with _turn(out):
        results = read_results(out, anonymous)
        _write(results.summaries, out, images=not anonymous)
    return results


def export_results(out: Path, folder: Path) -> Results:
    """Write the anonymous board into another folder, with its plot and the records that it can be rebuilt from."""
    if any(folder.glob("*/record.json")):
        raise UserError(f"{folder} already holds runs. Export into a folder without any.")
    results = read_results(out, anonymous=True)
    for run, record in results.records.items():
        Run(folder / run.folder.name).write(record)
    _write(results.summaries, folder, images=False)
    if ranked := [summary for summary in results.summaries if summary.board.ranked]:
        from histobench.board.figure import save_plots  # matplotlib is slow to import

        save_plots(ranked, folder)
    return results


def write_csv(out: Path) -> None:
    """Only board.csv, which is cheap enough to write after every job of a sweep."""
    with _turn(out):
        write_text(out / "board.csv", tables.board_csv(read_results(out).summaries))


def _write(summaries: Sequence[Summary], folder: Path, images: bool) -> None:
    for name, table in TABLES.items():
        write_text(folder / name, table(summaries))
    write_text(folder / "index.html", board_page(summaries, images))


def _turn(out: Path) -> FileLock:
    """Without it, a job that read the runs earlier could write later."""
    _require_runs(out)
    return FileLock(out / ".board.lock")


def _require_runs(out: Path) -> None:
    if not any(out.glob("*/record.json")):
        raise UserError(f"There are no runs in {out}. Make one with `histobench run`, or name the folder with them.")
