"""Tables in a terminal."""

import re

from rich import box
from rich.console import Console
from rich.table import Table as Printed

from histobench.board.tables.table import Table

ROOMY = 140


def _console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 250
    return console


def is_roomy() -> bool:
    return _console().width >= ROOMY


def print_table(table: Table) -> None:
    console = _console()
    printed = Printed(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, int(is_roomy()), 0, 0))
    for title, numeric in zip(table.header, table.numeric, strict=True):
        printed.add_column(re.sub(r" (?=[\[(])", "\n", title), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        printed.add_row(*row)
    console.print(f"\n{table.title}\n", style="bold", soft_wrap=True)
    console.print(printed)
    console.print("\n" + "\n".join(table.all_notes), soft_wrap=True)
