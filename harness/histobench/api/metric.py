"""The metric contract."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from histobench.labels import IGNORE, Classes, Task


@dataclass(frozen=True)
class Comparison:
    """One block of truth and prediction on the annotation's grid: (height, width) uint8 class indices.

    IGNORE in `truth` counts nowhere. IGNORE in `predicted` is a pixel that was given no class.
    """

    truth: np.ndarray
    predicted: np.ndarray
    classes: Classes
    mpp: float
    read_scores: Callable[[], np.ndarray]

    @cached_property
    def scores(self) -> np.ndarray:
        """(height, width) of the method's score for the target, from 0 to 1."""
        return self.read_scores()

    @cached_property
    def confusion(self) -> np.ndarray:
        """(classes, classes + 1) pixel counts: truth by row, prediction by column, and last those given no class."""
        count = len(self.classes.names)
        # OpenCV's counts are float32, and so exact for the few million pixels of a block.
        pairs = cv2.calcHist([self.truth, self.predicted], [0, 1], None, [256, 256], [0, 256, 0, 256])
        return pairs[:count, [*range(count), IGNORE]].astype(np.int64)


@dataclass
class Metric(ABC):
    """A statistic that adds up over blocks and cases, and its reduction to numbers."""

    tasks: ClassVar[tuple[Task, ...]] = ("regions", "nuclei")

    @abstractmethod
    def count(self, block: Comparison) -> np.ndarray:
        """The block's statistic, as a small array of a fixed shape. The record keeps its sum for each case."""

    @abstractmethod
    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        """The board's columns, from a sum of statistics. `predicted` names the classes that the method predicts.

        A value that is undefined is NaN.
        """
