"""Evaluations grouped into entries: which are seeds of one another, which replace others, and what each is called."""

from collections.abc import Mapping
from pathlib import Path

from histobench.entries.grouping import Entry, Seed, by_table, grouped
from histobench.entries.names import find_entry, give_names, matching, share_names
from histobench.entries.replacing import mark_replaced
from histobench.errors import raise_problems
from histobench.store import Record, Run, read_runs


def entries_in(out: Path) -> list[Entry]:
    records, problems = read_runs(out)
    raise_problems(problems)
    return make_entries(records)


def make_entries(records: Mapping[Run, Record]) -> list[Entry]:
    """All of them, also those that no table shows."""
    entries = grouped(records)
    mark_replaced(entries)
    for table in by_table(entries):
        # The Val column of a test table says all that a val table would, unless some seed has not been tested.
        is_needed = any(entry.is_current and not entry.is_tested for entry in table)
        for entry in table:
            entry.is_shown = (is_needed and entry.is_complete) or (entry.is_current and not entry.is_tested)
        give_names(table)
    share_names(entries)
    return entries
