"""Regions: each pixel takes a class, and the target's Dice ranks."""

from collections.abc import Mapping, Sequence

import numpy as np

from histobench.api import IGNORE, Box, Classes, Labelled, Method, Metric, Nuclei, OpenCase, Size, dice_terms
from histobench.labels import Piece, Prediction
from histobench.labels.outlines import write_prediction
from histobench.labels.writing import Features
from histobench.tasks.rules import Counts, Errors, TaskRules, Terms, area_column


class RegionRules(TaskRules):
    score_name, finds_nuclei = "Dice", False
    score_meaning = (
        "Dice is the overlap of the predicted and the annotated {target}: twice their shared area, divided by the sum "
        "of their areas. It runs from 0 for no overlap to 1 for a perfect one."
    )

    def usual_score(self, target: str) -> str:
        return f"dice_{target}"

    def background(self, classes: Classes) -> int:
        return IGNORE

    def piece(
        self, answer: Labelled | Nuclei, whole: Box, core: Box, cell_px: int, classes: Classes, counts: Counts
    ) -> Piece:
        assert isinstance(answer, Labelled)
        (labels, scores), counted = (each[core.within(whole).slices] for each in answer), counts(core, cell_px)
        if counted.all():
            return Piece(core, cell_px, labels, scores.copy())
        return Piece(core, cell_px, np.where(counted, labels, np.uint8(IGNORE)), scores * counted)

    def terms(
        self, case: OpenCase, prediction: Prediction, confusion: np.ndarray, metrics: Mapping[str, Metric]
    ) -> Terms:
        target = case.annotation.classes.target_index
        above, below = dice_terms(confusion[target, target], confusion[target].sum(), confusion[:, target].sum())
        return Terms(above, below, {})

    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        target = case.annotation.classes.target_index

        def read(box: Box, grid: Size) -> list[np.ndarray]:
            truth = case.annotation.read(box, grid)
            true, called = truth == target, (prediction.labels(box, grid) == target) & (truth != IGNORE)
            return [true & called, true & ~called, called & ~true]

        found = int(confusion[target, target])
        return read, [found, int(confusion[target].sum()) - found, int(confusion[:, target].sum()) - found]

    def error_names(self, target: str) -> tuple[str, str, str]:
        return f"{target} found", f"{target} missed", f"false {target}"

    def write_regions(
        self, features: Features, prediction: Prediction, size: Size, properties: Sequence[str]
    ) -> np.ndarray:
        return write_prediction(features, prediction, size, properties)

    def is_target(self, score: float) -> bool:
        return bool(score >= 0.5)

    def summary(self, method: Method, classes: Classes, nuclei: Mapping[str, float]) -> dict[str, float]:
        counts = {"nuclei": nuclei["all"], f"{classes.target}_nuclei": nuclei["target"]} if nuclei else {}
        return {area_column(name): 0.0 for name in method.predicted_classes(classes)} | counts
