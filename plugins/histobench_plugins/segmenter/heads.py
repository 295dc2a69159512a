"""What a network's channels mean on each task."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import Context, Labelled, Nuclei, OpenCase, Setup
from histobench_plugins.segmenter import borders

if TYPE_CHECKING:
    from torch import Tensor


class RegionHead:
    """A channel for each class. `labels` reads what `targets` turns into the channels' indices."""

    def __init__(self, setup: Setup, mpp: float) -> None:
        self.outputs, self.target, self.reach_px = len(setup.classes.names), setup.classes.target_index, 0
        self.labels = OpenCase.labels

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def threshold(self, context: Context) -> float:
        return context.best_threshold()

    def answer(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def submit(self, scores: "Tensor", threshold: float | None) -> Callable[[], Labelled]:
        from histobench_plugins.segmenter.blending import labelled

        return labelled(scores, self.target, threshold)


class NucleusHead:
    """The background, the insides of nuclei, and their borders."""

    def __init__(self, setup: Setup, mpp: float) -> None:
        self.outputs, self.target, self.reach_px = (
            len(borders.CLASSES),
            borders.INSIDE,
            math.ceil(borders.REACH_UM / mpp),
        )
        self.labels, self._mpp = OpenCase.nuclei, mpp

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return borders.with_borders(labels, self._mpp)

    def threshold(self, context: Context) -> float:
        return 0.5

    def answer(self, scores: np.ndarray) -> Nuclei:
        return borders.nuclei_of(scores, self._mpp)

    def submit(self, scores: "Tensor", threshold: float | None) -> Callable[[], Nuclei]:
        from histobench_plugins.frameworks.torch_device import Download

        download = Download(scores)
        return lambda: self.answer(download.wait().transpose(1, 2, 0))


def head_for(setup: Setup, mpp: float) -> RegionHead | NucleusHead:
    return (NucleusHead if setup.task == "nuclei" else RegionHead)(setup, mpp)
