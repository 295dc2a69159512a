"""What a network's channels mean on each task."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import IGNORE, Box, Cells, Context, Labelled, Method, Nuclei, OpenCase, Setup
from histobench_plugins.segmenter import borders, distances, peaks
from histobench_plugins.segmenter.options import Options
from histobench_plugins.training.thresholds import threshold_on

if TYPE_CHECKING:
    from torch import Tensor

LossOf = Callable[["Tensor", "Tensor", int], "Tensor"]
"""From logits, class indices and the target's index."""
DISTANCE_WEIGHT, BUMP_WEIGHT = 2.0, 4.0


class RegionHead:
    """A channel for each class. `labels` reads what `loss` compares the logits with."""

    def __init__(self, setup: Setup) -> None:
        self.outputs, self.target, self.reach_px = len(setup.classes.names), setup.classes.target_index, 0
        self.labels, self.channels = OpenCase.labels, list(setup.classes.names)

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, labels).long(), self.target)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> np.ndarray:
        """From (height, width, channels), within which the slide has this box."""
        return scores

    def submit(self, scores: "Tensor", method: Method, slide: Box) -> Callable[[], Labelled]:
        from histobench_plugins.segmenter.on_device import labelled

        return labelled(scores, self.target, method.threshold, method.class_weights)


class BorderHead:
    """The background, the insides of nuclei, and their borders."""

    channels = ["background", "inside", "border"]

    def __init__(self, mpp: float) -> None:
        self.outputs, self.target = len(borders.CLASSES), borders.INSIDE
        self.labels, self.reach_px, self._mpp = OpenCase.nuclei, math.ceil(borders.REACH_UM / mpp), mpp

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, borders.with_borders(labels, self._mpp)).long(), self.target)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return context.best_nucleus_threshold() if val else 0.5

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Nuclei:
        found = self.nuclei_of(scores)
        return found.only(found.scores >= (method.threshold or 0))

    def nuclei_of(self, scores: np.ndarray) -> Nuclei:
        return borders.nuclei_of(scores, self._mpp)

    def submit(self, scores: "Tensor", method: Method, slide: Box) -> Callable[[], Nuclei]:
        from histobench_plugins.frameworks.torch_device import Download

        download = Download(scores)
        return lambda: self.answer(download.wait().transpose(1, 2, 0), method, slide)


class DistanceHead(BorderHead):
    """The background, and the centres and rims of nuclei. The method's own loss tells nuclei from background."""

    channels = ["background", "centre", "rim"]

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        import torch

        background, centre, rim = logits.unbind(dim=1)
        truth = _beside(logits, np.where(labels == IGNORE, labels, labels > 0)).long()
        wanted, inside = _beside(logits, distances.distances(labels)), (truth == 1).float()
        errors = torch.nn.functional.binary_cross_entropy_with_logits(centre - rim, wanted, inside, reduction="sum")
        own = loss_of(torch.stack([background, torch.logaddexp(centre, rim)], dim=1), truth, 1)
        return own + DISTANCE_WEIGHT * errors / inside.sum().clamp(min=1)

    def nuclei_of(self, scores: np.ndarray) -> Nuclei:
        return distances.nuclei_of(scores, self._mpp)


class CellHead:
    """Each class, and then the background. The method's own loss tells the classes apart around the centres."""

    def __init__(self, setup: Setup, mpp: float) -> None:
        self.outputs, self.target = len(setup.classes.names) + 1, setup.classes.target_index
        self.channels = [*setup.classes.names, "background"]
        self.labels, self.reach_px, self._mpp = OpenCase.cells, math.ceil(peaks.REACH_UM / mpp), mpp

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        import torch

        bumps, classes = (_beside(logits, each) for each in peaks.targets(labels, self._mpp))
        in_field, odds = _beside(logits, labels != IGNORE).float(), logits[:, :-1].logsumexp(dim=1) - logits[:, -1]
        errors = torch.nn.functional.binary_cross_entropy_with_logits(odds, bumps, in_field, reduction="sum")
        return loss_of(logits[:, :-1], classes.long(), self.target) + BUMP_WEIGHT * errors / in_field.sum().clamp(min=1)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Cells:
        return peaks.cells_of(scores, slide, self._mpp)

    def submit(self, scores: "Tensor", method: Method, slide: Box) -> Callable[[], Cells]:
        from histobench_plugins.frameworks.torch_device import Download

        download = Download(scores)
        return lambda: self.answer(download.wait().transpose(1, 2, 0), method, slide)


def head_for(setup: Setup, options: Options) -> RegionHead | BorderHead | CellHead:
    if setup.task == "regions":
        return RegionHead(setup)
    if setup.task == "cells":
        return CellHead(setup, options.mpp)
    return (BorderHead if options.split_by == "border" else DistanceHead)(options.mpp)


def _beside(logits: "Tensor", array: np.ndarray) -> "Tensor":
    from histobench_plugins.frameworks.torch_device import upload

    return upload(array, logits.device)
