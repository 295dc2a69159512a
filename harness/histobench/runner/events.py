"""What a job's process tells the one that watches it."""

from collections.abc import Callable
from dataclasses import dataclass

from histobench.records import Evaluation, Fit


@dataclass(frozen=True)
class Progressed:
    activity: str
    done: int
    total: int


@dataclass(frozen=True)
class Reported:
    step: int
    values: dict[str, float]


@dataclass(frozen=True)
class Failed:
    reason: str


Event = Progressed | Reported | Fit | Evaluation | Failed
Send = Callable[[Event], None]
