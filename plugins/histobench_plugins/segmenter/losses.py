"""Losses from (classes, pixels) log probabilities and one-hot truth, of labelled pixels alone."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from histobench.api import IGNORE
from histobench_plugins.loss_sums import FOCAL_GAMMA, TVERSKY_MISS_WEIGHT


def cross_entropy(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    return -(logs * truth).sum(dim=0).mean()


def focal(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Lin et al., 2017."""
    right = (logs * truth).sum(dim=0)
    return -((1 - right.exp()) ** FOCAL_GAMMA * right).mean()


def dice(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """The mean over the classes that the batch holds."""
    return 1 - _overlap(logs, truth, 0.5)[truth.any(dim=1)].mean()


def target_dice(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Of the target alone, which is what ranks."""
    return 1 - _overlap(logs[target], truth[target], 0.5)


def tversky(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """Dice with misses weighing more than false alarms (Salehi et al., 2017)."""
    return 1 - _overlap(logs, truth, TVERSKY_MISS_WEIGHT)[truth.any(dim=1)].mean()


def lovasz(logs: Tensor, truth: Tensor, target: int) -> Tensor:
    """The Lovász extension of 1 − IoU, over the classes that the batch holds (Berman et al., 2018)."""
    present = truth.any(dim=1)
    errors, order = (truth - logs.exp())[present].abs().sort(descending=True)
    truth = truth[present].gather(1, order)
    total = truth.sum(dim=1, keepdim=True)
    jaccard = 1 - (total - truth.cumsum(1)) / (total + (1 - truth).cumsum(1))
    return (errors * jaccard.diff(prepend=torch.zeros_like(total))).sum(dim=1).mean()


LOSSES: dict[str, Callable[[Tensor, Tensor, int], Tensor]] = {
    "ce": cross_entropy,
    "focal": focal,
    "dice": dice,
    "tversky": tversky,
    "lovasz": lovasz,
    "target_dice": target_dice,
}


def weighted_sum(weights: Mapping[str, float], logits: Tensor, labels: Tensor, target: int) -> Tensor:
    """Of (n, classes, h, w) logits and (n, h, w) labels. Ignored pixels count nowhere, and alone they give 0."""
    labelled = (labels != IGNORE).flatten().nonzero()[:, 0]
    if not (len(labelled) and weights):
        return 0 * logits.sum()
    logs = logits.transpose(0, 1).flatten(1).index_select(1, labelled).log_softmax(dim=0)
    truth = (labels.flatten()[labelled] == torch.arange(len(logs), device=logs.device)[:, None]).float()
    return torch.stack([weight * LOSSES[name](logs, truth, target) for name, weight in weights.items()]).sum()


def _overlap(logs: Tensor, truth: Tensor, miss_weight: float) -> Tensor:
    """Each class's soft Tversky index, smoothed by half a pixel."""
    scores = logs.exp()
    expected = miss_weight * truth.sum(dim=-1) + (1 - miss_weight) * scores.sum(dim=-1)
    return ((scores * truth).sum(dim=-1) + 0.5) / (expected + 0.5)
