"""In a folder that the user writes to as well, histobench replaces only its own files, and only if unedited."""

import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from histobench.errors import UserError
from histobench.files import atomic, file_digest
from histobench.progress import tell

LIST = ".histobench-files"


class OwnFiles:
    """A folder's LIST has a line with the name and digest of each file that has been written there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._read_bytes = 0

    def names(self) -> list[str]:
        self._read_new_lines()
        return list(self._digests)

    def is_free(self, name: str) -> bool:
        """Whether there is no such file, or only one of ours."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            return not (path.is_symlink() or path.exists())
        self._read_new_lines()
        return name in self._digests and file_digest(path) in self._digests[name]

    def write(self, name: str, content: str | bytes) -> Path:
        """Where the name is taken, the file gets a number, and the user is told."""
        data = content.encode() if isinstance(content, str) else content
        path = self.folder / name
        if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
            self._add_to_list(name, path)
            return path
        numbered = (str(Path(name).with_stem(f"{path.stem}-{number}")) for number in itertools.count(2))
        free = next(each for each in itertools.chain([name], numbered) if self.is_free(each))
        if free != name and not (self.folder / free).exists():
            tell(f"{path} was edited, or is not histobench's file, so it is kept. histobench writes {free} instead.")
        with self.writing(free) as draft:
            draft.write_bytes(data)
        return self.folder / free

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """As `atomic`, for a name that is free."""
        with atomic(self.folder / name) as draft:
            yield draft
            if not self.is_free(name):
                raise UserError(f"{self.folder / name} was changed meanwhile, so it is kept. Repeat the command.")
            self._add_to_list(name, draft)

    def remove(self, name: str) -> None:
        """Unless it is the user's by now."""
        if self.is_free(name):
            (self.folder / name).unlink(missing_ok=True)

    def listing(self, names: Iterable[str]) -> str:
        """The lines of those files that are there, and ours."""
        present = (name for name in sorted(names) if (self.folder / name).is_file() and self.is_free(name))
        return "".join(_line(name, file_digest(self.folder / name)) for name in present)

    def trust(self, listing: Path) -> None:
        """Take the files of another list as ours too."""
        self._read(listing.read_bytes())

    def _add_to_list(self, name: str, file: Path) -> None:
        self._read_new_lines()
        if (digest := file_digest(file)) not in self._digests.get(name, ()):
            with (self.folder / LIST).open("a", encoding="utf-8") as listing:
                listing.write(f"\n{_line(name, digest)}")

    def _read_new_lines(self) -> None:
        """Other commands add lines too."""
        if not (self.folder / LIST).is_file():
            return
        with (self.folder / LIST).open("rb") as listing:
            listing.seek(self._read_bytes)
            lines = listing.read()
        self._read_bytes += len(lines.rpartition(b"\n")[0])
        self._read(lines)

    def _read(self, lines: bytes) -> None:
        """A line that was cut off or edited, or that names a file elsewhere, says nothing."""
        for line in filter(None, lines.splitlines()):
            with contextlib.suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                if not (Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name):
                    self._digests[name].add(digest)


def _line(name: str, digest: str) -> str:
    return json.dumps([name, digest]) + "\n"
