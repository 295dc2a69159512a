"""Fetching a file from a server that may falter. What is under its final name is whole."""

import hashlib
import time
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import requests
import urllib3
from PIL import Image

from histobench.api import Bar, UserError, atomic

CONNECT_S, READ_S = 4, 180
TRIES = 7
FIRST_PAUSE_S = 0.5
MAX_MEMBERS, MAX_UNPACKED_BYTES = 100_000, 50 * 2**30
HEADERS = {"User-Agent": f"histobench/{version('histobench')}", "Accept-Encoding": "identity"}
"""Zenodo refuses the user agent of requests."""
RANGE_REFUSALS = {*range(400, 500), 501} - {requests.codes.range_not_satisfiable, requests.codes.too_many}
"""After one of these, the file is asked for from its start."""

Check = Callable[[Path], bool]


class Unreachable(UserError):
    """Trying again at once would not help."""


class _TryAgain(Exception):
    pass


def fetch(url: str, path: Path, is_whole: Check, title: str) -> Path:
    """Carries on from `path.part`, and tries again after a server's error or a cut-off body. Hold a lock on it."""
    part = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = furthest = 0
    while not path.exists():
        try:
            _append(url, part, title, answered_before=bool(failures or furthest))
            if not is_whole(part):
                part.unlink()
                raise _TryAgain("what arrived is damaged, or fails its checksum")
            part.replace(path)
        except (_TryAgain, requests.RequestException, urllib3.exceptions.HTTPError) as error:
            reached = part.stat().st_size if part.exists() else 0
            if reached > furthest:
                furthest = reached
            else:
                failures += 1
            if failures >= TRIES:
                raise Unreachable(f"{url} failed {TRIES} times ({error}).") from error
            if failures:
                time.sleep(FIRST_PAUSE_S * 2**failures)
    return path


def has_digest(checksum: str) -> Check:
    """`checksum` is as `md5:…`."""
    algorithm, _, expected = checksum.partition(":")

    def check(path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == expected

    return check


def is_png(path: Path) -> bool:
    """Every chunk of a PNG has a checksum of its own."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            image.verify()
    except (OSError, SyntaxError):
        return False
    return True


def unpack(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as opened, atomic(folder) as draft:
        members = opened.infolist()
        if len(members) > MAX_MEMBERS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{archive} is over the limit of {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES // 2**30} GB."
            )
        for member in members:
            if not (draft / member.filename).resolve().is_relative_to(draft.resolve()):
                raise UserError(f"{archive} holds a path that leaves its folder: {member.filename}")
        with Bar(archive.name) as bar:
            for done, member in enumerate(members):
                bar.show("unpacking", done, len(members))
                opened.extract(member, draft)


def _append(url: str, part: Path, title: str, answered_before: bool) -> None:
    done = part.stat().st_size if part.exists() else 0
    response = _get(url, done, answered_before)
    if done and response.status_code in RANGE_REFUSALS:
        response.close()
        response = _get(url, 0, answered_before=True)
        done = 0
    with response:
        if response.status_code == requests.codes.range_not_satisfiable and done:
            return
        if response.status_code >= 500 or response.status_code == requests.codes.too_many:
            raise _TryAgain(f"{url} answered {response.status_code}.")
        if not response.ok:
            raise Unreachable(f"{url} answered {response.status_code}.")
        if response.status_code != requests.codes.partial:
            done = 0
        total = done + int(response.headers.get("Content-Length", 0))
        with part.open("ab" if done else "wb") as file, Bar(title) as bar:
            while chunk := response.raw.read1(2**20, decode_content=True):
                done += file.write(chunk)
                bar.show("downloading, MB", done >> 20, max(total, done) >> 20)


def _get(url: str, start: int, answered_before: bool) -> requests.Response:
    headers = HEADERS | ({"Range": f"bytes={start}-"} if start else {})
    try:
        return requests.get(url, headers=headers, stream=True, timeout=(CONNECT_S, READ_S))
    except requests.RequestException as error:
        was_cut_off = isinstance(error.args[0], urllib3.exceptions.ProtocolError)
        if answered_before or was_cut_off or isinstance(error, requests.ReadTimeout):
            raise
        raise Unreachable(f"{url} cannot be reached ({type(error).__name__}).") from error
