"""Which files of a folder belong to which slide and model, and what has been done."""

import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from histobench.errors import UserError
from histobench.files import content_digest, digest, write_text
from histobench.labels import Classes, Task, annotation_stem
from histobench.ownership import OwnFiles
from histobench.prediction.outputs import ALL_ENDINGS
from histobench.spreadsheets import as_csv

NOTES = ".slides"
FIRST_COLUMNS = ("slide", "name", "status", "mpp", "tissue_mm2")
LAST_COLUMNS = ("seconds", "reason", "model")


class Problem(NamedTuple):
    """What a model predicts."""

    task: Task
    classes: Classes


def content_of(slide: Path) -> list[str]:
    """A MIRAX slide keeps its pixels in a folder of its name. A file that cannot be read fails later, by name."""
    parts = [slide] if slide.is_file() else []
    if slide.suffix.lower() == ".mrxs":
        parts.append(slide.with_suffix(""))
    return [content_digest(part) for part in parts if os.access(part, os.R_OK)]


def notes_in(folder: Path) -> list[dict[str, Any]]:
    """For each slide that was tried: its `source`, the digests `content` and `model`, and its `row` of summary.csv.

    `problem` lists the model's task, classes and target.
    """
    return [note for note in map(_read, sorted((folder / NOTES).glob("[!.]*.json"))) if "row" in note]


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        raise UserError(f"{path} is damaged. Delete it, and predict its slide again.") from None


class Ledger:
    """Several commands, and several models, can share a folder."""

    def __init__(self, folder: Path) -> None:
        self._notes = folder / NOTES
        self._notes.mkdir(parents=True, exist_ok=True)
        self._lock_file = FileLock(self._notes / "turn.lock")
        self.files = OwnFiles(folder)

    def name_for(self, slide: Path, model: str) -> str:
        """Its stem, unless that is taken: by another slide, another model, or a file that is not as we wrote it."""
        stem = annotation_stem(slide)
        owner = {"source": str(slide.resolve()), "model": model}
        names = itertools.chain([stem], (f"{stem}-{digest([owner, attempt])[:8]}" for attempt in itertools.count()))
        with self._lock_file:
            for name in names:
                note = self._read(name) or owner
                is_free = all(self.files.is_free(name + ending) for ending in ALL_ENDINGS)
                if owner.items() <= note.items() and is_free:
                    break
            if not self._note(name).exists():
                write_text(self._note(name), json.dumps(note))
        return name

    def lock(self, name: str) -> FileLock:
        """Whoever predicts the slide holds it."""
        return FileLock(self._notes / f"{name}.busy")

    def is_finished(self, name: str, identity: str, endings: Sequence[str]) -> bool:
        paths = [self.files.folder / f"{name}{ending}" for ending in endings]
        return self._read(name).get("identity") == identity and all(path.exists() for path in paths)

    def tried(self, name: str, attempt: str) -> dict[str, Any] | None:
        """The slide's row, if this attempt has made one."""
        note = self._read(name)
        return note["row"] if note.get("attempt") == attempt else None

    def enter(
        self, name: str, identity: str, attempt: str, content: list[str], problem: Problem, row: dict[str, Any]
    ) -> None:
        """A failure leaves an earlier prediction's files as they are."""
        done = {
            "identity": None if row["status"] == "failed" else identity,
            "attempt": attempt,
            "content": content,
            "problem": [problem.task, problem.classes.names, problem.classes.target],
            "row": row,
            "within": {},
            "measured": {},
        }
        write_text(self._note(name), json.dumps(self._read(name) | done))

    def row(self, name: str) -> dict[str, Any] | None:
        return self._read(name).get("row")

    def keep(self, name: str, **columns: dict[str, Any]) -> None:
        """A slide's areas `within` an outline, or the biomarkers that were `measured`, in the place of earlier ones."""
        if self._read(name) | columns != self._read(name):
            with self.lock(name):
                write_text(self._note(name), json.dumps(self._read(name) | columns))

    def write_summary(self) -> Path:
        with self._lock_file:
            notes = notes_in(self.files.folder)
            rows = [note["row"] | note.get("within", {}) | note.get("measured", {}) for note in notes]
            others = dict.fromkeys(key for row in rows for key in row if key not in FIRST_COLUMNS + LAST_COLUMNS)
            columns = [*FIRST_COLUMNS, *others, *LAST_COLUMNS]
            return self.files.write("summary.csv", as_csv(columns, ([row.get(key) for key in columns] for row in rows)))

    def _note(self, name: str) -> Path:
        return self._notes / f"{name}.json"

    def _read(self, name: str) -> dict[str, Any]:
        return _read(self._note(name))
