"""The threshold, or the weight of each class, that does best on a sample of val's pixels."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from histobench.api import Annotation, Box, Labelled, OpenCase, Size, nearest
from histobench.labels import Piece, Prediction
from histobench.tasks.choosing import HUNDREDTHS, Rule, Trial, best_weights
from histobench.tasks.rules import pixel_mm2_of

SAMPLED_PIXELS = 2**21
"""Of all val cases together. Each rule is tried on a regular sample of about so many."""


class Coarse(Annotation):
    """Every `step`th pixel of another annotation. It keeps what it has read."""

    def __init__(self, whole: Annotation, step: int) -> None:
        super().__init__(whole.path, Size(*(max(1, side // step) for side in whole.size)), whole.classes)
        self._whole = whole
        self._places = nearest(Box(0, 0, *self.size), self.size, whole.size)
        self.read = cache(super().read)  # type: ignore[method-assign]

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._whole.labels_at(self._places[0][rows], self._places[1][columns])

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._whole.nuclei_at(self._places[0][rows], self._places[1][columns])

    def _blocks(self) -> Iterator[Box]:
        labelled = [box.scaled(self._whole.size, self.size) for box in self._whole.boxes]
        return filter(None, (block.shrunk_to(labelled) for block in super()._blocks()))


@dataclass(frozen=True)
class Sample:
    """A val case on a coarse grid, with the method's scores in each of its boxes."""

    case: OpenCase
    scores: dict[Box, np.ndarray]


def choose(trial: Trial) -> tuple[Rule, float]:
    samples = _samples(trial)

    @cache
    def value(rule: Rule) -> float:
        return trial.value([sample.case for sample in samples], (_decided(trial, sample, rule) for sample in samples))

    if len(trial.predicted) == 1:
        best = max((Rule(each / 100) for each in HUNDREDTHS), key=lambda rule: trial.merit(value(rule)))
    else:
        best = Rule(weights=best_weights(trial.tied, lambda weights: trial.merit(value(Rule(weights=weights)))))
    own_value = value(Rule(trial.method.threshold))
    if trial.merit(value(best)) > trial.merit(own_value):
        return best, value(best)
    return Rule(), own_value


def _samples(trial: Trial) -> list[Sample]:
    samples = []
    total_mm2 = sum(
        case.slide.area_mm2 * sum(box.area for box in case.extent.boxes) / case.extent.size.area for case in trial.cases
    )
    for case in trial.tracked():
        step = math.ceil(math.sqrt(total_mm2 / pixel_mm2_of(case) / SAMPLED_PIXELS))
        coarse = copy.copy(case)
        coarse.extent = Coarse(case.extent, max(1, step))
        if case.is_annotated:
            coarse.annotation = coarse.extent
        maps = trial.class_scores(case)
        read = {box: [each.scores(box, coarse.extent.size) for each in maps] for box in coarse.extent.boxes}
        samples.append(Sample(coarse, {box: np.stack(own, axis=2) for box, own in read.items() if own}))
        case.slide.forget()
    return samples


def _decided(trial: Trial, sample: Sample, rule: Rule) -> Prediction:
    prediction, classes = Prediction(sample.case.extent.size), trial.setup.classes
    for box, scores in sample.scores.items():
        own = scores[..., 0] if trial.method.target_only else scores
        prediction.add(Piece(box, 1, *Labelled.of(own, classes.target_index, *rule)))
    return prediction.renamed(classes, trial.classes)
