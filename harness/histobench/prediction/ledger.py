"""Which files of a folder belong to which slide, and what has been done."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from histobench.files import digest, write_text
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
        """Its stem, unless another slide or a file of the user's has that."""
        stem, source = annotation_stem(slide), str(slide.resolve())
        with self._turn:
            own = f"{stem}-{digest(source)[:8]}"
            taken = any(path.exists() for path in [self._note(stem), *self.paths(stem), self._note(own)])
            name = stem if not taken or self._read(stem).get("source") == source else own
            if not self._note(name).exists():
                write_text(self._note(name), json.dumps({"source": source}))
        return name

    def paths(self, name: str) -> list[Path]:
        return [self.folder / f"{name}{ending}" for ending in ENDINGS]

    def finished(self, name: str, identity: str) -> dict[str, Any] | None:
        note = self._read(name)
        whole = note.get("identity") == identity and all(path.exists() for path in self.paths(name))
        return note["row"] if whole and note["row"]["status"] != "failed" else None

    def begin(self, name: str) -> None:
        """Files of an earlier model must not pass for this one's if it fails."""
        write_text(self._note(name), json.dumps({"source": self._read(name)["source"]}))
        for path in self.paths(name):
            path.unlink(missing_ok=True)

    def enter(self, name: str, identity: str, row: dict[str, Any]) -> None:
        write_text(self._note(name), json.dumps(self._read(name) | {"identity": identity, "row": row}))

    def write_summary(self) -> None:
        with self._turn:
            notes = (json.loads(path.read_bytes()) for path in sorted(self._notes.glob("*.json")))
            rows = [note["row"] for note in notes if "row" in note]
            columns = [*dict.fromkeys([*FIRST, *(key for row in rows for key in row if key not in LAST)]), *LAST]
            write_text(
                self.folder / "summary.csv", as_csv(columns, ([row.get(key) for key in columns] for row in rows))
            )

    def _note(self, name: str) -> Path:
        return self._notes / f"{name}.json"

    def _read(self, name: str) -> dict[str, Any]:
        return json.loads(self._note(name).read_bytes()) if self._note(name).exists() else {}
