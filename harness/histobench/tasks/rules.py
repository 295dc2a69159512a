"""What differs between the tasks, in the order of a run. `AnnotationRules` has what comes before."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from histobench.api import Answer, Method, Metric, Setup
from histobench.cohort import Biomarker, OpenCase, Question
from histobench.cohort.question import Amounts
from histobench.labels import Annotation, Classes, Piece, Prediction
from histobench.labels.reading import AnnotationRules
from histobench.measures import Measure, Tallies
from histobench.ownership import OwnFiles
from histobench.slides import Box, Size, Slide
from histobench.store import CaseScore
from histobench.tasks.choosing import Rule, Trial
from histobench.tasks.overlays import Key, Overlay

WhereItCounts = Callable[[Box, int], np.ndarray]
"""From a box of a coarse grid and its side in pixels, to whether each of its squares lies on the slide's tissue."""
Errors = tuple[Callable[[Box, Size], list[np.ndarray]], list[int]]
"""Of what was found, and of each kind of error: their maps of any box of any grid, and the amount of each."""
Row = Mapping[str, Any]
"""A slide's columns of summary.csv."""


class Tally(NamedTuple):
    """One case's counts. `details` are the further fields of its `CaseScore`."""

    confusion: np.ndarray
    statistics: dict[str, np.ndarray]
    numerator: float
    denominator: float
    details: dict[str, Any]


class CaseTerms(Protocol):
    """Those of a case, or of several together."""

    @property
    def numerator(self) -> float: ...

    @property
    def denominator(self) -> float: ...

    @property
    def confusion(self) -> Any: ...


class Words(NamedTuple):
    """How pages and papers speak of a task."""

    score: str
    """The usual score. Like the other words, it may hold {target}."""
    short_score: str
    counting: str
    """A sentence of methods.md. It may hold {match_um}, and {citation} for the `reference`."""
    reference: str
    unit: str
    """Of a case's errors."""
    amount: str
    """What a share and the confusion matrix measure."""
    objects: str = ""
    """What it counts, if it counts objects."""
    left_out: str = "What lies in no outline is ignored."
    by_class: str = "Dice"
    """The score that each class has."""
    picture: str = "prediction"
    """What the third picture of a case shows."""
    unmatched: tuple[str, str] = ("no class", "")
    """The confusion matrix's last column, and its further row if it has one."""


@dataclass(frozen=True)
class Output:
    """One slide of `predict`, whose files begin with `name`. `stream` gives a method's pieces of it to a function."""

    slide: Slide
    method: Method
    setup: Setup
    stream: Callable[[Method, Setup, Callable[[Piece], None]], None]
    files: OwnFiles
    name: str
    colours: str
    probabilities: bool
    show: Callable[[str, int, int], None]

    @property
    def mpp(self) -> float:
        """The method's."""
        return self.method.geometry.mpp or self.slide.mpp

    @property
    def tissue_mm2(self) -> float:
        return float(self.slide.tissue.mean()) * self.slide.area_mm2


class Written(NamedTuple):
    """One slide's files, as `predict` wrote them with a model of these classes."""

    folder: Path
    row: Row
    slide: Slide
    classes: Classes

    def path(self, ending: str) -> Path:
        return self.folder / (Path(self.row["name"]).name + ending)


class Inside(NamedTuple):
    """Whether each pixel of a box of some grid lies inside an outline."""

    pixels: np.ndarray
    box: Box
    grid: Size

    def holds(self, points: np.ndarray, size: Size) -> np.ndarray:
        """Of (n, 2) points on a slide of `size`."""
        x, y = np.floor(points * self.grid / size - (self.box.x, self.box.y)).astype(int).T
        is_near = (x >= 0) & (x < self.box.width) & (y >= 0) & (y < self.box.height)
        return is_near & self.pixels[y * is_near, x * is_near]


