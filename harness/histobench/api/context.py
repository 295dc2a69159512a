"""What the harness offers a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from histobench.api.augmentation import Augmentation
from histobench.labels import Classes, Task

Save = Callable[[Path], Callable[[], None] | None]


@dataclass(frozen=True)
class Setup:
    """The problem, and the device that was asked for. With "auto", a method takes a GPU if it can use one.

    `training` is false where the method will only be loaded, so that it can spare the import of a framework.
    With `full_precision`, it computes in float32 whatever its options say: its fingerprint is being taken.
    """

    task: Task
    classes: Classes
    device: Literal["auto", "cpu", "cuda"]
    training: bool = field(default=True, kw_only=True)
    full_precision: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Context(Setup, ABC):
    """What `fit` is given. A simple method uses none of its functions."""

    seed: int
    steps: int
    augmentation: Augmentation
    workers: int = field(default=0, kw_only=True)
    """The processes that make samples beside the training."""

    def seed_at(self, step: int) -> int:
        """A seed for one step's chance, such as dropout, so that a resumed training needs no generator's state."""
        return int(np.random.default_rng([self.seed, step]).integers(2**31))

    @abstractmethod
    def resumable(self, save: Save, load: Callable[[Path], None]) -> Iterator[int]:
        """The steps that are left, counted from 1, for the one loop of a `fit` that can be interrupted.

        Now and then, between steps, `save` is given an empty folder for all the state of the loop. After an
        interruption, `load` is given that folder before the first step. So that training need not wait for the disk,
        `save` may only copy the state, and return a function that writes the copy.
        """

    @abstractmethod
    def report(self, step: int, **values: float) -> None:
        """Add a point to the training curves, and move the progress bar.

        A loss that is not finite fails the run; in float16, where a step may overflow, only many in a row do.
        """

    @abstractmethod
    def starting_up(self) -> AbstractContextManager[None]:
        """What is done inside, such as downloading weights, is timed as start-up and not as training."""

    def cached(self, key: str, encode: Callable[[], np.ndarray]) -> np.ndarray:
        """What `encode` returns, from the user's cache if a job has computed it. It is timed apart from training.

        `key` must tell apart all that shapes the result, such as the pixels and the weights. The harness adds the
        method's code and the hardware. `encode` must not draw from a generator that training uses.
        """
        return encode()

    @abstractmethod
    def track[T](self, items: Sequence[T], activity: str) -> Iterator[T]:
        """Iterate under a progress bar."""

    @abstractmethod
    def score(self, step: int) -> float:
        """Score the method on val as it now stands, and add that to the curves.

        The score is that of `score=`, or else the task's usual one. The result is higher the better it is, so an error
        comes back negative.
        """

    @abstractmethod
    def best_threshold(self) -> float:
        """The threshold on the target's score, in hundredths, with the best pooled F1 on val.

        For cells, it is on the sum of their scores, by mean F1. Call it while the method's own is 0.
        """

    @abstractmethod
    def best_nucleus_threshold(self) -> float:
        """Likewise by PQ, for dropping the nuclei with lower scores. Call it while `predict` still returns them all."""
