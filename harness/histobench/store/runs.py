"""A run's folder: one model, and its evaluations."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from filelock import FileLock, Timeout

from histobench.errors import UserError
from histobench.files import clear_drafts, content_digest, write_text
from histobench.memory import collector_paused
from histobench.progress import track
from histobench.store import format_1
from histobench.store.schema import FORMAT, Evaluation, Model, Record

T = TypeVar("T")


class _Versioned(pydantic.BaseModel):
    format: int


@dataclass(frozen=True)
class Run:
    """Whoever writes to it holds its lock."""

    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "record.json"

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

    def evaluation(self, identity: str, part: str = "evaluations") -> Path:
        return self.folder / part / f"{identity}.json"

    def picture(self, evaluation: Evaluation, index: int) -> list[Path]:
        """The files of a pictured case: its image, its truth and its prediction."""
        return [
            self.folder / "pictures" / f"{evaluation.id}-{index}-{part}"
            for part in ("image.jpg", "truth.png", "prediction.png")
        ]

    def holder(self, model: Model) -> "Run":
        """The run that has the model's files."""
        return Run((self.folder / model.stored_in).resolve()) if model.stored_in else self

    def checksums(self) -> dict[str, str]:
        files = [*self.model.rglob("*"), *self.inputs.rglob("*")]
        return {str(file.relative_to(self.folder)): content_digest(file) for file in sorted(files) if file.is_file()}

    def damage(self, model: Model, digest: Callable[[Path], str] = content_digest) -> str | None:
        """Why the model cannot be loaded, if it cannot."""
        holder = self.holder(model)
        if not model.fit:
            return "Its training has not finished."
        if not (model.pooled or holder.model.is_dir()):
            return f"{holder.model} is missing."
        for name, checksum in model.fit.checksums.items():
            if not (holder.folder / name).is_file() or digest(holder.folder / name) != checksum:
                return f"{holder.folder / name} is missing, damaged or edited."
        return None

    def read(self) -> Record:
        """A run of an earlier format is converted in memory, so that a read-only folder serves as well."""
        if self._format() < FORMAT:
            return _parsed(self.record, format_1.converted)
        files = self.folder.glob("evaluations/[!.]*.json")
        evaluations = [_parsed(path, Evaluation.model_validate_json) for path in files]
        evaluations.sort(key=lambda each: (each.started, each.split == "test", each.id))
        return Record(_parsed(self.record, Model.model_validate_json), evaluations)

    def statistics(self, evaluation: Evaluation) -> dict[str, list[Any]]:
        path = self.evaluation(evaluation.id, "statistics")
        return evaluation.statistics or (_parsed(path, json.loads) if path.exists() else {})

    def texts(self, *parts: Model | Evaluation) -> Iterator[tuple[Path, str]]:
        """The files that store the parts, in the order in which to write them."""
        for part in parts:
            if isinstance(part, Evaluation) and part.statistics:
                yield self.evaluation(part.id, "statistics"), json.dumps(part.statistics, separators=(",", ":"))
            yield self.record if isinstance(part, Model) else self.evaluation(part.id), part.model_dump_json()

    def write(self, *parts: Model | Evaluation) -> None:
        for path, text in self.texts(*parts):
            write_text(path, text)

    @contextmanager
    def locked(self, if_busy: Callable[[], None] | None = None) -> Iterator[None]:
        """With `if_busy`, that is called and another job is waited for. The run is migrated if it needs to be."""
        lock = FileLock(self.folder / ".lock")
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            if not if_busy:
                raise UserError(f"A job is working in {self.folder}. Repeat the command when it has ended.") from None
            if_busy()
            held = lock.acquire()
        with held:
            if self.record.exists() and self._format() < FORMAT:
                record = self.read()
                if record.model.fit:
                    record.model.fit.checksums = self.checksums()
                clear_drafts(self.folder)
                self.write(*record.evaluations, record.model)  # until the last file is in, the old one is read
            yield

    def migrate(self) -> None:
        if self._format() < FORMAT:
            with self.locked():
                pass

    def _format(self) -> int:
        if (found := _parsed(self.record, _Versioned.model_validate_json).format) > FORMAT:
            raise UserError(f"{self.record} has format {found}, which needs a newer histobench.")
        return found


def _parsed(path: Path, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(path.read_bytes())
    except (ValueError, LookupError, TypeError) as error:
        first = error.errors()[0] if isinstance(error, pydantic.ValidationError) else None
        cause = " ".join([*map(str, first["loc"]), first["msg"]]) if first else repr(error)
        raise UserError(f"{path} is damaged ({cause}). Restore it, or delete it.") from None


def runs_in(out: Path) -> list[Run]:
    return [Run(path.parent) for path in sorted(out.glob("[!.]*/record.json"))]


@collector_paused()
def read_runs(out: Path) -> tuple[dict[Run, Record], list[str]]:
    """The runs directly under `out`, and what is wrong with those that cannot be read."""
    records, problems = {}, []
    for run in track(runs_in(out), "reading runs"):
        try:
            records[run] = run.read()
        except UserError as error:
            problems.append(str(error))
    if not (records or problems):
        raise UserError(f"There are no runs in {out}. Make one with `histobench run`, or name the folder with them.")
    return records, problems
