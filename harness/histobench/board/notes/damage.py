"""What a folder holds that its tables lack. Every table names it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from histobench.entries import Entry
from histobench.store import Store, nested_folders


class Damage(NamedTuple):
    """A damaged run: its folder's name, its entry's name if that is known, and what is wrong."""

    run: str
    name: str
    reason: str

    @property
    def note(self) -> str:
        of = f" of {self.name}" if self.name else ""
        return f"The run {self.run}{of} is damaged, so its scores are left out. {self.reason}"


def damage_in(store: Store, entries: Sequence[Entry]) -> list[Damage]:
    """A run that was replaced is no loss."""
    found = {run: Damage(run.folder.name, "", reason) for run, reason in store.unlisted.items()}
    for entry in sorted(entries, key=lambda entry: entry.scored.split != "test"):
        if entry.scored.status == "damaged" and not entry.successor:
            found.setdefault(entry.run, Damage(entry.run.folder.name, entry.name, entry.scored.reason))
    return sorted(found.values())


def passed_over(out: Path) -> list[str]:
    return [
        f"The folder '{folder}' holds runs that are not on this board. To rank them here, copy its contents beside it."
        for folder in nested_folders(out)
    ]
