"""Whether the target's score can be read as a probability."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from histobench.api import IGNORE, Classes, Column, Comparison, Metric, Plot


@dataclass
class Calibration(Metric):
    """The expected calibration error and the Brier score of the target against the rest, over the labelled pixels."""

    bins: Annotated[int, Field(ge=2, le=100)] = 10

    tasks = ("regions",)
    columns = {"ece": Column("calibration error", better="lower"), "brier": Column("Brier score", better="lower")}
    definition = (
        "The expected calibration error, in bins of equal width, and the Brier score were of the target's score."
    )

    def count(self, block: Comparison) -> np.ndarray:
        """(4, bins): the pixels, and the sums of their scores, of their truth and of their squared errors."""
        labelled = block.truth != IGNORE
        scores = block.scores[labelled].clip(0, 1)
        truth = block.truth[labelled] == block.classes.target_index
        bins = np.linspace(0, 1, self.bins + 1)[1:-1].searchsorted(scores)
        return np.array([np.bincount(bins, each, self.bins) for each in (None, scores, truth, (scores - truth) ** 2)])

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        pixels = total[0].sum() or math.nan
        return {"ece": np.abs(total[1] - total[2]).sum() / pixels, "brier": total[3].sum() / pixels}

    def plot(self, cases: Iterator[np.ndarray]) -> Plot:
        total = np.sum(list(cases), axis=0)
        pixels, scores, truth, _ = total[:, total[0] > 0]
        labels = "Mean score of the pixels in a bin", "Share that is the target"
        return Plot("Reliability", *labels, list(scores / pixels), list(truth / pixels), diagonal=True)
