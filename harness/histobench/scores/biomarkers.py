"""How well each patient's predicted biomarker agrees with the reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Biomarker, Column, Question, Task
from histobench.cohort.question import Amounts
from histobench.measures import Key, Measure, Tallies, Values, ratio
from histobench.tasks import TASKS

NO_SPREAD = 1e-12
MEANINGS = {
    "error": "The error is the mean absolute difference between a patient's predicted {0} and the reference.",
    "bias": "The bias is the mean of each patient's predicted {0} less the reference. It is best near 0.",
    "icc": "The ICC is the intraclass correlation of the predicted {0} with the reference, by patient. It is two-way, "
    "for absolute agreement and a single rater, and 1 is perfect.",
    "kappa": "Cohen's kappa is the agreement beyond chance on whether a patient's {0} is {1} or more. 1 is perfect.",
}


@dataclass(frozen=True, eq=False)
class Agreement(Measure):
    """`stated` has the reference of each case's patient by its image, if the biomarker has a column."""

    name: str
    task: Task
    question: Question
    stated: Mapping[str, float]

    @property
    def biomarker(self) -> Biomarker:
        return self.question.biomarkers[self.name]

    @property
    def title(self) -> str:
        return self.biomarker.title or self.name

    @property
    def unit(self) -> str:
        return "per mm²" if self.biomarker.density else ""

    @property
    def definition(self) -> str:
        own, words = self.biomarker, TASKS[self.task].words
        counted, share, whole = (
            " plus ".join(sorted(self.question.members(each))) for each in (own.density, own.share, own.of)
        )
        if own.density:
            what = f"the number of {words.objects} of the class {counted} per mm²"
        else:
            what = f"the {words.amount} of {share} divided by that of {whole or 'all classes'}"
        if not own.regions:
            return f"The {self.title} is {what}, over all of a patient's cases."
        reference = "" if own.column else " Its reference counts the annotated cells in those same predicted regions."
        return (
            f"The {self.title} is {what}, in the predicted {' plus '.join(own.regions)} of a patient's "
            f"cases.{reference}"
        )

    @property
    def columns(self) -> dict[str, Column]:
        most = math.inf if self.biomarker.density else 1
        columns = {
            "error": Column(f"{self.title} error", self.unit, 0, most, "lower"),
            "bias": Column(f"{self.title} bias", self.unit, -most, most, "zero"),
            "icc": Column(f"{self.title} ICC", low=-1),
        }
        if self.biomarker.cutoff is not None:
            columns["kappa"] = Column(f"{self.title} kappa", low=-1)
        return {f"{self.name}_{ending}": column for ending, column in columns.items()}

    def meaning(self, name: str) -> str:
        return MEANINGS[name.removeprefix(f"{self.name}_")].format(self.title, self.biomarker.cutoff)

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        own = self.biomarker
        return [self.question.members(own.share or own.density), self.question.members(own.of or classes)]

    def is_told_by(self, name: str, classes: Sequence[str], predicted: Sequence[str]) -> bool:
        some = Amounts(np.ones((1, len(classes) + 1)), np.ones((1, len(classes))), np.ones(1))
        above, _ = self.question.terms(self.name, classes, predicted, some)
        return bool(np.isfinite(above).all())

    def values(self, tallies: Tallies, key: Key = "patient") -> tuple[np.ndarray, np.ndarray]:
        """Each group's reference and prediction, over all its cases. Either is NaN where it is unknown."""
        names = tallies.classes.names
        true, said = TASKS[self.task].amounts(tallies, self.biomarker)
        counted = np.ones(len(tallies.cases), bool) if self.biomarker.column else tallies.is_annotated
        terms = self.question.terms(self.name, names, tallies.predicted, said)
        above, below = (tallies.sums(each * counted, key) for each in terms)
        predicted = np.where(below == 0, 0, ratio(above, below))  # leaving out a patient with none would reward that
        if self.biomarker.column:
            whole = {image: value for image, value in self.stated.items() if image not in tallies.partial}
            stated = np.array([whole.get(case.image, math.nan) for case in tallies.cases])
            return ratio(tallies.sums(np.nan_to_num(stated), key), tallies.sums(np.isfinite(stated), key)), predicted
        terms = self.question.terms(self.name, names, names, true)
        return ratio(*(tallies.sums(each * counted, key) for each in terms)), predicted

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray | None:
        """A site's are the sums of its patients'."""
        if key == "site":
            sites, places = tallies.groups(key)
            parts = [self.terms(tallies.where((places == site).tolist()), "patient") for site in range(len(sites))]
            sums = [each.sum(axis=0) for each in parts if each is not None]
            return np.array(sums) if sums else None
        reference, predicted = self.values(tallies, key)
        if np.isnan(predicted).any():
            return None
        is_known = np.isfinite(reference)
        x, y = np.nan_to_num(reference), predicted
        is_high, is_called_high = (np.round(each, 12) >= (self.biomarker.cutoff or 0) for each in (x, y))
        moments = is_known, abs(y - x), x, y, (y + x) ** 2, (y - x) ** 2
        return np.column_stack([*moments, is_high, is_called_high, is_high == is_called_high]) * is_known[:, None]

    def reduce(self, totals: np.ndarray, tallies: Tallies) -> Values:
        count = totals[:, 0]
        means = ratio(totals[:, 1:], count[:, None])
        error, x, y, sum_squares, difference_squares, high, called_high, agreed = means.T
        # The mean squares of a two-way analysis of variance with two raters (Shrout and Fleiss, 1979).
        between = ratio(count * (sum_squares - (y + x) ** 2), 2 * (count - 1))
        residual = ratio(count * (difference_squares - (y - x) ** 2), 2 * (count - 1))
        total = between + residual + (y - x) ** 2 - ratio(2 * residual, count)
        by_chance = high * called_high + (1 - high) * (1 - called_high)
        values = {
            "error": error,
            "bias": y - x,
            "icc": ratio(between - residual, np.where(total > NO_SPREAD, total, 0)),
            "kappa": ratio(agreed - by_chance, np.where(count > 1, 1 - by_chance, 0)),
        }
        return {f"{self.name}_{ending}": each for ending, each in values.items()}

    def holds(self, terms: np.ndarray, own: Values, name: str) -> np.ndarray:
        return terms[:, 0] > 0

    def sizes(self, terms: np.ndarray, own: Values, whole: Values, without: Values, name: str) -> np.ndarray:
        return terms[:, 0]

    def covers(self, tallies: Tallies) -> np.ndarray:
        return np.isfinite(self.values(tallies)[0])[tallies.groups("patient")[1]]