class TaskRules(AnnotationRules):
    words: ClassVar[Words]
    scoring_rules: ClassVar[int]
    """Raise it when the same predictions would be counted otherwise. test_rules.py pins it."""
    may_go_untrained: ClassVar[bool] = False
    """Whether a method that needs no labels serves it without training."""
    all_endings: ClassVar[tuple[str, ...]]
    """Of the files that `predict` may write for a slide."""

    @property
    def counts_objects(self) -> bool:
        """Then a prediction is of whole objects, which reach into a block's margin."""
        return bool(self.words.objects)

    # Predicting

    @abstractmethod
    def empty_prediction(self, size: Size, mpp: float, classes: Classes, memory_bytes: int | None = None) -> Prediction:
        """Over a slide that has `size` at `mpp`."""

    @abstractmethod
    def piece(
        self, answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts, for_files: bool
    ) -> Piece:
        """The part of an answer that is its block's to give. Raises a UserError if the answer is not of this task."""

    @abstractmethod
    def as_prediction(self, annotation: Annotation, mpp: float) -> Prediction:
        """Another reader's."""

    # Counting and ranking

    @abstractmethod
    def tally(self, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally: ...

    @abstractmethod
    def usual_score(self, target: str) -> str:
        """The column that ranks unless the user names another."""

    @abstractmethod
    def usual_value(self, cases: Sequence[CaseTerms]) -> float: ...

    @abstractmethod
    def measures(self, classes: Classes, question: Question) -> list[Measure]:
        """Those that every record gives, whatever its metrics."""

    @abstractmethod
    def table_columns(self, classes: Classes, question: Question) -> list[str]:
        """Those that stand beside the score, so that it hides no collapse of one class."""

    @abstractmethod
    def amounts(self, tallies: Tallies, biomarker: Biomarker) -> tuple[Amounts, Amounts]:
        """The true and the predicted ones that a biomarker is worked out from."""

    @abstractmethod
    def case_errors(self, case: CaseScore, target: int) -> tuple[float, float, float]:
        """How much there is to find, how much of it was missed, and how much was falsely found."""

    # Choosing on val

    @abstractmethod
    def best_threshold(self, predictions: Iterable[tuple[OpenCase, Prediction]]) -> float:
        """As `Context.best_threshold`."""

    @abstractmethod
    def choose(self, trial: Trial) -> tuple[Rule, float]:
        """The rule that does best by the user's score, and its value. The method's own stays unless it is beaten."""

    def checkpoint_score(self, trial: Trial) -> float:
        return trial.as_it_stands()

    # Looking

    @abstractmethod
    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        """A map is 0 outside its objects, and those that touch have unlike values. Amounts count pixels or objects."""

    @abstractmethod
    def error_keys(self, target: str) -> list[Key]:
        """What each map of `errors` shows."""

    @abstractmethod
    def marks(self, labels: Annotation | Prediction, classes: Classes, box: Box, grid: Size) -> np.ndarray:
        """uint8 for the viewer. Its values from 1 take the colours of `mark_keys` in turn."""

    @abstractmethod
    def mark_keys(self, classes: Classes) -> list[Key]: ...

    @abstractmethod
    def picture(self, case: OpenCase, prediction: Prediction, box: Box, grid: Size) -> np.ndarray:
        """The labels of a small picture for the board's page."""

    @abstractmethod
    def picture_keys(self, classes: Classes) -> list[Key]: ...

    # The files of `predict`

    @abstractmethod
    def endings(self, probabilities: bool, row: Row) -> list[str]:
        """Of the files that a finished slide has."""

    @abstractmethod
    def write(self, output: Output) -> dict[str, Any]:
        """Returns the slide's areas and counts, as columns of summary.csv."""

    @abstractmethod
    def within(self, written: Written, inside: Inside) -> dict[str, Any]:
        """Those columns and `tissue_mm2`, of the part inside an outline."""

    @abstractmethod
    def row_amounts(self, row: Row, classes: Sequence[str], biomarker: Biomarker) -> tuple[Amounts, list[str]]:
        """From those columns, with the classes that they tell of."""

    @abstractmethod
    def headline(self, row: Row, target: str) -> dict[str, float | None]:
        """Two numbers for the viewer's list, by their titles."""

    @abstractmethod
    def overlay(self, written: Written, probabilities: bool) -> Overlay: ...


def pixel_mm2_of(case: OpenCase) -> float:
    """The area of a pixel of the grid on which the case is counted."""
    return case.slide.area_mm2 / case.extent.size.area


def area_column(name: str) -> str:
    return "tissue_class_mm2" if name == "tissue" else f"{name}_mm2"
