"""How far apart the true and the predicted outlines lie."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from histobench.api import IGNORE, Box, CaseMetric, Classes, Column, Comparison
from histobench_plugins.metrics.boundary import CROSS


@dataclass
class Hd95(CaseMetric):
    """The larger 95th percentile of the distances from each outline to the other, as MONAI has it.

    It is a mean over the cases whose truth holds the target. Where none is predicted, the distance is undefined, and
    leaving the case out would reward that. So it counts as the diagonal of what is labelled.
    """

    tasks = ("regions",)
    columns = {"hd95_um": Column("HD95", "µm", 0, math.inf, "lower")}
    definition = (
        "HD95 was the larger of the two directed 95th percentiles of the distances between the outlines, averaged over "
        "the cases with the target. A case in which none was found counted as the diagonal of its labelled area."
    )

    def count_case(self, blocks: Iterable[Comparison]) -> np.ndarray:
        """The distance in µm, and whether the case counts."""
        from scipy.spatial import KDTree

        outlines, boxes = [], []
        for block in blocks:
            truth, predicted = block.around(1)
            target, mpp = block.classes.target_index, block.mpp
            outlines.append([_outline((each == target) & (truth != IGNORE), block.box) for each in (truth, predicted)])
            x, y, width, height = cv2.boundingRect((truth[1:-1, 1:-1] != IGNORE).view(np.uint8))
            if width:
                boxes.append(Box(block.box.x + x, block.box.y + y, width, height))
        true, said = map(np.concatenate, zip(*outlines, strict=True))
        if not len(true):
            return np.zeros(2)
        if not len(said):
            return np.array([mpp * math.hypot(Box.around(boxes).width, Box.around(boxes).height), 1])
        each_way = (KDTree(one).query(other)[0] for one, other in [(true, said), (said, true)])
        return np.array([mpp * max(np.percentile(distances, 95) for distances in each_way), 1])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return {"hd95_um": total[0] / total[1] if total[1] else math.nan}


def _outline(inside: np.ndarray, box: Box) -> np.ndarray:
    """(points, 2) on the case's grid, from a mask of the box with a margin of one pixel."""
    edge = inside & ~cv2.erode(inside.view(np.uint8), CROSS).view(bool)
    return np.add(np.argwhere(edge[1:-1, 1:-1]), (box.y, box.x))
