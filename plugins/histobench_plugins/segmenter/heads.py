"""What a network's channels mean on each task."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import IGNORE, Box, Cells, Context, Labelled, Method, Nuclei, OpenCase, Setup
from histobench_plugins.segmenter import borders, distances, peaks
from histobench_plugins.segmenter.answering import Head
from histobench_plugins.segmenter.options import Options

if TYPE_CHECKING:
    from torch import Tensor

LossOf = Callable[["Tensor", "Tensor", int], "Tensor"]
"""From logits, class indices and the target's index."""
DISTANCE_WEIGHT, BUMP_WEIGHT = 2.0, 4.0


class RegionHead(Head):
    """A channel for each class. `labels` reads what `loss` compares the logits with."""

    def __init__(self, setup: Setup) -> None:
        self.channels = list(setup.classes.names)
        self.target = setup.classes.target_index
        self.labels = OpenCase.labels

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, labels).long(), self.target)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> np.ndarray:
        return scores

    def submit(self, scores: "Tensor", method: Method, slide: Box) -> Callable[[], Labelled]:
        from histobench_plugins.segmenter.on_device import labelled

        return labelled(scores, self.target, method.threshold, method.class_weights)


class BorderHead(Head):
    """The background, the insides of nuclei, and their borders."""

    channels = ["background", "inside", "border"]
    target = borders.INSIDE

    def __init__(self, mpp: float) -> None:
        self.labels = OpenCase.nuclei
        self.reach_px = math.ceil(borders.REACH_UM / mpp)
        self._mpp = mpp

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, borders.with_borders(labels, self._mpp)).long(), self.target)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return context.best_nucleus_threshold() if val else 0.5

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Nuclei:
        found = self.nuclei_of(scores)
        return found.only(found.scores >= (method.threshold or 0))

    def nuclei_of(self, scores: np.ndarray) -> Nuclei:
        return borders.nuclei_of(scores, self._mpp)


class DistanceHead(BorderHead):
    """The background, and the centres and rims of nuclei. The method's own loss tells nuclei from background."""

    channels = ["background", "centre", "rim"]

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        import torch

        background, centre, rim = logits.unbind(dim=1)
        truth = _beside(logits, np.where(labels == IGNORE, labels, labels > 0)).long()
        wanted = _beside(logits, distances.distances(labels))
        inside = (truth == 1).float()
        errors = torch.nn.functional.binary_cross_entropy_with_logits(centre - rim, wanted, inside, reduction="sum")
        own = loss_of(torch.stack([background, torch.logaddexp(centre, rim)], dim=1), truth, 1)
        return own + DISTANCE_WEIGHT * errors / inside.sum().clamp(min=1)

    def nuclei_of(self, scores: np.ndarray) -> Nuclei:
        return distances.nuclei_of(scores, self._mpp)


class CellHead(Head):
    """Each class, and then the background. The method's own loss tells the classes apart around the centres."""

    def __init__(self, setup: Setup, mpp: float) -> None:
        self.channels = [*setup.classes.names, "background"]
        self.target = setup.classes.target_index
        self.labels = OpenCase.cells
        self.reach_px = math.ceil(peaks.REACH_UM / mpp)
        self._mpp = mpp

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        import torch

        bumps, classes = (_beside(logits, each) for each in peaks.targets(labels, self._mpp))
        in_field = _beside(logits, labels != IGNORE).float()
        odds = logits[:, :-1].logsumexp(dim=1) - logits[:, -1]
        errors = torch.nn.functional.binary_cross_entropy_with_logits(odds, bumps, in_field, reduction="sum")
        return loss_of(logits[:, :-1], classes.long(), self.target) + BUMP_WEIGHT * errors / in_field.sum().clamp(min=1)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Cells:
        return peaks.cells_of(scores, slide, self._mpp)


def head_for(setup: Setup, options: Options) -> RegionHead | BorderHead | CellHead:
    if setup.task == "regions":
        return RegionHead(setup)
    if setup.task == "cells":
        return CellHead(setup, options.mpp)
    return BorderHead(options.mpp) if options.split_by == "border" else DistanceHead(options.mpp)


def _beside(logits: "Tensor", array: np.ndarray) -> "Tensor":
    from histobench_plugins.frameworks.torch_device import upload

    return upload(array, logits.device)
