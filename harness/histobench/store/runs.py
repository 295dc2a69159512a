"""A run's folder: one model, its evaluations, and the requests for them."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pydantic
from filelock import FileLock, Timeout

from histobench.errors import UserError
from histobench.files import atomic, clear_drafts, content_digest, digest, write_text
from histobench.store import format_1, format_2
from histobench.store.schema import FORMAT, Check, Evaluation, Fit, Model, Record, Request

Part = Model | Evaluation | Request | Check
FINGERPRINT = ".fingerprint.json"
UNFINISHED = "-unfinished"
"""Ends the name of an evaluation that is not complete, so that an earlier copy of a run overwrites no scores."""
MOMENT = "%Y%m%dT%H%M%S%f"
"""How a file's name gives the time, in UTC."""
RUN_NAME = re.compile(r"(?P<recipe>.+-seed(?P<seed>\d+)-[0-9a-f]{8})[0-9a-f]{8}")
"""The first eight digits find a recipe's runs. The last are random, so that merged folders overwrite nothing."""


class _Versioned(pydantic.BaseModel):
    format: int


@dataclass(frozen=True)
class Run:
    """Whoever changes it holds its lock."""

    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "record.json"

    @property
    def fit(self) -> Path:
        """A second copy of the record's `fit`, in case a record from before the training's end is copied over it."""
        return self.folder / "fit.json"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs"

    @property
    def members(self) -> Path:
        """Copies of the runs that the model combines, each with its `options`."""
        return self.inputs / "member-runs"

    @property
    def options(self) -> Path:
        return self.folder / "options.json"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def folds(self) -> Path:
        return self.folder / "folds"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def fold(self, model: Model, number: int) -> "Run":
        """The run of a pooled model's fold, counted from 1."""
        names = model.fit.folds if model.fit else []
        if number > len(names) or not (run := Run(self.folds / names[number - 1])).record.exists():
            raise UserError(f"{self.folder} has no fold {number}. Repeat the command that made it, with its split=…")
        return run

    def evaluation(self, identity: str, part: str = "evaluations") -> Path:
        return self.folder / part / f"{identity}.json"

    def picture(self, evaluation: Evaluation, index: int) -> list[Path]:
        """The files of a pictured case: its image, its truth and its prediction."""
        return [
            self.folder / "pictures" / f"{evaluation.id}-{index}-{part}"
            for part in ("image.jpg", "truth.png", "prediction.png")
        ]

    def path_of(self, part: Part) -> Path:
        match part:
            case Model():
                return self.record
            case Evaluation():
                return self.evaluation(part.id if part.status == "complete" else part.id + UNFINISHED)
            case Check():
                return self.folder / "checks" / f"{digest(part.libraries)}.json"
        renamed = f"-{part.renamed:{MOMENT}}" if part.renamed else ""
        return self.folder / "requests" / f"{part.asked:{MOMENT}}-{part.evaluation.id}{renamed}.json"

    def holder(self) -> "Run":
        """The run that has the model's files. Only one of format 2 that was never migrated can point elsewhere."""
        if self.model.is_dir() or not self.record.exists():
            return self
        return Run(format_2.holder(self.folder, parsed(self.record, json.loads)))

    def checksums(self) -> dict[str, str]:
        files = [*self.model.rglob("*"), *self.inputs.rglob("*")]
        return {str(file.relative_to(self.folder)): content_digest(file) for file in sorted(files) if file.is_file()}

    def has_weights(self, model: Model) -> bool:
        return (self.folds if model.pooled else self.holder().model).is_dir()

    def damage(self, model: Model, digest: Callable[[Path], str] = content_digest) -> str:
        """Why the model cannot be loaded, if it cannot."""
        if not model.fit:
            return "Its training has not finished."
        if not self.has_weights(model):
            return f"Its folder `{'folds' if model.pooled else 'model'}` is missing."
        folder = self.holder().folder
        for name, checksum in model.fit.checksums.items():
            if not (folder / name).is_file() or digest(folder / name) != checksum:
                return f"{name} is missing, damaged or edited."
        return ""

    def read(self) -> Record:
        """A run of an earlier format is converted in memory, so that a read-only folder serves as well."""
        record = self._converted() if self.is_earlier else Record(self._model(), self._evaluations())
        model = record.model
        has_weights = self.has_weights(model)
        requests = {self.path_of(each): each for each in record.requests + self._parts("requests", Request)}
        return replace(
            record,
            evaluations=sorted(record.evaluations, key=lambda each: (each.started, each.split == "test", each.id)),
            requests=[requests[path] for path in sorted(requests)],
            checks=self._parts("checks", Check),
            has_weights=has_weights,
            damage=self.damage(model) if model.fit and has_weights else "",
        )

    def has_statistics(self, evaluation: Evaluation) -> bool:
        return bool(evaluation.statistics) or self.evaluation(evaluation.id, "statistics").exists()

    def statistics(self, evaluation: Evaluation) -> dict[str, list[Any]]:
        path = self.evaluation(evaluation.id, "statistics")
        return evaluation.statistics or (parsed(path, json.loads) if path.exists() else {})

    def texts(self, *parts: Part) -> Iterator[tuple[Path, str]]:
        """The files that store the parts, in the order in which to write them."""
        for part in parts:
            if isinstance(part, Evaluation) and part.statistics:
                yield self.evaluation(part.id, "statistics"), json.dumps(part.statistics, separators=(",", ":"))
            yield self.path_of(part), part.model_dump_json()

    def write(self, *parts: Part) -> None:
        for path, text in self.texts(*parts):
            write_text(path, text)
        for part in parts:
            if isinstance(part, Evaluation) and part.status == "complete":
                self.evaluation(part.id + UNFINISHED).unlink(missing_ok=True)

    def bring_in(self, source: "Run", with_scores: bool = False) -> None:
        """Make this run a copy of the source's model. It stays whole when the source is moved or deleted."""
        record = source.read()
        with atomic(self.folder) as draft:
            copy = Run(draft)
            copy.write(record.model.model_copy(update={"brought_in": True}), *record.checks)
            copy.link(source.holder(), "model", "inputs")
            if with_scores:
                copy.link(source, "statistics", "pictures")
                copy.write(*record.evaluations)
            for fold in runs_in(source.folds):
                Run(copy.folds / fold.folder.name).bring_in(fold, with_scores)

    @contextmanager
    def locked(self, if_busy: Callable[[], None] | None = None) -> Iterator[None]:
        """Lock all runs of its recipe and seed. With `if_busy`, that is called and another job is waited for."""
        named = RUN_NAME.fullmatch(self.folder.name)
        lock = FileLock(self.folder.parent / ".locks" / (named["recipe"] if named else self.folder.name))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            if not if_busy:
                raise UserError(f"A job is working in {self.folder}. Repeat the command when it has ended.") from None
            if_busy()
            held = lock.acquire()
        with held:
            yield

    @property
    def is_earlier(self) -> bool:
        """Whether it has an earlier format."""
        if (found := parsed(self.record, _Versioned.model_validate_json).format) > FORMAT:
            raise UserError(f"{self.record} has format {found}, which needs a newer histobench.")
        return found < FORMAT

    def migrate(self) -> None:
        """The caller holds the lock. Until the last file is in, the run is read as the earlier one that it was."""
        if self.is_earlier:
            record = self.read()
            clear_drafts(self.folder)
            if self.holder() != self and record.is_whole:
                self.link(self.holder(), "inputs", "model")
            for path, text in self.texts(*record.requests, *record.evaluations, record.model):
                write_text(path.with_stem(path.stem.removesuffix(UNFINISHED)), text)  # in the earlier file's place

    def _model(self) -> Model:
        model = parsed(self.record, Model.model_validate_json)
        if not model.fit and self.fit.exists():
            model.fit = parsed(self.fit, Fit.model_validate_json)
        return model

    def _evaluations(self) -> list[Evaluation]:
        """One that cannot be read is as good as lost, and its request tells so."""
        found = []
        for path in self._files("evaluations"):
            with suppress(pydantic.ValidationError):
                found.append(Evaluation.model_validate_json(path.read_bytes()))
        found.sort(key=lambda each: (each.status == "complete", each.started))
        return list({each.id: each for each in found}.values())

    def _converted(self) -> Record:
        stored = parsed(self.record, json.loads)
        folds = {run.folder.name: run.read().model for run in runs_in(self.folds)}
        members = [run.read().model for run in runs_in(self.holder().members)]
        with naming_damage(self.record):
            if stored["format"] == 1:
                return format_2.converted(*format_1.converted(stored, self.checksums()), folds, members)
            evaluations = [parsed(path, json.loads) for path in self._files("evaluations")]
            return format_2.converted(stored, evaluations, folds, members)

    def _files(self, part: str) -> list[Path]:
        folder = self.folder / part
        names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (a board lists thousands, and glob is slow)
        return [folder / name for name in sorted(names) if name.endswith(".json") and not name.startswith(".")]

    def _parts(self, part: str, kind: Any) -> list[Any]:
        return [parsed(path, kind.model_validate_json) for path in self._files(part)]

    def link(self, source: "Run", *parts: str) -> None:
        for part in parts:
            if (source.folder / part).is_dir() and not (self.folder / part).exists():
                with atomic(self.folder / part) as draft:
                    _link_folder(source.folder / part, draft)


def _link_folder(source: Path, target: Path) -> None:
    """By hard links, or by copies where those fail. Unlike copytree, it does not pass on a folder's being read-only."""
    target.mkdir()
    for path in source.iterdir():
        if path.is_dir():
            _link_folder(path, target / path.name)
            continue
        try:
            (target / path.name).hardlink_to(path.resolve())
        except OSError:
            shutil.copyfile(path, target / path.name)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        first = error.errors()[0] if isinstance(error, pydantic.ValidationError) else None
        cause = " ".join([*map(str, first["loc"]), first["msg"]]) if first else f"{type(error).__name__}: {error}"
        raise UserError(f"{path} is damaged ({cause}). Restore it, or delete it.") from None


def parsed[T](path: Path, parse: Callable[[bytes], T]) -> T:
    with naming_damage(path):
        return parse(path.read_bytes())


def runs_in(out: Path) -> list[Run]:
    return [Run(path.parent) for path in sorted(out.glob("[!.]*/record.json"))]
