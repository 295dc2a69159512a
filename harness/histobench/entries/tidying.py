"""Naming and deleting what is stored."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from histobench.entries.grouping import Entry
from histobench.errors import UserError
from histobench.store import Record, Run, runs_in

PARTS = ("evaluations", "statistics", "pictures", "checkpoints", "inputs", "model", "log.txt", "record.json")

Records = Mapping[Run, Record]


def rename(entries: Iterable[Entry], records: Records, name: str) -> None:
    for run, ids in _evaluations_of(entries, records).items():
        if ids:
            with run.locked():
                run.write(*(e.model_copy(update={"name": name}) for e in run.read().evaluations if e.id in ids))


def obsolete(entries: Iterable[Entry]) -> list[Entry]:
    """What was replaced, and what failed with neither a model nor a checkpoint."""

    def has_nothing(entry: Entry) -> bool:
        return not (entry.model.fit or entry.model.pooled or entry.seeds[0].run.checkpoints.exists())

    return [each for each in entries if not each.is_current or (each.scored.status == "failed" and has_nothing(each))]


def files_of(entries: Iterable[Entry], records: Records) -> dict[Run, list[Path]]:
    """Those of the evaluations, and of each model that nothing else needs. No file of the user's is among them."""
    doomed, files = _evaluations_of(entries, records), {}
    staying = [run for run, record in records.items() if {each.id for each in record.evaluations} - doomed[run]]
    needed = {run.holder(records[run].model).folder.resolve() for run in staying}
    for run, ids in doomed.items():
        runs = [*runs_in(run.folds), run]
        if needed.isdisjoint(each.folder.resolve() for each in runs) and run not in staying:
            files[run] = [path for each in runs for part in PARTS if (path := each.folder / part).exists()]
        elif ids:
            files[run] = [path for each in ids for part in PARTS[:3] for path in run.folder.glob(f"{part}/{each}[.-]*")]
    return files


def size_of(paths: Iterable[Path]) -> int:
    files = (file for path in paths if not path.is_symlink() for file in (path, *path.rglob("*")))
    return sum(file.lstat().st_size for file in files if file.is_file())


def delete(run: Run, record: Record, paths: Iterable[Path]) -> None:
    """`record` is what the run held when the paths were chosen."""
    if run.folder.is_symlink():
        raise UserError(f"{run.folder} is a link to a run elsewhere. Remove the link, or drop the entry there.")
    with run.locked():
        if run.read() != record:
            raise UserError(f"{run.folder} has changed meanwhile. Repeat the command.")
        for path in paths:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for folder in [] if run.record.exists() else [*run.folds.glob("*"), run.folds, run.folder]:
        with contextlib.suppress(OSError):
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()


def _evaluations_of(entries: Iterable[Entry], records: Records) -> dict[Run, set[str]]:
    """Their ids in each run, copies of runs included."""
    ids = {(seed.model.id, each.id) for entry in entries for seed in entry.seeds for each in seed.evaluations}
    return {
        run: {each.id for each in record.evaluations if (record.model.id, each.id) in ids}
        for run, record in records.items()
    }
