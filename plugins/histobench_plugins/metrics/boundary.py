"""How well outlines agree (Csurka, Larlus and Perronnin, "What is a good evaluation measure…", 2013)."""

import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from histobench.api import IGNORE, Classes, Column, Comparison, Metric

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass
class Boundary(Metric):
    """The F1 of the target's outline pixels, where one is found if the other outline is within `tolerance_um`."""

    tolerance_um: Annotated[float, Field(ge=0, le=200)] = 10.0

    def describe(self, classes: Classes) -> dict[str, Column]:
        return {f"boundary_f1_{self.tolerance_um:g}um": Column(f"boundary F1 at {self.tolerance_um:g} µm")}

    def count(self, block: Comparison) -> np.ndarray:
        """(2, 2): for the true and the predicted outline, the pixels that are near the other, and all of them."""
        tolerance_px = self.tolerance_um / block.mpp
        margin = math.ceil(tolerance_px) + 1
        truth, predicted = block.around(margin)
        labelled, target = truth != IGNORE, block.classes.target_index
        true, said = (_outline(labels == target, labelled) for labels in (truth, predicted))
        core = np.s_[margin:-margin, margin:-margin]
        return np.array([_matched(true, said, core, tolerance_px), _matched(said, true, core, tolerance_px)])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        recall, precision = total[:, 0] / total[:, 1].clip(1)
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return {f"boundary_f1_{self.tolerance_um:g}um": f1 if total.any() else math.nan}


def _outline(inside: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The pixels inside that have a labelled neighbour outside. So the edge of an ignored area is no outline."""
    return inside & labelled & cv2.dilate((labelled & ~inside).view(np.uint8), CROSS).view(bool)


def _matched(own: np.ndarray, other: np.ndarray, core: tuple[slice, slice], tolerance_px: float) -> np.ndarray:
    if not (own[core].any() and other.any()):
        return np.array([0, np.count_nonzero(own[core])])
    distances = cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[core][own[core]]
    return np.array([np.count_nonzero(distances <= tolerance_px + 1e-4), len(distances)])
