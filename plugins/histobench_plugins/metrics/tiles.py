"""Scores over pure tiles, as the tile CNN's paper reports them."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from histobench.api import IGNORE, Classes, Column, Comparison, Metric


@dataclass
class Tiles(Metric):
    """Of the tiles on a grid from the slide's origin, those with a share `purity` of the target or of the rest.

    A tile is called what most of its labelled pixels are called. The two kinds count equally, however many each has.
    """

    size_um: Annotated[float, Field(ge=1, le=1000)] = 128.0
    purity: Annotated[float, Field(gt=0.5, le=1)] = 0.9

    columns = {
        f"tile_{name.lower()}": Column(f"tile {name}")
        for name in ("accuracy", "precision", "recall", "specificity", "F1")
    }

    def count(self, block: Comparison) -> np.ndarray:
        """(2, 2): the rest and the target, by what they were called. A tile counts at its first labelled pixel."""
        side = max(1.0, self.size_um / block.mpp)
        margin = math.ceil(side)
        truth, predicted = block.around(margin)
        box, target = block.box, block.classes.target_index
        counts = np.zeros((2, 2), np.int64)
        for top, bottom in _edges(box.y, box.height, side, margin):
            for left, right in _edges(box.x, box.width, side, margin):
                labels = truth[top:bottom, left:right]
                labelled, share = labels != IGNORE, np.mean(labels == target)
                y, x = np.add(np.unravel_index(labelled.argmax(), labels.shape), (top - margin, left - margin))
                if max(share, labelled.mean() - share) >= self.purity and 0 <= y < box.height and 0 <= x < box.width:
                    said = np.mean(predicted[top:bottom, left:right][labelled] == target)
                    counts[int(share > 0.5), int(said >= 0.5)] += 1
        return counts

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        with np.errstate(invalid="ignore"):
            (specificity, false), (missed, recall) = total / total.sum(axis=1, keepdims=True)
            return {
                "tile_accuracy": (specificity + recall) / 2,
                "tile_precision": recall / (recall + false),
                "tile_recall": recall,
                "tile_specificity": specificity,
                "tile_f1": 2 * recall / (2 * recall + false + missed),
                "tiles": float(total.sum()),
            }


def _edges(start: int, length: int, side: float, margin: int) -> list[tuple[int, int]]:
    """Of the tiles that meet a block, along one axis, counted from its margin."""
    tiles = range(math.floor(start / side), math.ceil((start + length) / side))
    return [(math.ceil(tile * side) - start + margin, math.ceil((tile + 1) * side) - start + margin) for tile in tiles]
