"""Whole-or-nothing writes, digests, and the user's cache."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from histobench.errors import UserError


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder. It becomes `path` only when the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield draft
        _follow_umask(draft)
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    finally:
        _remove(draft)


def _follow_umask(draft: Path) -> None:
    """safetensors writes files for their owner alone. They get a new file's mode, which the umask or an ACL decides."""
    modes = {path: path.lstat() for path in (draft, *draft.rglob("*"))}
    files = [path for path, own in modes.items() if stat.S_ISREG(own.st_mode) and own.st_nlink == 1]
    if private := [path for path in files if not modes[path].st_mode & 0o077]:
        sample = draft.with_name(f"{draft.name[:20]}mode")
        sample.touch()
        usual = stat.S_IMODE(sample.stat().st_mode)
        sample.unlink()
        for path in private:
            with contextlib.suppress(PermissionError):  # some file systems have no modes
                path.chmod(usual)


def clear_drafts(folder: Path, names: Collection[str] = ()) -> None:
    """Remove what killed writers left of the named files, or of all. Nobody else may be writing those."""
    drafts = list(folder.glob(".draft-*"))
    if not names:
        drafts += folder.glob("*/.draft-*")
    for draft in drafts:
        if not names or draft.name.split("-", 2)[-1] in names:
            _remove(draft)


def trim_folder(folder: Path, size: float) -> None:
    """Delete the files of a cache that were used longest ago, until the others fit in `size` bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # another job is trimming too
            files[path] = path.stat()
    for path in sorted(files, key=lambda path: files[path].st_mtime_ns, reverse=True):
        size -= files[path].st_size
        if size < 0:
            path.unlink(missing_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def digest(value: Any) -> str:
    """A short hash of JSON-like data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    """It holds tissue, so only its owner can read it. A folder of the user's choice is never closed to others."""
    chosen = os.environ.get("HISTOBENCH_CACHE")
    folder = Path(chosen or platformdirs.user_cache_dir("histobench"))
    with contextlib.suppress(OSError):  # it is read-only
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if chosen and not _is_private(folder):
            (folder / f"histobench-{os.getuid()}").mkdir(0o700, exist_ok=True)
            folder /= f"histobench-{os.getuid()}"
        if folder.stat().st_uid != os.getuid() and os.access(folder, os.W_OK) and os.geteuid():
            raise UserError(f"The cache {folder} belongs to another user. Set HISTOBENCH_CACHE to a folder of yours.")
        if not _is_private(folder):
            folder.chmod(0o700)
    return folder


def _is_private(folder: Path) -> bool:
    return not folder.stat().st_mode & 0o077


def writable_cache() -> Path | None:
    return cache_folder() if os.access(cache_folder(), os.W_OK) else None


def file_key(path: Path, question: Any = None) -> str:
    """It changes when the file does."""
    found = path.stat()
    return digest([question, str(path.resolve()), found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns])


def cached(path: Path, question: Any, answer: Callable[[], Any]) -> Any:
    """The JSON-like `answer()` to a costly question about a file, kept in the cache until the file changes."""
    note = cache_folder() / "facts" / f"{file_key(path, question)}.json"
    with contextlib.suppress(OSError, ValueError):  # it is missing or damaged
        return json.loads(note.read_bytes())
    text = json.dumps(answer())
    with contextlib.suppress(OSError):  # a full or read-only disk
        write_text(note, text)
    return json.loads(text)


def content_digest(path: Path) -> str:
    """A hash of a file's bytes, or of the names and bytes of the files in a folder."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
        return digest({str(file.relative_to(path)): content_digest(file) for file in files})
    return cached(path, "sha256", lambda: file_digest(path))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
