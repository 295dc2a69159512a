"""What the viewer shows, wherever it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Literal

import numpy as np

from histobench.api import Box, Slide
from histobench.slides import overview_of
from histobench.slides.pyramid import trim_tiles
from histobench.tasks.overlays import Overlay

Kind = Literal["truth", "prediction", "probability", "errors"]
Urgency = Literal["now", "later"]
TILE_BYTES = 2**26
"""The viewer keeps the tiles of a few screens, and not the many that prediction does."""
_OVERVIEW_LOCK = Lock()
_overview = lru_cache(maxsize=2)(overview_of)


class NotReady(Exception):
    """The overlay is being made. Ask again."""

    def __init__(self, activity: str, done: int = 0, total: int = 0) -> None:
        self.progress = {"activity": activity, "done": done, "total": total}


@dataclass(eq=False)
class ShownCase(ABC):
    """`columns` are what the list can be filtered by. `results` has, for each entry's id, the list's two measures."""

    id: str
    name: str
    patient: str
    columns: dict[str, str]
    results: dict[str, tuple[float | None, float | None]]

    @abstractmethod
    def slide(self) -> Slide: ...

    @abstractmethod
    def overlay(self, kind: Kind, entry: str, urgency: Urgency = "now") -> Overlay:
        """Raises NotReady until it has been made."""

    @property
    def has_objects(self) -> bool:
        """Whether its errors are nuclei or cells, and not regions."""
        return False


@dataclass(frozen=True)
class CaseList:
    """The cases of one board. `entries` gives the name for each id, best first, and `measures` titles the results."""

    id: str
    title: str
    caveat: str
    target: str
    entries: dict[str, str]
    kinds: Sequence[Kind]
    measures: tuple[str, str]
    cases: Sequence[ShownCase]
    better: str = "higher"
    """As a column states it, of the first measure."""


@lru_cache(maxsize=2)
def open_slide(path: Path, mpp: float) -> Slide:
    """A slide keeps its decoded pixels, so only the last ones stay open."""
    return Slide(path, mpp)


def tissue_of(slide: Slide, box: Box, mpp: float) -> np.ndarray:
    """As `Slide.read`, but from the slide's overview where that is fine enough."""
    trim_tiles(TILE_BYTES)
    with _OVERVIEW_LOCK:  # the first tiles are asked for together
        overview = _overview(slide)
    return (overview if overview and overview.mpp <= mpp else slide).read(box, mpp)
