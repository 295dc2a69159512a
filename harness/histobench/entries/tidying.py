"""Naming and deleting what is stored."""

import contextlib
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from histobench.entries.grouping import Entry
from histobench.entries.names import folders_named
from histobench.errors import UserError
from histobench.files import content_digest
from histobench.store import FINGERPRINT, History, Record, Run, Store, runs_in
from histobench.store.identity import AnsweredRequest, grouped


@dataclass(frozen=True)
class Deletion:
    """What is to go of one run. `record` is what the run held when the paths were chosen."""

    run: Run
    record: Record
    paths: list[Path]

    @property
    def is_whole(self) -> bool:
        return self.run.record in self.paths


def rename(own: Sequence[Entry], entries: Sequence[Entry], out: Path, name: str) -> None:
    """What they have replaced is renamed with them, and so stays replaced."""

    def is_renamed(entry: Entry) -> bool:
        return entry in own or bool(entry.successor and is_renamed(entry.successor))

    changes = {"name": name, "renamed": History(out).now()}
    for answers in grouped(_answers(filter(is_renamed, entries)), lambda answer: answer.run):
        with answers[0].run.locked():
            answers[0].run.write(*(answer.request.model_copy(update=changes) for answer in answers))


def obsolete(entries: Iterable[Entry]) -> list[Entry]:
    """What was replaced, and what failed with neither a model nor a checkpoint."""

    def has_nothing(entry: Entry) -> bool:
        return not (entry.model.fit or entry.model.pooled or entry.run.checkpoints.exists() or entry.run.model.exists())

    return [each for each in entries if each.successor or (each.scored.status == "failed" and has_nothing(each))]


def deletions(doomed: Collection[Entry], entries: Sequence[Entry]) -> list[Deletion]:
    """The entries' evaluations, and each model that no other entry has. Other runs are never touched."""
    staying = {each[0].run: each for each in grouped(_answers(set(entries) - set(doomed)), lambda answer: answer.run)}
    found = []
    for answers in grouped(_answers(doomed), lambda answer: answer.run):
        run, record = answers[0].run, answers[0].record
        if run not in staying:
            found.append(whole_run(run, record))
            continue
        unasked = _request_keys(answers) - _request_keys(staying[run])
        paths = [run.path_of(each) for each in record.requests if (each.evaluation.id, each.asked) in unasked]
        for evaluation in sorted({each.evaluation.id for each in answers} - {e.evaluation.id for e in staying[run]}):
            paths += _evaluation_files(run, evaluation)
        if paths:
            found.append(Deletion(run, record, paths))
    return found


def whole_run(run: Run, record: Record) -> Deletion:
    """No file of the user's is among its paths, and none that was edited."""
    return Deletion(run, record, [path for path in _run_files(run, record) if path.exists()])


def run_named(store: Store, text: str) -> Run | None:
    folders = folders_named(text, store.out)
    run = next((run for run in [*store.records, *store.unreadable] if run.folder.resolve() in folders), None)
    if run and run in store.unreadable:
        raise UserError(f"It is unknown what {run.folder} holds, so it is left to you. {store.unreadable[run]}")
    return run


def size_of(paths: Iterable[Path], with_links: bool = True) -> int:
    """Without `with_links`, a file is left out if another folder has a hard link to it."""
    files = (file for path in paths if not path.is_symlink() for file in (path, *path.rglob("*")))
    stats = (file.lstat() for file in files if file.is_file())
    return sum(stat.st_size for stat in stats if with_links or stat.st_nlink == 1)


def delete(deletion: Deletion) -> None:
    run = deletion.run
    if run.folder.is_symlink():
        raise UserError(f"{run.folder} is a link to a run elsewhere. Remove the link, or drop the entry there.")
    with run.locked():
        if run.read() != deletion.record:
            raise UserError(f"{run.folder} has changed meanwhile. Repeat the command.")
        for path in deletion.paths:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
    if deletion.is_whole:
        for folder in sorted([run.folder, *run.folder.rglob("*")], reverse=True):
            with contextlib.suppress(OSError):  # it is not empty, or is a file
                folder.rmdir()


def _answers(entries: Iterable[Entry]) -> list[AnsweredRequest]:
    return [answer for entry in entries for seed in entry.seeds for answer in seed.answers]


def _request_keys(answers: Iterable[AnsweredRequest]) -> set[object]:
    return {(each.evaluation.id, each.request.asked) for each in answers}


def _evaluation_files(run: Run, evaluation: str) -> list[Path]:
    parts = "evaluations", "statistics", "pictures"
    return [path for part in parts for path in run.folder.glob(f"{part}/{evaluation}[.-]*")]


def _run_files(run: Run, record: Record) -> Iterator[Path]:
    for fold in runs_in(run.folds):
        yield from _run_files(fold, fold.read())
    for evaluation in {each.id for each in record.evaluations} | {each.evaluation.id for each in record.requests}:
        yield from _evaluation_files(run, evaluation)
    yield from map(run.path_of, record.requests)
    yield from map(run.path_of, record.checks)
    if not record.model.fit:
        yield from (run.model, run.inputs)
    elif not record.model.pooled:
        for name, checksum in record.model.fit.checksums.items():
            path = run.folder / name
            is_inside = path.is_file() and path.resolve().is_relative_to(run.folder.resolve())
            if is_inside and content_digest(path) == checksum:
                yield path
    yield from (run.model / FINGERPRINT, run.checkpoints, run.folds / ".locks", run.folder / ".lock")
    yield from (run.log, run.fit, run.record)
