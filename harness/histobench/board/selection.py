"""What a user asks of the board beyond its defaults."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from histobench.board.boards import Board
from histobench.entries import Entry, find_entry, matching
from histobench.errors import UserError
from histobench.files import digest
from histobench.store import identity

Keys = set[tuple[str, str, str]]
"""Entries, by their given names and the ids of a model and an evaluation. Anonymising the records keeps those."""


@dataclass(frozen=True)
class View:
    """`baseline` and `rows` name entries, `by` a column of the manifest, and the last two columns of board.csv."""

    baseline: str | None = None
    by: str | None = None
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    score: Sequence[str] = ()


@dataclass(frozen=True)
class Selection:
    """A view's entries, found."""

    baseline: Keys = field(default_factory=set)
    rows: Keys = field(default_factory=set)
    columns: Sequence[str] = ()


def key_of(entry: Entry) -> tuple[str, str, str]:
    return entry.given_name, identity.model_id(entry.model), entry.scored.id


def select(view: View, boards: Sequence[Board], out: Path) -> Selection:
    baseline = named(boards, view.baseline, out) if view.baseline else []
    if view.baseline and not any(entry in board.ranked for entry in baseline for board in boards):
        raise UserError(f"'{view.baseline}' is not ranked, so it cannot be the baseline.")
    readers = {name for board in boards for name in board.readers}
    rows = [entry for text in view.rows if text not in readers for entry in named(boards, text, out)]
    return Selection(set(map(key_of, baseline)), set(map(key_of, rows)), view.columns)


def named(boards: Sequence[Board], text: str, out: Path) -> list[Entry]:
    """Two data sets, or two ways to split one, can each have their `unet`. Among the same models it must be clear."""
    entries = [entry for board in boards for entry in board.current]
    origins = identity.grouped(entries, lambda one: (one.trained_on, one.model.pooled and digest(one.model.data.split)))
    found = [each for own in origins if matching(own, text, out) for each in find_entry(own, text, out)]
    return found or find_entry(entries, text, out)
