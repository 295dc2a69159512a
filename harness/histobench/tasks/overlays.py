"""What the viewer draws over a slide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from histobench.api import IGNORE, Box, Classes, Size, UserError
from histobench.labels.maps import Map
from histobench.store import class_colours


class Key(NamedTuple):
    """A line of a legend."""

    name: str
    colour: str
    amount: str = ""


@dataclass(frozen=True)
class Layer:
    """A channel of a map. Its values from 1 take `colours` in turn; 0, and a colour of None, are clear.

    Without colours, the values are scores from 0 to 255.
    """

    channel: int
    colours: Sequence[str | None] = ()


class Readable(Protocol):
    """As a `Map` is."""

    @property
    def size(self) -> Size: ...

    def read(self, box: Box, grid: Size) -> np.ndarray: ...


@dataclass(frozen=True)
class Drawn:
    """A map of one channel, which is drawn as it is read."""

    size: Size
    draw: Callable[[Box, Size], np.ndarray]

    def read(self, box: Box, grid: Size) -> np.ndarray:
        return self.draw(box, grid)[..., None]


@dataclass(frozen=True)
class Overlay:
    """`labelled` is the part of the map that has labels."""

    map: Readable
    layers: Sequence[Layer]
    legend: Sequence[Key]
    note: str = ""
    labelled: Box | None = None


def class_keys(classes: Classes) -> list[Key]:
    return list(map(Key, classes.names, class_colours(classes.names, classes.target)))


def mark(ids: np.ndarray) -> np.ndarray:
    """A byte that tells each numbered object from its neighbours."""
    return ((ids % IGNORE + 1) * (ids > 0)).astype(np.uint8)


def existing(path: Path, flag: str = "") -> Path:
    """A file of `predict`, which writes it with this flag."""
    if not path.is_file():
        with_flag = f" with {flag}" if flag else ""
        raise UserError(f"There is no {path.name}. Repeat `histobench predict`{with_flag}.")
    return path


def open_map(path: Path) -> Map:
    return _open_map(path, (path.stat().st_ino, path.stat().st_size))


@lru_cache(maxsize=16)
def _open_map(path: Path, version: tuple[int, int]) -> Map:
    return Map(path)
