"""From an entry's name to its trained models, for `from_run`, ensembles and `predict`."""

from collections.abc import Sequence
from pathlib import Path

from histobench.entries import Entry
from histobench.store import ScoredModel, has_runs, identity


def folder_and_name(text: str, out: Path) -> tuple[Path, str]:
    """An entry is looked for in the folder of runs that stands before its name, or else in `out`."""
    typed = Path(text).expanduser()
    if typed.name != text and has_runs(typed.parent):
        return typed.parent, typed.name
    return out, text


def models_of(entries: Sequence[Entry]) -> list[ScoredModel]:
    """Those that are whole, and have not been trained again."""
    return identity.models_in_use({seed: own for entry in entries for seed, own in entry.standing_of.items()})
