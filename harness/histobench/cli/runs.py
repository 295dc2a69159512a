"""`histobench runs`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from histobench.board.publish import FILES, write_results
from histobench.entries import Entry, find_entry, make_entries, tidying
from histobench.errors import UserError, raise_problems
from histobench.store import own_files, read_runs, runs_in


def main(action: str, out: Path, entry: str = "", name: str = "", yes: bool = False) -> int:
    for run in runs_in(out) if action != "list" else []:
        run.migrate()
    records, problems = read_runs(out)
    entries = make_entries(records)
    if action == "list":
        _print([each for each in entries if each.is_shown])
        raise_problems(problems)
        return 0
    if action == "rename":
        _rename(entries, find_entry(entries, entry, out), records, name.strip())
    else:
        _delete(find_entry(entries, entry, out) if action == "drop" else tidying.obsolete(entries), records, yes)
    if runs_in(out):
        write_results(out)
    else:
        for table in FILES:
            own_files(out).remove(table)
    return 0


def _rename(entries: Sequence[Entry], own: Sequence[Entry], records: tidying.Records, name: str) -> None:
    if not 0 < len(name) <= 200:
        raise UserError("A name has from 1 to 200 characters.")
    if any(each.name == name and each.is_current and each not in own for each in entries):
        raise UserError(f"Another entry is already named '{name}'.")
    tidying.rename(own, records, name)
    print(f"The entry is now named '{name}'.")


def _delete(entries: Sequence[Entry], records: tidying.Records, yes: bool) -> None:
    if not (doomed := tidying.files_of(entries, records)):
        print("There is nothing to delete.")
        return
    _print([each for each in entries if each.is_shown] or entries)
    size = decimal(tidying.size_of(path for paths in doomed.values() for path in paths))
    print(f"\nDeleting these frees {size}. A model stays if another entry still uses it.")
    if not (yes or (sys.stdin.isatty() and input("Delete them? [y/N] ").strip().lower() in ("y", "yes"))):
        raise UserError("Nothing was deleted. Add --yes to delete them.")
    for run, paths in doomed.items():
        tidying.delete(run, records[run], paths)
    print(f"Freed {size}.")


def _print(entries: Sequence[Entry]) -> None:
    table = Table("Name", "Scored on", "Seeds", "Score", "Status", "Date", "Size", "Run", box=None, pad_edge=False)
    for entry in sorted(entries, key=lambda each: (each.scored.data.name, each.name, each.started)):
        scored, runs = entry.scored, [seed.run for seed in entry.seeds]
        is_whole = not entry.is_complete or not any(seed.run.damage(seed.model) for seed in entry.seeds)
        table.add_row(
            entry.name,
            f"{scored.data.name}, {'folds' if scored.out_of_fold else scored.split}",
            ",".join(str(seed.model.seed) for seed in entry.seeds),
            f"{entry.score:.3f}" if entry.is_complete else "",
            (scored.status if entry.is_current else "replaced") + ", no model" * (not is_whole),
            f"{entry.started:%Y-%m-%d}",
            decimal(tidying.size_of(run.folder for run in runs)),
            runs[0].folder.name,
        )
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)
