"""The threshold, or the weight of each class, that does best on val by the user's score."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from histobench.api import Annotation, Box, OpenCase, Size, UserError, nearest
from histobench.events import Progressed
from histobench.inference.answers import labelled
from histobench.inference.decisions import Decision
from histobench.inference.stream import class_scores
from histobench.labels import Piece, Prediction
from histobench.planning.transfer import label_table
from histobench.store import identity
from histobench.tasks import TASKS
from histobench.training.judging import Judge

SAMPLED_PIXELS = 2**21
"""Of all val cases together. Each rule is tried on a regular sample of about so many."""
STEPS = sorted(range(-16, 17), key=abs)
"""A weight runs from 1/16 to 16. The smallest change comes first, and so wins a tie."""
STEPS_TO_DOUBLE, PASSES = 4, 4
THRESHOLDS = sorted(np.arange(1, 100).tolist(), key=lambda hundredths: abs(hundredths - 50))


class Coarse(Annotation):
    """Every `step`th pixel of another annotation. It keeps what it has read."""

    def __init__(self, whole: Annotation, step: int) -> None:
        super().__init__(whole.path, Size(*(max(1, side // step) for side in whole.size)), whole.classes)
        self._whole, self._places = whole, nearest(Box(0, 0, *self.size), self.size, whole.size)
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


def choose(judge: Judge) -> Decision:
    """The method's own rule stays, unless another does better."""
    decision, value = _for_nuclei(judge) if TASKS[judge.plan.setup.task].finds_nuclei else _for_regions(judge)
    if math.isnan(value):
        raise UserError(f"The {judge.score.title} is undefined on val, so nothing can be chosen for it.")
    return decision


def checkpoint_score(judge: Judge) -> float:
    """With the rule that would be chosen for it. For nuclei, each other rule would take another prediction of val."""
    return judge.as_it_stands() if TASKS[judge.plan.setup.task].finds_nuclei else _for_regions(judge)[1]


def _for_regions(judge: Judge) -> tuple[Decision, float]:
    samples, names = _samples(judge), judge.goal.question.score

    @cache
    def value(threshold: float | None, weights: tuple[float, ...] | None) -> float:
        predictions = (_decided(judge, sample, threshold, weights) for sample in samples)
        return judge.value([sample.case for sample in samples], predictions)

    judge.send(Progressed("choosing for the score", 0, 1))
    if len(judge.predicted) == 1:
        threshold = max(THRESHOLDS, key=lambda hundredths: judge.merit(value(hundredths / 100, None))) / 100
        best = Decision(score=names, threshold=threshold), value(threshold, None)
    else:
        weights = _best_weights(_tied(judge), lambda weights: judge.merit(value(None, weights)))
        best = Decision(score=names, class_weights=list(weights)), value(None, weights)
    own = Decision(score=names), value(judge.method.threshold, None)
    return max(own, best, key=lambda each: judge.merit(each[1]))


def _for_nuclei(judge: Judge) -> tuple[Decision, float]:
    """Val is predicted again under each threshold: every tenth, and then the two beside the best."""
    method, own = judge.method, judge.method.threshold

    @cache
    def value(threshold: float | None) -> float:
        method.threshold = threshold
        return judge.as_it_stands()

    def merit(threshold: float | None) -> float:
        return judge.merit(value(threshold))

    best = max([own, *(each / 100 for each in THRESHOLDS if each % 10 == 0)], key=merit)
    if best != own and best is not None:
        best = max([best, round(best - 0.05, 2), round(best + 0.05, 2)], key=merit)
    method.threshold = own
    return Decision(score=judge.goal.question.score, threshold=None if best == own else best), value(best)


def _tied(judge: Judge) -> list[list[int]]:
    """The model's classes, in sets that the score does not tell apart. Those share a weight."""
    names = judge.plan.setup.classes.names
    sets = [own for name, measure in judge.score.parts.items() for own in measure.about(name, names)]
    return identity.grouped(range(len(names)), lambda index: tuple(names[index] in own for own in sets))


def _best_weights(tied: Sequence[Sequence[int]], merit: Callable[[tuple[float, ...]], float]) -> tuple[float, ...]:
    """One set's weight at a time, until none changes."""

    def weights(steps: Sequence[int]) -> tuple[float, ...]:
        by_class = {index: step - min(steps) for own, step in zip(tied, steps, strict=True) for index in own}
        return tuple(round(2 ** (by_class[index] / STEPS_TO_DOUBLE), 3) for index in sorted(by_class))

    steps = [0] * len(tied)
    for _ in range(PASSES):
        before = steps
        for index in range(len(tied)):
            tried = [steps, *([*steps[:index], step, *steps[index + 1 :]] for step in STEPS)]
            steps = max(tried, key=lambda each: merit(weights(each)))
        if steps == before:
            break
    return weights(steps)


def _samples(judge: Judge) -> list[Sample]:
    plan, samples = judge.plan, []
    areas_mm2 = [
        case.slide.area_mm2 * sum(box.area for box in case.extent.boxes) / math.prod(case.extent.size)
        for case in judge.cases
    ]
    for case in judge.tracked():
        pixel_mm2 = case.slide.area_mm2 / math.prod(case.extent.size)
        coarse = copy.copy(case)
        coarse.extent = Coarse(case.extent, math.ceil(math.sqrt(sum(areas_mm2) / pixel_mm2 / SAMPLED_PIXELS)) or 1)
        if case.is_annotated:
            coarse.annotation = coarse.extent
        maps = class_scores(judge.method, case.slide, plan.job.block_px, plan.setup, case.extent)
        read = {box: [each.scores(box, coarse.extent.size) for each in maps] for box in coarse.extent.boxes}
        samples.append(Sample(coarse, {box: np.stack(own, axis=2) for box, own in read.items() if own}))
        case.slide.forget()
    return samples


def _decided(judge: Judge, sample: Sample, threshold: float | None, weights: Sequence[float] | None) -> Prediction:
    prediction, classes = Prediction(sample.case.extent.size), judge.plan.setup.classes
    for box, scores in sample.scores.items():
        own = scores[..., 0] if judge.method.target_only else scores
        prediction.add(Piece(box, 1, *labelled(own, classes.target_index, threshold, weights)))
    prediction.relabel(label_table(classes, judge.plan.classes))
    return prediction
