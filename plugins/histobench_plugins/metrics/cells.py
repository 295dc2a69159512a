"""Metrics of cells, beside the F1 that every record gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely

from histobench.api import CellMetric, Classes, Column, Matching

FALSE_PER_MM2 = (10, 20, 50, 100, 200, 300)
BINS, LOGIT_LIMIT = 4096, 16
"""Scores are told apart to 0.008 in their logit, which is 0.002 around one half."""
MATCH_IOU = 0.5


@dataclass
class Froc(CellMetric):
    """For each class, the mean sensitivity at six rates of false alarms, as the TIGER challenge scores lymphocytes."""

    definition = (
        "FROC was a class's mean sensitivity at 10, 20, 50, 100, 200 and 300 false positives per mm², pooled over the "
        "cases, each at the last threshold that stayed at or below its number. For it, only that class's cells were "
        "paired, and only those above the method's own threshold took part."
    )

    def describe(self, classes: Classes) -> Mapping[str, Column]:
        return {f"froc_{name}": Column(f"{name} FROC") for name in classes.names}

    def count_cells(self, matching: Matching) -> np.ndarray:
        """(classes, 2, 1 + BINS): the true cells and then the hits by score; the area in µm² and the false alarms."""
        counts = np.zeros((matching.true.scores.shape[1], 2, 1 + BINS), np.int64)
        for label, own in enumerate(counts):
            own[:, 0] = np.sum(matching.true.labels[matching.true_counts] == label), round(matching.field_mm2 * 1e6)
            own[:, 1:] = [np.bincount(_bins(scores), minlength=BINS) for scores in matching.hits(label)]
        return counts

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        own = zip(classes.names, total, strict=True)
        return {f"froc_{name}": _froc(counts) if name in predicted else math.nan for name, counts in own}


@dataclass
class MeanPanopticQuality(CellMetric):
    """PQ for each class of cells, averaged. It is blank unless the true and the predicted cells all have outlines."""

    columns = {"mpq": Column("mPQ")}
    definition = "Where the cells had outlines, mPQ was the mean over the classes of their pooled panoptic quality."

    def count_cells(self, matching: Matching) -> np.ndarray:
        """(classes, 4): the matches' summed IoU, the true and the predicted cells, and whether outlines are lacking."""
        true, predicted = matching.true, matching.predicted
        counts = np.zeros((true.scores.shape[1], 4))
        if true.outlines is None or predicted.outlines is None:
            return counts + np.array([0, 0, 0, 1])
        for label, own in enumerate(counts):
            truths = true.outlines[matching.true_counts & (true.labels == label)]
            is_own = predicted.labels == label
            iou = _matched_iou(truths, predicted.outlines[is_own])
            own[:3] = iou.sum(), len(truths), np.sum((iou > 0) | matching.predicted_counts[is_own])
        return counts

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        iou, true, said, lacking = total[total[:, 1] > 0].T
        return {"mpq": float(np.mean(2 * iou / (true + said))) if len(true) and not lacking.any() else math.nan}


def _bins(scores: np.ndarray) -> np.ndarray:
    """The highest scores have the first."""
    with np.errstate(divide="ignore"):
        logits = np.log(scores / (1 - scores.clip(max=1)))
    return ((LOGIT_LIMIT - logits) * BINS / (2 * LOGIT_LIMIT)).clip(0, BINS - 1).astype(int)


def _froc(counts: np.ndarray) -> float:
    true, area_um2 = counts[:, 0]
    hits, false = np.pad(counts[:, 1:].cumsum(axis=1), [(0, 0), (1, 0)])
    last = (false * 10**6).searchsorted(np.multiply(FALSE_PER_MM2, area_um2), "right") - 1
    return float(hits[last].mean() / true) if true else math.nan


def _matched_iou(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each predicted outline's IoU with its match, or 0. Where outlines overlap, each keeps only its best match."""
    ours, theirs = shapely.STRtree(true).query(predicted)
    shared = shapely.area(shapely.intersection(predicted[ours], true[theirs]))
    iou = shared / (shapely.area(predicted[ours]) + shapely.area(true[theirs]) - shared)
    best = np.argsort(-iou, kind="stable")[: np.sum(iou > MATCH_IOU)]
    for owners in ours, theirs:
        best = best[np.sort(np.unique(owners[best], return_index=True)[1])]
    return np.bincount(ours[best], iou[best], len(predicted))
