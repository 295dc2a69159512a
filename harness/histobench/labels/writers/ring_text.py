"""Outlines as the text of GeoJSON, compiled: a speckled slide has millions of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numba
import numpy as np


class Texts(NamedTuple):
    """Many short texts in one array. Each lies between its start and the next."""

    letters: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[bytes]) -> "Texts":
        texts = list(texts)
        return cls(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))

    def at(self, index: int) -> bytes:
        return self.letters[self.starts[index] : self.starts[index + 1]].tobytes()


def coordinates(xs: np.ndarray, ys: np.ndarray) -> tuple[Texts, Texts]:
    """Those of a column and of a row together make a corner."""
    return Texts.of(b"[%.12g," % x for x in xs.tolist()), Texts.of(b"%.12g]," % y for y in ys.tolist())


@numba.njit(cache=True, nogil=True)
def chain_texts(corners: np.ndarray, ends: np.ndarray, xs: Texts, ys: Texts) -> Texts:
    """Each chain's corners, with a comma after each."""
    longest = np.diff(xs.starts).max() + np.diff(ys.starts).max()
    letters = np.empty(longest * len(corners), np.uint8)
    starts = np.zeros(len(ends) + 1, np.int64)
    at = 0
    for chain in range(len(ends)):
        for x, y in corners[ends[chain - 1] if chain else 0 : ends[chain]]:
            at = _put(letters, at, xs.letters, xs.starts[x], xs.starts[x + 1])
            at = _put(letters, at, ys.letters, ys.starts[y], ys.starts[y + 1])
        starts[chain + 1] = at
    return Texts(letters[:at], starts)


@numba.njit(cache=True, nogil=True)
def polygon_texts(chains: Texts, rings: np.ndarray, owners: np.ndarray, kinds: np.ndarray, around: Texts) -> Texts:
    """A text for each run of `rings` with one owner. `around` has what goes before and after each kind of owner."""
    size = 2 * len(chains.letters) + (3 + 2 * np.diff(around.starts).max()) * len(rings)
    letters = np.empty(size, np.uint8)
    starts = [0]
    at = 0
    for index, ring in enumerate(rings):
        frame = around.starts[2 * kinds[owners[ring]] :]
        first = chains.starts[ring]
        end = chains.starts[ring + 1]
        if index and owners[rings[index - 1]] == owners[ring]:
            letters[at], at = ord(","), at + 1
        else:
            at = _put(letters, at, around.letters, frame[0], frame[1])
        letters[at] = ord("[")
        second = first + 1
        while chains.letters[second] != ord("["):
            second += 1
        at = _put(letters, at + 1, chains.letters, first, end)
        at = _put(letters, at, chains.letters, first, second)  # a ring repeats its first corner
        letters[at - 1] = ord("]")
        if index + 1 == len(rings) or owners[rings[index + 1]] != owners[ring]:
            at = _put(letters, at, around.letters, frame[1], frame[2])
            starts.append(at)
    return Texts(letters[:at], np.array(starts))


@numba.njit(cache=True, nogil=True, inline="always")
def _put(letters: np.ndarray, at: int, source: np.ndarray, first: int, end: int) -> int:
    for index in range(end - first):
        letters[at + index] = source[first + index]
    return at + end - first
