"""Which files of a folder belong to which slide, and what has been done."""

import itertools
import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from histobench.files import content_digest, digest, write_text
from histobench.labels import annotation_stem
from histobench.prediction.outputs import ENDINGS
from histobench.spreadsheets import as_csv

FIRST, LAST = ("slide", "name", "status", "mpp", "tissue_mm2"), ("seconds", "reason")


class Ledger:
    """Several commands can share a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._notes = folder, folder / ".slides"
        self._notes.mkdir(parents=True, exist_ok=True)
        self._turn = FileLock(self._notes / "turn.lock")

    def name_for(self, slide: Path) -> str:
        """Its stem, unless another slide has that, or a file that is not as we wrote it."""
        stem, source = annotation_stem(slide), str(slide.resolve())
        names = itertools.chain([stem], (f"{stem}-{digest([source, attempt])[:8]}" for attempt in itertools.count()))
        with self._turn:
            for name in names:
                note: dict[str, Any] = {"source": source, "files": {}} | self._read(name)
                if note["source"] == source and self._digests(name).items() <= note["files"].items():
                    break
            if not self._note(name).exists():
                write_text(self._note(name), json.dumps(note))
        return name

    def paths(self, name: str) -> list[Path]:
        return [self.folder / f"{name}{ending}" for ending in ENDINGS]

    def is_finished(self, name: str, identity: str) -> bool:
        return self._read(name).get("identity") == identity and all(path.exists() for path in self.paths(name))

    def enter(self, name: str, identity: str, row: dict[str, Any]) -> None:
        """A failure leaves an earlier prediction's files as they are."""
        done = {"identity": None if row["status"] == "failed" else identity, "files": self._digests(name), "row": row}
        write_text(self._note(name), json.dumps(self._read(name) | done))

    def write_summary(self) -> None:
        with self._turn:
            notes = (json.loads(path.read_bytes()) for path in sorted(self._notes.glob("*.json")))
            rows = [note["row"] for note in notes if "row" in note]
            columns = [*dict.fromkeys([*FIRST, *(key for row in rows for key in row if key not in LAST)]), *LAST]
            write_text(
                self.folder / "summary.csv", as_csv(columns, ([row.get(key) for key in columns] for row in rows))
            )

    def _digests(self, name: str) -> dict[str, str]:
        return {path.name: content_digest(path) for path in self.paths(name) if path.exists()}

    def _note(self, name: str) -> Path:
        return self._notes / f"{name}.json"

    def _read(self, name: str) -> dict[str, Any]:
        return json.loads(self._note(name).read_bytes()) if self._note(name).exists() else {}
