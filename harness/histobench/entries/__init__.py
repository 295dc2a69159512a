"""Scored models grouped into entries, and what each is called."""

from histobench.entries.grouping import Entry, by_table, entries_of
from histobench.entries.names import find_entry, give_names, matching, share_names
from histobench.store import Store


def make_entries(store: Store) -> list[Entry]:
    """All of them, also those that no table shows."""
    entries = entries_of(store.standings)
    for table in by_table(entries):
        # The Val column of a test table says all that a val table would, unless some seed has not been tested.
        untested = {entry for entry in table if not (entry.successor or entry.is_tested)}
        for entry in table:
            entry.is_shown = entry in untested or bool(untested and entry.is_complete)
    give_names(entries)
    share_names(entries)
    return entries
