"""What the harness offers a method."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from histobench.api.augmentation import Augmentation
from histobench.labels import Classes, Task

T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    """The problem, and the device that was asked for. With "auto", a method takes a GPU if it can use one."""

    task: Task
    classes: Classes
    device: Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Context(Setup, ABC):
    """What `fit` is given. A simple method uses none of its functions."""

    seed: int
    steps: int
    augmentation: Augmentation

    @abstractmethod
    def report(self, step: int, **values: float) -> None:
        """Add a point to the training curves, and move the progress bar. A loss that is not finite fails the run."""

    @abstractmethod
    def track(self, items: Sequence[T], activity: str) -> Iterator[T]:
        """Iterate under a progress bar."""

    @abstractmethod
    def score(self, step: int) -> float:
        """Score the method on val as it now stands, by the number that ranks, and add that to the curves."""

    @abstractmethod
    def best_threshold(self) -> float:
        """The threshold on the target's score, in hundredths, with the best pooled F1 on val."""
