"""Losses from (classes, pixels) log probabilities and one-hot truth. An ignored pixel is true of no class.

They mask where they could select, because a selection's size would have to come back from the GPU.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from histobench_plugins.training.loss_sums import FOCAL_GAMMA, TVERSKY_MISS_WEIGHT


def cross_entropy(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    return -(logs * truth).sum() / truth.sum().clamp(min=1)


def balanced_cross_entropy(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Each class that the batch holds counts alike, however rare it is."""
    return _mean_of_present(-(logs * truth).sum(dim=1) / truth.sum(dim=1).clamp(min=1), truth)


def focal(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Lin et al., 2017."""
    right = (logs * truth).sum(dim=0)
    return -((1 - right.exp()) ** FOCAL_GAMMA * right).sum() / truth.sum().clamp(min=1)


def dice(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """The mean over the classes that the batch holds."""
    return _mean_of_present(1 - _overlap(_scores(logs, truth), truth, 0.5), truth)


def target_dice(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Of the target alone, which is what ranks."""
    return 1 - _overlap(_scores(logs[target], truth), truth[target], 0.5)


def tversky(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Dice with misses weighing more than false alarms (Salehi et al., 2017)."""
    return _mean_of_present(1 - _overlap(_scores(logs, truth), truth, TVERSKY_MISS_WEIGHT), truth)


def lovasz(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """The Lovász extension of 1 − IoU, over the classes that the batch holds (Berman et al., 2018)."""
    errors, order = (truth - _scores(logs, truth)).abs().sort(descending=True, stable=True)
    hits = truth.long().gather(1, order)
    total = hits.sum(dim=1, keepdim=True)
    jaccard = 1 - (total - hits.cumsum(1)) / (total + (1 - hits).cumsum(1))
    return _mean_of_present((errors * jaccard.diff(prepend=jaccard.new_zeros(total.shape))).sum(dim=1), truth)


LOSSES: dict[str, Callable[[Tensor, Tensor, int], Tensor]] = {
    "ce": cross_entropy,
    "balanced_ce": balanced_cross_entropy,
    "focal": focal,
    "dice": dice,
    "tversky": tversky,
    "lovasz": lovasz,
    "target_dice": target_dice,
}


def weighted_sum(weights: Mapping[str, float], logits: Tensor, labels: Tensor, target: int) -> Tensor:
    """Of (n, classes, h, w) logits, and (n, h, w) labels or class shares of the logits' shape.

    Ignored pixels count nowhere, and alone they give 0.
    """
    if not weights:
        return logits.new_zeros(())
    logs = logits.transpose(0, 1).flatten(1).log_softmax(dim=0)
    if labels.ndim == logits.ndim:
        truth = labels.transpose(0, 1).flatten(1)
    else:
        truth = (labels.flatten() == torch.arange(len(logs), device=logs.device)[:, None]).float()
    return torch.stack([weight * LOSSES[name](logs, truth, target) for name, weight in weights.items()]).sum()


def _scores(logs: Tensor, truth: Tensor) -> Tensor:
    """Probabilities, and 0 on ignored pixels."""
    return logs.exp() * truth.sum(dim=0)


def _overlap(scores: Tensor, truth: Tensor, miss_weight: float) -> Tensor:
    """Each class's soft Tversky index, smoothed by half a pixel."""
    expected = miss_weight * truth.sum(dim=-1) + (1 - miss_weight) * scores.sum(dim=-1)
    return ((scores * truth).sum(dim=-1) + 0.5) / (expected + 0.5)


def _mean_of_present(by_class: Tensor, truth: Tensor) -> Tensor:
    present = truth.amax(dim=1)
    return (by_class * present).sum() / present.sum().clamp(min=1)
