"""Nuclei: each is found as an object of its own, and PQ ranks."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from histobench.api import (
    IGNORE,
    Box,
    Classes,
    Labelled,
    Method,
    Metric,
    Nuclei,
    NucleusMetric,
    OpenCase,
    Overlaps,
    Size,
)
from histobench.labels import Piece, Prediction
from histobench.labels.annotation import BLOCK_PX
from histobench.labels.nuclei import REACH_UM, components
from histobench.labels.writing import Features
from histobench.tasks.rules import Counts, Errors, TaskRules, Terms, area_column


class NucleusRules(TaskRules):
    score_name, finds_nuclei = "PQ", True
    score_meaning = (
        "PQ, or panoptic quality, says how well single nuclei were found and outlined. It multiplies the F1 score of "
        "their detection by the mean overlap (IoU) of those that match. It runs from 0 to 1, which is perfect."
    )

    def usual_score(self, target: str) -> str:
        return "pq"

    def background(self, classes: Classes) -> int:
        """Between nuclei lies the other class, where there is just one."""
        return 1 - classes.target_index if len(classes.names) == 2 else IGNORE

    def piece(
        self, answer: Labelled | Nuclei, whole: Box, core: Box, cell_px: int, classes: Classes, counts: Counts
    ) -> Piece:
        if isinstance(answer, Nuclei):
            nuclei = Nuclei(answer.ids * counts(whole, cell_px), np.asarray(answer.scores), answer.measurements)
        else:
            nuclei = _connected((answer.labels == classes.target_index) & counts(whole, cell_px), answer.scores)
        nuclei = nuclei.only(_begins_in(nuclei, core.within(whole)))
        labels = np.where(nuclei.ids > 0, np.uint8(classes.target_index), np.uint8(IGNORE))
        scores = np.append(0, nuclei.scores).astype(np.float32)[nuclei.ids]
        return Piece(whole, cell_px, labels, scores, nuclei, is_cut=whole == core and isinstance(answer, Labelled))

    def terms(
        self, case: OpenCase, prediction: Prediction, confusion: np.ndarray, metrics: Mapping[str, Metric]
    ) -> Terms:
        overlaps = overlaps_of(case, prediction)
        own = {name: each for name, each in metrics.items() if isinstance(each, NucleusMetric)}
        statistics = {name: np.asarray(each.count_nuclei(overlaps)) for name, each in own.items()}
        return Terms(*overlaps.pq_terms, statistics, (len(overlaps.true_px), len(overlaps.predicted_px)))

    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        overlaps = overlaps_of(case, prediction)
        matched = overlaps.predicted_ids[overlaps.predicted[overlaps.matched]]
        missed = np.delete(overlaps.true_ids, overlaps.true[overlaps.matched])
        spurious = np.setdiff1d(overlaps.predicted_ids, matched)

        def read(box: Box, grid: Size) -> list[np.ndarray]:
            scored = case.annotation.read(box, grid) != IGNORE
            true, predicted = case.annotation.nuclei(box, grid) * scored, prediction.nuclei(box, grid) * scored
            kinds = (predicted, matched), (true, missed), (predicted, spurious)
            return [np.isin(ids, chosen) * ids for ids, chosen in kinds]

        return read, [len(matched), len(missed), len(spurious)]

    def error_names(self, target: str) -> tuple[str, str, str]:
        return "matched", "missed", "spurious"

    def write_regions(
        self, features: Features, prediction: Prediction, size: Size, properties: Sequence[str]
    ) -> np.ndarray:
        return np.zeros(len(properties))

    def is_target(self, score: float) -> bool:
        return True

    def summary(self, method: Method, classes: Classes, nuclei: Mapping[str, float]) -> dict[str, float]:
        return {area_column(classes.target): nuclei.get("mm2", 0.0), "nuclei": nuclei.get("all", 0)}


def overlaps_of(case: OpenCase, prediction: Prediction) -> Overlaps:
    """What lies around the labelled boxes is read too, for a predicted nucleus may lie mostly there."""
    annotation, grid = case.annotation, case.annotation.size
    reach_px = math.ceil(REACH_UM / case.slide.mpp * grid.width / case.slide.size.width)
    near = [box.grown(reach_px) for box in annotation.boxes]
    boxes = filter(None, (tile.shrunk_to(near) for tile in Box(0, 0, *grid).tiles(BLOCK_PX)))
    return Overlaps.of(
        (np.where(annotation.read(box) == IGNORE, -1, annotation.nuclei(box)), prediction.nuclei(box, grid))
        for box in boxes
    )


def _connected(is_target: np.ndarray, scores: np.ndarray) -> Nuclei:
    ids = components(is_target)
    return Nuclei(ids, np.bincount(ids.ravel(), scores.ravel())[1:] / np.bincount(ids.ravel())[1:])


def _begins_in(nuclei: Nuclei, core: Box) -> np.ndarray:
    """A nucleus belongs to the one block whose core holds its first pixel."""
    pixels, first = np.flatnonzero(nuclei.ids), np.full(len(nuclei.scores) + 1, nuclei.ids.size)
    np.minimum.at(first, nuclei.ids.ravel()[pixels], pixels)
    y, x = np.divmod(first[1:], nuclei.ids.shape[1])
    return (core.y <= y) & (y < core.y + core.height) & (core.x <= x) & (x < core.x + core.width)
