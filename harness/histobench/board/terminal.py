"""The board in a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from histobench.board.summary import Summary

ROOMY = 120


def print_board(summary: Summary) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    columns = [column for column in summary.columns if console.width >= ROOMY or not column.detail]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, int(console.width >= ROOMY), 0, 0))
    for column in columns:
        table.add_column(column.title, justify="right" if column.numeric else "left", overflow="fold")
    for row in summary.rows:
        table.add_row(*(column.text(row) for column in columns))
    console.print(f"\n{summary.title}\n", style="bold", soft_wrap=True)
    console.print(table)
    failures = [f"{row['name']}: {row['reason']} See {row['log']}" for row in summary.rows if not row["device"]]
    console.print("\n" + "\n".join(summary.notes + failures), soft_wrap=True)
