"""What differs between the tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from histobench.api import Annotation, Box, Classes, Comparison, Labelled, Method, Metric, Nuclei, OpenCase, Size
from histobench.labels import Piece, Prediction
from histobench.labels.writing import Features

Counts = Callable[[Box, int], np.ndarray]
"""From a box of cells and their side in pixels, to whether each lies on the slide's tissue."""
Errors = tuple[Callable[[Box, Size], list[np.ndarray]], list[int]]
"""Of what was found, missed and falsely found: three maps of any box of any grid, and the amount of each."""


class Terms(NamedTuple):
    """The terms of the usual score, the statistics that need the whole case, and its true and predicted nuclei."""

    numerator: float
    denominator: float
    statistics: dict[str, np.ndarray]
    nuclei: tuple[int, int] | None = None


class TaskRules(ABC):
    score_name: ClassVar[str]
    score_meaning: ClassVar[str]
    """For a newcomer. It may hold {target}."""
    finds_nuclei: ClassVar[bool]
    """Whether the prediction itself is of nuclei. They reach into a block's margin, and need no threshold."""

    @abstractmethod
    def usual_score(self, target: str) -> str:
        """The column that ranks unless the user names another."""

    @abstractmethod
    def background(self, classes: Classes) -> int:
        """The label of what no piece covers."""

    @abstractmethod
    def piece(
        self, answer: Labelled | Nuclei, whole: Box, core: Box, cell_px: int, classes: Classes, counts: Counts
    ) -> Piece:
        """The part of an answer that is its block's to give. The answer covers `whole`. Both boxes count cells."""

    @abstractmethod
    def terms(
        self, case: OpenCase, prediction: Prediction, confusion: np.ndarray, metrics: Mapping[str, Metric]
    ) -> Terms:
        """`confusion` is the case's own."""

    @abstractmethod
    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        """A map is 0 outside its objects, and objects that touch have unlike values. Amounts count pixels or nuclei."""

    @abstractmethod
    def error_names(self, target: str) -> tuple[str, str, str]:
        """What the three maps of `errors` show."""

    @abstractmethod
    def write_regions(
        self, features: Features, prediction: Prediction, size: Size, properties: Sequence[str]
    ) -> np.ndarray:
        """Write the regions that `predict` outlines, with their labels' properties. Returns each label's pixels."""

    @abstractmethod
    def is_target(self, score: float) -> bool:
        """Whether `predict` writes a nucleus with this score as the target."""

    @abstractmethod
    def summary(self, method: Method, classes: Classes, nuclei: Mapping[str, float]) -> dict[str, float]:
        """A slide's columns of summary.csv before its regions are added. `nuclei` sums `all`, `target` and `mm2`."""


def comparisons(case: OpenCase, prediction: Prediction, truth: Annotation | None = None) -> Iterator[Comparison]:
    """Of the blocks that hold labels. A case without any still has one, of a pixel."""
    truth = truth or case.annotation
    grid = truth.size
    mpp = case.slide.mpp * case.slide.size.width / grid.width
    for box in truth.boxes or [Box(0, 0, 1, 1)]:
        yield Comparison(box, truth.classes, mpp, truth.read, prediction, grid)


def area_column(name: str) -> str:
    return "tissue_class_mm2" if name == "tissue" else f"{name}_mm2"
