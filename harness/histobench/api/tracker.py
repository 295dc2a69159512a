"""The tracker contract. A tracker is given no path, and no name of a patient or a file."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from histobench.api.plugin import Plugin
from histobench.errors import UserError


class TrackedJob(NamedTuple):
    """A model with one set of prediction options. Its `id` stays when it is scored again. `group` is its sweep."""

    id: str
    name: str
    group: str
    config: Mapping[str, Any]


class Picture(NamedTuple):
    """A case's RGB, with maps of labels by their titles, and the name of each label."""

    caption: str
    rgb: np.ndarray
    masks: Mapping[str, np.ndarray]
    labels: Mapping[int, str]


class TrackedResult(NamedTuple):
    """`version` is JSON-like, and changes whenever the rest does. So the costly parts are worked out only if asked."""

    version: Any
    has_failed: bool
    curves: Mapping[str, Sequence[tuple[int, float]]]
    summary: Callable[[], Mapping[str, Any]]
    pictures: Callable[[], Mapping[str, Sequence[Picture]]]


class TrackedTable(NamedTuple):
    """`kind` is leaderboard, cohorts, case_mix or subgroups. The rows are those of its CSV file."""

    id: str
    name: str
    notes: str
    kind: str
    rows: Sequence[Mapping[str, Any]]


@dataclass
class Tracker(Plugin):
    """Shows the records somewhere else. Whatever it raises during a job costs a warning, and never a result."""

    images: bool = False
    """Whether it is given small pictures of tissue, with their masks."""

    @abstractmethod
    def start(self, out: Path) -> str:
        """Get ready for the runs in this folder. Return where they go, to end the sentence "It has them …"."""

    def report(self, job: TrackedJob, step: int, values: Mapping[str, float]) -> None:
        """A point of the training curves, as it comes."""

    @abstractmethod
    def finish(self, job: TrackedJob, result: TrackedResult) -> bool:
        """Send a job that has ended. Return False if it had all been sent before."""

    def abandon(self) -> None:
        """Close the job that `report` has opened, if it is still open. It has broken off."""

    @abstractmethod
    def publish(self, table: TrackedTable) -> bool:
        """Send a table of the board. Return False if it had been sent before."""

    def save_view(self) -> str:
        """Save a page that shows what was sent, and return its address."""
        raise UserError(f"{type(self).__name__} has no views.")
