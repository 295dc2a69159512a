"""Naming and deleting what is stored."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from histobench.entries.grouping import Entry
from histobench.errors import UserError
from histobench.store import Record, Run

Doomed = dict[Run, set[str]]
"""The ids of the evaluations to delete in each run. A run that is left with none goes too, with its model."""

PARTS = ("evaluations", "statistics", "pictures", "checkpoints", "inputs", "model", "log.txt", "record.json")


def rename(entries: Iterable[Entry], name: str) -> None:
    for run, ids in evaluations_of(entries).items():
        with run.locked():
            run.write(*(each.model_copy(update={"name": name}) for each in run.read().evaluations if each.id in ids))


def evaluations_of(entries: Iterable[Entry]) -> Doomed:
    found: Doomed = defaultdict(set)
    for seed in (seed for entry in entries for seed in entry.seeds):
        found[seed.run] |= {each.id for each in seed.evaluations}
    return found


def obsolete(entries: Sequence[Entry], records: Mapping[Run, Record]) -> Doomed:
    """What was replaced, and what failed before it had a model. A run that can resume is kept."""
    failed = [each for each in entries if each.scored.status == "failed" and not each.model.fit]
    failed = [each for each in failed if not (each.seeds[0].run.checkpoints.exists() or each.model.pooled)]
    empty: Doomed = {run: set() for run, record in records.items() if not record.evaluations}
    return empty | evaluations_of([*failed, *(entry for entry in entries if not entry.is_current)])


def files_of(run: Run, ids: set[str]) -> list[Path]:
    """Those of the evaluations, or of the whole run. A file of the user's in its folder is not among them."""
    if {each.id for each in run.read().evaluations} - ids:
        return [path for each in sorted(ids) for part in PARTS[:3] for path in run.folder.glob(f"{part}/{each}[.-]*")]
    folds = [Run(path.parent) for path in run.folds.glob("*/record.json")]
    return [path for each in (*folds, run) for part in PARTS if (path := each.folder / part).exists()]


def size_of(paths: Iterable[Path]) -> int:
    files = (file for path in paths if not path.is_symlink() for file in (path, *path.rglob("*")))
    return sum(file.lstat().st_size for file in files if file.is_file())


def delete(run: Run, ids: set[str]) -> None:
    if run.folder.is_symlink():
        raise UserError(f"{run.folder} is a link to a run elsewhere. Remove the link, or drop the entry there.")
    with run.locked():
        for path in files_of(run, ids):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for folder in [] if run.record.exists() else [*run.folds.glob("*"), run.folds, run.folder]:
        with contextlib.suppress(OSError):
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()
