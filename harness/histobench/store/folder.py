"""A folder of runs: reading all of it, finding a recipe's runs, and migrating it."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from histobench.errors import UserError
from histobench.memory import collector_paused
from histobench.progress import track
from histobench.store import identity
from histobench.store.history import History
from histobench.store.runs import FINGERPRINT, RUN_NAME, Run, runs_in
from histobench.store.schema import Model, Record, Version

NO_RECORD = "record.json is missing. Restore it, or delete the run's folder."
NO_EVALUATIONS = "It has a model, but no scores. Repeat the command that made it."


@dataclass(frozen=True)
class Store:
    """All that a folder holds. `unreadable` says what is wrong with each run that is not among the `records`."""

    out: Path
    records: dict[Run, Record]
    versions: list[Version]
    unreadable: dict[Run, str]

    @cached_property
    def standings(self) -> dict[identity.ScoredModel, identity.Standing]:
        return identity.standings(self.records, self.versions)

    @property
    def unlisted(self) -> dict[Run, str]:
        """The runs that no entry has, each with the reason."""
        unscored = (run for run, record in self.records.items() if not (record.evaluations or record.requests))
        return self.unreadable | dict.fromkeys(unscored, NO_EVALUATIONS)


@collector_paused()
def read_store(out: Path) -> Store:
    records = {}
    unreadable = dict.fromkeys(_without_record(out), NO_RECORD)
    for run in track(runs_in(out), "reading runs"):
        try:
            records[run] = run.read()
        except (UserError, OSError) as error:
            unreadable[run] = str(error).replace(f"{run.folder}{os.sep}", "")
    if not (records or unreadable):
        within = "".join(f" There are some in {out / folder}." for folder in nested_folders(out))
        raise UserError(f"There are no runs in {out}. Make one with `histobench run`, or name their folder.{within}")
    return Store(out, records, History(out).versions(), unreadable)


def has_runs(out: Path) -> bool:
    return bool(runs_in(out) or _without_record(out))


def nested_folders(out: Path) -> list[str]:
    """The folders within `out` that hold runs, as paths from it. Studies have their own, and an export only copies."""
    tops = _folders_in(out)
    names = {path.name for path in tops}
    found = []
    for top in tops:
        if top.name == "studies" or RUN_NAME.fullmatch(top.name) or Run(top).record.exists():
            continue
        for parent, folders, files in os.walk(top):
            is_run = "record.json" in files
            if is_run and Path(parent).name not in names:
                found.append(Path(parent).parent.relative_to(out).as_posix())
            folders[:] = [] if is_run else [name for name in folders if not name.startswith(".")]
    return sorted(set(found))


def new_run(out: Path, model: Model) -> Run:
    """It does not exist yet."""
    recipe = identity.recipe_id(model.family, model.seed)[:8]
    return Run(out / f"{_stem(model)}{model.seed}-{recipe}{uuid4().hex[:8]}")


def family_in(out: Path, model: Model) -> dict[Run, Record]:
    """The runs of the model's family, with any seed. Their names find them, so that no other run is read."""
    found = {}
    for folder in sorted(out.glob(f"{_stem(model)}*")):
        named = RUN_NAME.fullmatch(folder.name)
        is_alike = named and named["recipe"].endswith(identity.recipe_id(model.family, int(named["seed"]))[:8])
        if is_alike and (run := Run(folder)).record.exists():
            with contextlib.suppress(UserError):  # the board names it, and it must not stop a job
                found[run] = run.read()
    return {run: record for run, record in found.items() if record.model.family == model.family}


def migrate(out: Path) -> None:
    """Bring the runs to today's format, with those of the studies. One that is busy or damaged stays as it is."""
    studies = [run for folder in sorted(out.glob("studies/*/runs")) for run in runs_in(folder)]
    earlier: list[Run] = []
    versions: list[Version] = []
    for run in track([*runs_in(out), *studies], "updating runs"):
        with contextlib.suppress(UserError):
            if run.is_earlier:
                versions += _versions(run.read())
                earlier.append(run)
    if earlier:
        History(out).add_versions(versions)
    for run in track(earlier, "updating runs"):
        with contextlib.suppress(UserError), run.locked():
            run.migrate()


def _versions(record: Record) -> Iterator[Version]:
    complete = {each.id: each for each in record.evaluations if each.status == "complete"}
    is_tuning = all(each.split == "val" for each in record.evaluations)
    for request in record.requests:
        if scored := complete.get(request.evaluation.id):
            yield identity.version_of(record.model, scored, request, is_tuning)


def _stem(model: Model) -> str:
    return re.sub(r"[^\w-]", "_", f"{model.recipe.method.name}-{model.recipe.augment.name}-seed")


def _without_record(out: Path) -> list[Run]:
    def is_ours(folder: Path) -> bool:
        if RUN_NAME.fullmatch(folder.name):
            return any((folder / part).exists() for part in ("evaluations", "requests", f"model/{FINGERPRINT}"))
        return (folder / "evaluations").is_dir() and (folder / "statistics").is_dir()

    return [Run(folder) for folder in _folders_in(out) if not Run(folder).record.exists() and is_ours(folder)]


def _folders_in(out: Path) -> list[Path]:
    return sorted(path for path in out.glob("[!.]*") if path.is_dir())
