"""Read the runs under a folder, and write its board."""

from pathlib import Path

from filelock import FileLock

from histobench.board.entries import Board, make_boards
from histobench.board.rows import Row, make_rows
from histobench.board.tables import as_csv
from histobench.errors import UserError
from histobench.files import write_text
from histobench.records import read_runs


def read_boards(out: Path) -> tuple[list[tuple[Board, list[Row]]], list[str]]:
    """Each board with its rows, and what is wrong with any run that was left out."""
    records, problems = read_runs(out)
    if not records and not problems:
        raise UserError(f"There are no runs in {out}. Make one with `histobench run`, or name the folder with them.")
    return [(board, make_rows(board)) for board in make_boards(records)], problems


def write_boards(out: Path) -> None:
    with FileLock(out / ".board.lock"):  # else a job that read the runs earlier could write later
        write_text(out / "board.csv", as_csv([row for _, rows in read_boards(out)[0] for row in rows]))
