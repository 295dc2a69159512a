"""What a job's process tells the one that watches it. It also sends each `Fit` and `Evaluation` that it finishes."""

from collections.abc import Callable
from typing import NamedTuple


class Progressed(NamedTuple):
    activity: str
    done: int
    total: int


class Reported(NamedTuple):
    step: int
    values: dict[str, float]


class Failed(NamedTuple):
    reason: str


Send = Callable[[object], None]
