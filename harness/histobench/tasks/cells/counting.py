"""A case's cells against its annotation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from histobench.api import IGNORE, Box, CellMetric, Cells, Matching, Metric, OpenCase, Size, dice_terms
from histobench.labels import Prediction
from histobench.labels.annotation import values_at
from histobench.store import Census
from histobench.tasks.cells.discs import Discs
from histobench.tasks.cells.prediction import CellPrediction
from histobench.tasks.rules import Errors, Tally, pixel_mm2_of


def matching_of(case: OpenCase, prediction: Prediction) -> Matching:
    extent, mpp = case.extent, case.slide.mpp
    true, predicted = case.annotation.cells, _on_slide(case, prediction)
    scale = np.divide(extent.size, case.slide.size)
    return Matching(
        true.moved(scale=mpp),
        predicted.moved(scale=mpp),
        extent.holds(true.centres * scale),
        extent.holds(predicted.centres * scale),
        extent.labelled_px * pixel_mm2_of(case),
        extent.classes.match_um,
    )


def tally(case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
    """Its terms are those of the F1 of all classes together."""
    matching = matching_of(case, prediction)
    confusion, census = matching.confusion, _census(case, prediction, matching)
    own = {name: each for name, each in metrics.items() if isinstance(each, CellMetric)}
    statistics = {name: np.asarray(each.count_cells(matching)) for name, each in own.items()}
    details: dict[str, Any] = {"census": census, "target_mm2": None, "false_positive_mm2": None}
    if not case.is_annotated:
        confusion = np.zeros_like(confusion)
        details["tissue_mm2"] = [*[0.0] * len(case.extent.classes.names), matching.field_mm2]
    terms = dice_terms(confusion.trace(), confusion[:-1].sum(), confusion[:, :-1].sum())
    return Tally(confusion, statistics, float(terms[0]), float(terms[1]), details)


def errors(case: OpenCase, prediction: Prediction) -> Errors:
    """The matched, missed, spurious and misclassified cells."""
    matching = matching_of(case, prediction)
    true, predicted, counts = matching.true, matching.predicted, matching.predicted_counts
    is_paired, is_right = matching.partners >= 0, matching.partner_labels == predicted.labels
    kinds = [
        predicted.centres[counts & is_right],
        true.centres[matching.is_missed],
        predicted.centres[counts & ~is_paired],
        predicted.centres[counts & is_paired & ~is_right],
    ]
    discs = [Discs(centres / case.slide.mpp, case.slide.size, case.slide.mpp) for centres in kinds]

    def read(box: Box, grid: Size) -> list[np.ndarray]:
        return [each.read(np.arange(1, len(each.centres) + 1, dtype=np.int32), box, grid) for each in discs]

    return read, list(map(len, kinds))


def _on_slide(case: OpenCase, prediction: Prediction) -> Cells:
    assert isinstance(prediction, CellPrediction)
    return prediction.cells.moved(scale=np.divide(case.slide.size, prediction.size))


def _census(case: OpenCase, prediction: Prediction, matching: Matching) -> Census:
    extent, regions, classes = case.extent, prediction.regions, len(case.extent.classes.names)
    names = regions.names if regions else ()

    def kinds(box: Box) -> np.ndarray:
        assert regions
        return regions.read(box, extent.size)

    def counted(cells: Cells, kept: np.ndarray) -> list[list[int]]:
        points = cells.centres[kept] / case.slide.mpp * np.divide(extent.size, case.slide.size)
        inside = points.clip(0, np.subtract(extent.size, 1))
        places = values_at(kinds, inside) if regions else np.zeros(len(points), int)
        counts = np.zeros((len(names) + 1, classes), int)
        np.add.at(counts, (places, cells.labels[kept]), 1)
        return counts.tolist()

    mm2 = [matching.field_mm2]
    if regions:
        pixels = np.zeros(len(names) + 1)
        for box in extent.boxes:
            pixels += np.bincount(kinds(box)[extent.read(box) != IGNORE], minlength=len(pixels))
        mm2 = (pixels * pixel_mm2_of(case)).tolist()
    return Census(
        regions=list(names),
        mm2=mm2,
        true=counted(matching.true, matching.true_counts),
        predicted=counted(matching.predicted, matching.predicted_counts),
        found=counted(matching.predicted, matching.predicted_in_field),
    )
