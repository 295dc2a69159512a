"""Metrics of whole nuclei. Each is pooled over all of a split's nuclei, unless its name says `image_mean`."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import Classes, Column, NucleusMetric, Overlaps, dice_terms


@dataclass
class PanopticQuality(NucleusMetric):
    """Binary PQ (Kirillov et al., 2019): detection F1 times `sq`, the mean IoU of the pairs matched above 0.5."""

    columns = {"pq": Column("PQ"), "sq": Column("segmentation quality"), "pq_image_mean": Column("mean PQ by image")}

    def count_nuclei(self, overlaps: Overlaps) -> np.ndarray:
        return np.array([*_with_own_ratio(*overlaps.pq_terms), len(overlaps.matched_iou)])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return {"pq": _ratio(*total[:2]), "sq": _ratio(total[0], total[4]), "pq_image_mean": _ratio(*total[2:4])}


@dataclass
class Detection(NucleusMetric):
    """A nucleus is found where its IoU with a predicted one is above 0.5, not by the distance of their centres."""

    columns = {f"detection_{name.lower()}": Column(f"detection {name}") for name in ("F1", "precision", "recall")}

    def count_nuclei(self, overlaps: Overlaps) -> np.ndarray:
        return np.array([len(overlaps.matched_iou), len(overlaps.true_px), len(overlaps.predicted_px)])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        matched, true, said = total
        return {
            "detection_f1": _ratio(*dice_terms(matched, true, said)),
            "detection_precision": _ratio(matched, said),
            "detection_recall": _ratio(matched, true),
        }


@dataclass
class Aji(NucleusMetric):
    """The aggregated Jaccard index as Kumar et al. (2017) have it, not AJI+: a prediction may serve several nuclei."""

    columns = {"aji": Column("AJI"), "aji_image_mean": Column("mean AJI by image")}

    def count_nuclei(self, overlaps: Overlaps) -> np.ndarray:
        by_iou = np.lexsort([overlaps.shared_px, overlaps.iou])[::-1]
        met, first = np.unique(overlaps.true[by_iou], return_index=True)
        best = by_iou[first]
        missed_px = np.delete(overlaps.true_px, met).sum()
        unused_px = np.delete(overlaps.predicted_px, overlaps.predicted[best]).sum()
        union_px = overlaps.union_px[best].sum() + missed_px + unused_px
        return np.array(_with_own_ratio(overlaps.shared_px[best].sum(), union_px))

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return {"aji": _ratio(*total[:2]), "aji_image_mean": _ratio(*total[2:])}


def _with_own_ratio(above: float, below: float) -> list[float]:
    """The terms of the pooled ratio, and of the mean over images. One without any nucleus is left out."""
    return [float(above), float(below), above / below if below else 0.0, float(below > 0)]


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below else math.nan
