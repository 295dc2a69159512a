"""What a network's channels mean on each task."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import IGNORE, Context, Labelled, Method, Nuclei, OpenCase, Setup
from histobench_plugins.outside import threshold_on
from histobench_plugins.segmenter import borders, distances
from histobench_plugins.segmenter.options import Options

if TYPE_CHECKING:
    from torch import Tensor

LossOf = Callable[["Tensor", "Tensor", int], "Tensor"]
"""From logits, class indices and the target's index."""
DISTANCE_WEIGHT = 2.0


class RegionHead:
    """A channel for each class. `labels` reads what `loss` compares the logits with."""

    def __init__(self, setup: Setup) -> None:
        self.outputs, self.target, self.reach_px = len(setup.classes.names), setup.classes.target_index, 0
        self.labels = OpenCase.labels

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, labels).long(), self.target)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    def answer(self, scores: np.ndarray, threshold: float | None) -> np.ndarray:
        return scores

    def submit(self, scores: "Tensor", method: Method) -> Callable[[], Labelled]:
        from histobench_plugins.segmenter.blending import labelled

        return labelled(scores, self.target, method.threshold, method.class_weights)


class BorderHead:
    """The background, the insides of nuclei, and their borders."""

    def __init__(self, mpp: float) -> None:
        self.outputs, self.target = len(borders.CLASSES), borders.INSIDE
        self.labels, self.reach_px, self._mpp = OpenCase.nuclei, math.ceil(borders.REACH_UM / mpp), mpp

    def loss(self, logits: "Tensor", labels: np.ndarray, loss_of: LossOf) -> "Tensor":
        return loss_of(logits, _beside(logits, borders.with_borders(labels, self._mpp)).long(), self.target)

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return context.best_nucleus_threshold() if val else 0.5

    def answer(self, scores: np.ndarray, threshold: float | None) -> Nuclei:
        found = self.nuclei_of(scores)
        return found.only(found.scores >= (threshold or 0))

    def nuclei_of(self, scores: np.ndarray) -> Nuclei:
        return borders.nuclei_of(scores, self._mpp)

    def submit(self, scores: "Tensor", method: Method) -> Callable[[], Nuclei]:
        from histobench_plugins.frameworks.torch_device import Download

        download, threshold = Download(scores), method.threshold
        return lambda: self.answer(download.wait().transpose(1, 2, 0), threshold)


class DistanceHead(BorderHead):
    """The background, and the centres and rims of nuclei. The method's own loss tells nuclei from background."""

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


def head_for(setup: Setup, options: Options) -> RegionHead | BorderHead:
    if setup.task == "regions":
        return RegionHead(setup)
    return (BorderHead if options.split_by == "border" else DistanceHead)(options.mpp)


def _beside(logits: "Tensor", array: np.ndarray) -> "Tensor":
    from histobench_plugins.frameworks.torch_device import upload

    return upload(array, logits.device)
