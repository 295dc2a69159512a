"""The board in a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from histobench.board.entries import Board
from histobench.board.rows import Row
from histobench.board.statistics import MIN_PATIENTS


def print_board(board: Board, rows: Sequence[Row]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    record = board.entries[0].record
    patients = max(len({case.patient for case in entry.seeds[0].scored.cases}) for entry in board.entries)
    who = f" of {patients} patients" if patients else ""
    console.print(f"\n{record.dataset}: {record.target} Dice, pooled over the {board.split} cases{who}", style="bold")
    numbers = [Column(title, justify="right", no_wrap=True) for title in ("Val", "Fit s", "s/mm²", "MB")]
    method, score = Column("Method", overflow="fold"), Column("Test [95%]", no_wrap=True)
    table = Table(
        "#", method, "Augment", score, *numbers, "Device", box=box.SIMPLE_HEAD, collapse_padding=True, padding=0
    )
    for row in rows:
        costs = _number(row["fit_s"], 0), _number(row["s_per_mm2"], 2), _number(row["peak_mb"], 0)
        cells = _method(row), row["augment"], _score(row), _number(row["val_score"], 3), *costs, _device(row)
        table.add_row(_number(row["rank"], 0), *cells)
    console.print(table)
    for note in _notes(board, rows, patients):
        console.print(note, soft_wrap=True)


def _notes(board: Board, rows: Sequence[Row], patients: int) -> list[str]:
    notes = [f"{row['method']}: {row['reason']} See {row['log']}" for row in rows if row["reason"]]
    if board.split == "val":
        notes.append("These were run with evaluate=val, so they are not ranked.")
    elif 0 < patients < MIN_PATIENTS:
        notes.append(f"An interval needs {MIN_PATIENTS} test patients or more.")
    if any(row["shared"] for row in rows):
        notes.append("* Timed while another job shared the device, so slower than it would be alone.")
    if len(machines := {row["hardware"] for row in rows if row["hardware"]}) > 1:
        notes.append(f"Times are from unlike hardware, and cannot be compared: {'; '.join(sorted(machines))}.")
    return notes


def _method(row: Row) -> str:
    weights = {True: "pretrained", False: "from scratch", None: ""}[row["pretrained"]]
    variant = " ".join(word for word in row["variant"].split(" ") if not word.startswith("pretrained="))
    source = f"trained_on={row['trained_on']}"
    elsewhere = source if row["trained_on"] != row["dataset"] and source not in variant else ""
    details = [weights, variant, elsewhere, f"{row['seeds']} seeds" if row["seeds"] > 1 else ""]
    return row["method"] + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def _device(row: Row) -> str:
    return (row["device"] or "") + ("*" if row["shared"] else "")


def _score(row: Row) -> str:
    if row["status"] != "complete":
        return row["status"]
    bounds = "" if row["score_low"] is None else f" [{row['score_low']:.2f}, {row['score_high']:.2f}]"
    return _number(row["score"], 3) + bounds


def _number(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"
