"""What a folder of runs remembers beside them. Each note is a file with a name of its own, and is never changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from histobench.files import digest, write_text
from histobench.store import identity
from histobench.store.runs import MOMENT, parsed
from histobench.store.schema import Data, DrawnSplit, Standard, Version


@dataclass(frozen=True)
class History:
    out: Path

    @property
    def home(self) -> Path:
        """A study's runs share the history of the folder that the study is in."""
        return self.out.parents[2] if self.out.match("studies/*/runs") else self.out

    @property
    def folder(self) -> Path:
        return self.home / "history"

    def versions(self) -> list[Version]:
        return self._read("version", Version)

    def splits(self) -> list[DrawnSplit]:
        return self._read("split", DrawnSplit)

    def standard(self, data: Data) -> Standard | None:
        """The latest for these cases."""
        paths = sorted(self.folder.glob(f"standard-{data.digest}*.json"))
        return parsed(paths[-1], Standard.model_validate_json) if paths else None

    def add_standard(self, data: Data, standard: Standard) -> None:
        self._write(f"standard-{data.digest}-{self.now():{MOMENT}}", standard)

    def add_versions(self, versions: Iterable[Version]) -> None:
        known = self.versions()
        for version in sorted(versions, key=lambda each: each.asked):
            if identity.is_new_version(version, known):
                self._write(f"version-{version.asked:{MOMENT}}", version)
                known.append(version)

    def add_split(self, split: DrawnSplit) -> None:
        self._write("split", split)

    def now(self) -> datetime:
        """A time that follows all that is stored, even if that came from a machine whose clock was ahead."""
        stamps = [path.name.split("-")[0] for path in self.out.glob("*/requests/[0-9]*-*.json")]
        stamps += [path.name.split("-")[1] for path in self.folder.glob("version-[0-9]*-*.json")]
        stamps += [path.name.split("-")[2] for path in self.folder.glob("standard-*-[0-9]*-*.json")]
        if not stamps:
            return datetime.now(UTC)
        latest = datetime.strptime(max(stamps), MOMENT).replace(tzinfo=UTC)
        return max(datetime.now(UTC), latest + timedelta(microseconds=1))

    def _read[Note: BaseModel](self, stem: str, kind: type[Note]) -> list[Note]:
        return [parsed(path, kind.model_validate_json) for path in sorted(self.folder.glob(f"{stem}-*.json"))]

    def _write(self, stem: str, note: BaseModel) -> None:
        if not (path := self.folder / f"{stem}-{digest(note.model_dump(mode='json'))}.json").exists():
            write_text(path, note.model_dump_json())
