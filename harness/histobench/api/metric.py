"""The metric contract."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self

import cv2
import numpy as np

from histobench.api.plugin import Plugin
from histobench.labels import IGNORE, Classes, Matching, Overlaps, Prediction, Task
from histobench.slides import Box, Size, read_padded

THRESHOLDS = np.arange(101, dtype=np.float32) / 100


def dice_terms(shared: Any, true: Any, predicted: Any) -> tuple[Any, Any]:
    """The numerator and denominator of Dice, which is F1, from the sizes of the overlap and of its two sides."""
    return 2 * shared, true + predicted


@dataclass(frozen=True)
class Comparison:
    """One block of a case's truth and prediction, on the annotation's grid, whose pixels are `mpp` µm.

    Labels are (height, width) uint8 class indices. IGNORE in `truth` counts nowhere, and IGNORE in `predicted` is a
    pixel that was given no class.
    """

    box: Box
    classes: Classes
    mpp: float
    read_truth: Callable[[Box], np.ndarray]
    prediction: Prediction
    grid: Size

    @classmethod
    def of(
        cls, truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, classes: Classes, mpp: float = 1.0
    ) -> Self:
        """The whole of a case that is given as arrays: for testing a metric."""
        grid = Size(*truth.shape[::-1])
        read = partial(read_padded, lambda inside: truth[inside.slices], size=grid, fill=np.uint8(IGNORE))
        return cls(Box(0, 0, *grid), classes, mpp, read, Prediction.of(predicted, scores), grid)

    @cached_property
    def truth(self) -> np.ndarray:
        return self.read_truth(self.box)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.prediction.labels(self.box, self.grid)

    @cached_property
    def scores(self) -> np.ndarray:
        """The method's score for the target, from 0 to 1."""
        return self.map_scores(lambda scores: scores)

    def map_scores(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`function(scores)` for an elementwise function, worked out on the method's own, often coarser, grid."""
        return self.prediction.scores(self.box, self.grid, function)

    def around(self, margin_px: int) -> tuple[np.ndarray, np.ndarray]:
        """`truth` and `predicted` with a margin, for a metric that looks at neighbours. Off the slide is IGNORE."""
        box = self.box.grown(margin_px)
        read = partial(self.prediction.labels, grid=self.grid)
        return self.read_truth(box), read_padded(read, box, self.grid, np.uint8(IGNORE))

    @cached_property
    def confusion(self) -> np.ndarray:
        """(classes, classes + 1) pixel counts: truth by row, prediction by column, and last those given no class."""
        count = len(self.classes.names)
        # OpenCV's counts are float32, and so exact for the few million pixels of a block.
        pairs = cv2.calcHist([self.truth, self.predicted], [0, 1], None, [256, 256], [0, 256, 0, 256])
        return pairs[:count, [*range(count), IGNORE]].astype(np.int64)

    @property
    def reaching(self) -> np.ndarray:
        """(2, THRESHOLDS): how many pixels of the rest, and of the target, have a score of at least each threshold."""
        highest = self.map_scores(
            lambda scores: (THRESHOLDS.searchsorted(scores.astype(np.float32), "right") - 1).astype(np.uint8)
        )
        return self.by_bin(highest, len(THRESHOLDS))[:, ::-1].cumsum(axis=1)[:, ::-1]

    def by_bin(self, bins: np.ndarray, count: int) -> np.ndarray:
        """(2, count): the labelled pixels of the rest and of the target, by their value in uint8 or uint16 `bins`."""
        is_target = self.truth == self.classes.target_index
        labelled = self.truth != IGNORE
        images = [is_target.astype(bins.dtype), bins]
        ranges = [0, 2, 0, count]
        return cv2.calcHist(images, [0, 1], labelled.view(np.uint8), [2, count], ranges).astype(np.int64)


@dataclass(frozen=True)
class Plot:
    """Points, with dashed guides: the `diagonal` from 0 to 1, and named `levels` of y."""

    title: str
    x_label: str
    y_label: str
    x: list[float]
    y: list[float]
    diagonal: bool = False
    levels: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """What a board must know of a column to rank by it. `better="zero"` is for a signed error."""

    title: str
    unit: str = ""
    low: float = 0
    high: float = 1
    better: Literal["higher", "lower", "zero"] = "higher"


@dataclass
class Metric(Plugin):
    """A statistic that adds up over blocks and cases, and its reduction to numbers."""

    tasks: ClassVar[tuple[Task, ...]] = ("regions", "nuclei")
    definition: ClassVar[str] = ""
    """A sentence for a paper's methods."""
    columns: ClassVar[Mapping[str, Column]] = {}
    """Those of `reduce` that can rank."""

    def describe(self, classes: Classes) -> Mapping[str, Column]:
        """Override this where the columns depend on the classes, or on the options."""
        return self.columns

    @abstractmethod
    def count(self, block: Comparison) -> np.ndarray:
        """The block's statistic, as a small array of a fixed shape. The record keeps its sum for each case."""

    @abstractmethod
    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        """The board's columns, from a sum of statistics. `predicted` names the classes that the method predicts.

        A value that is undefined is NaN.
        """

    def plot(self, cases: Iterator[np.ndarray]) -> Plot | None:
        """From each case's statistic. It is kept in the record, and shown on the page and in an export."""
        return None


@dataclass
class ConfusionMetric(Metric):
    """A metric that needs only the confusion matrix. Every record has that, so it also serves groups of classes."""

    @abstractmethod
    def count_confusion(self, confusion: np.ndarray) -> np.ndarray:
        """The statistic, from a matrix as `Comparison.confusion` gives it."""

    def count(self, block: Comparison) -> np.ndarray:
        return self.count_confusion(block.confusion)


@dataclass
class CaseMetric(Metric):
    """A metric that needs a whole case at once, as a distance or the size of an error does."""

    @abstractmethod
    def count_case(self, blocks: Iterable[Comparison]) -> np.ndarray:
        """The case's statistic, as a small array of a fixed shape. The blocks can be gone through once."""

    def count(self, block: Comparison) -> np.ndarray:
        return np.zeros(())


@dataclass
class NucleusMetric(Metric):
    """A metric of whole nuclei. They cross the borders of blocks, so it counts a case at a time."""

    tasks = ("nuclei",)

    @abstractmethod
    def count_nuclei(self, overlaps: Overlaps) -> np.ndarray:
        """The case's statistic, as a small array of a fixed shape."""

    def count(self, block: Comparison) -> np.ndarray:
        return self.count_nuclei(Overlaps.of([]))


@dataclass
class CellMetric(Metric):
    """A metric of cells. It counts a case at a time."""

    tasks = ("cells",)

    @abstractmethod
    def count_cells(self, matching: Matching) -> np.ndarray:
        """The case's statistic, as a small array of a fixed shape."""

    def count(self, block: Comparison) -> np.ndarray:
        return np.zeros(())
