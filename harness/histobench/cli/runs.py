"""`histobench runs`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from histobench.board.notes.damage import damage_in, passed_over
from histobench.board.publish import remove_results, write_results
from histobench.entries import Entry, find_entry, make_entries, tidying
from histobench.errors import UserError, raise_problems
from histobench.store import Store, has_runs, migrate, read_store


def main(action: str, out: Path, entry: str = "", name: str = "", yes: bool = False) -> int:
    if action != "list":
        migrate(out)
    store = read_store(out)
    entries = make_entries(store)
    if action == "list":
        _print([each for each in entries if each.is_shown])
        for note in passed_over(out):
            print(note)
        raise_problems([each.note for each in damage_in(store, entries)])
        return 0
    if action == "rename":
        _rename(find_entry(entries, entry, out), entries, out, name.strip())
    elif action == "drop":
        _drop(store, entries, entry, yes)
    else:
        obsolete = tidying.obsolete(entries)
        _delete(obsolete, tidying.deletions(obsolete, entries), yes)
    if has_runs(out):
        write_results(out)
    else:
        remove_results(out)
    return 0


def _rename(own: Sequence[Entry], entries: Sequence[Entry], out: Path, name: str) -> None:
    if not 0 < len(name) <= 200:
        raise UserError("A name has from 1 to 200 characters.")
    if any(name in (each.name, each.given_name) and not each.successor and each not in own for each in entries):
        raise UserError(f"Another entry is already named '{name}'.")
    tidying.rename(own, entries, out, name)
    print(f"The entry is now named '{name}'.")


def _drop(store: Store, entries: Sequence[Entry], text: str, yes: bool) -> None:
    if run := tidying.run_named(store, text):
        _delete([], [tidying.whole_run(run, store.records[run])], yes)
    else:
        own = find_entry(entries, text, store.out)
        _delete(own, tidying.deletions(own, entries), yes)
    if has_runs(store.out):
        replaced = {seed.run for entry in entries if entry.successor for seed in entry.seeds}
        replaced -= {seed.run for entry in entries if entry.is_current for seed in entry.seeds}
        for entry in make_entries(read_store(store.out)):
            if entry.is_shown and entry.is_current and entry.seeds[0].run in replaced:
                print(f"An earlier model of '{entry.name}' is on the board again, as {entry.seeds[0].run.folder.name}.")


def _delete(entries: Sequence[Entry], deletions: Sequence[tidying.Deletion], yes: bool) -> None:
    if not deletions:
        print("There is nothing to delete.")
        return
    if entries:
        _print(entries)
        print()
    for each in deletions:
        what = "its model and all its scores" if each.is_whole else "the scores above, but not its model"
        print(f"{each.run.folder.name}: {what}")
    size = decimal(tidying.size_of((path for each in deletions for path in each.paths), with_links=False))
    print(f"\nDeleting these frees {size}.")
    if not (yes or (sys.stdin.isatty() and input("Delete them? [y/N] ").strip().lower() in ("y", "yes"))):
        raise UserError("Nothing was deleted. Add --yes to delete them.")
    for each in deletions:
        with each.run.locked():  # so that a run that is in use stops the command before anything is gone
            pass
    for each in deletions:
        tidying.delete(each)
        if each.is_whole and each.run.folder.exists():
            print(f"{each.run.folder} stays, because it holds files that you made or edited.")
    print(f"Freed {size}.")


def _print(entries: Sequence[Entry]) -> None:
    table = Table("Name", "Scored on", "Seeds", "Score", "Status", "Date", "Size", "Run", box=None, pad_edge=False)
    for entry in sorted(entries, key=lambda each: (each.scored.data.name, each.name, each.started)):
        scored = entry.scored
        runs = [seed.run for seed in entry.seeds]
        lacks_model = entry.is_complete and not all(seed.holder.record.is_whole for seed in entry.seeds)
        table.add_row(
            entry.name,
            f"{scored.data.name}, {'folds' if scored.out_of_fold else scored.split}",
            ",".join(str(seed.model.seed) for seed in entry.seeds),
            f"{entry.usual_score:.3f}" if entry.is_complete and entry.usual_score >= 0 else "",
            f"{entry.status}, no model" if lacks_model else entry.status,
            f"{entry.started:%Y-%m-%d}",
            decimal(tidying.size_of(run.folder for run in runs)),
            runs[0].folder.name,
        )
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)
