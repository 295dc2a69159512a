"""Losses that honour ignored pixels, and are 0 on a batch with no others."""

import torch
from torch.nn import functional

from histobench.api import IGNORE


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    total = functional.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    return total / (labels != IGNORE).sum().clamp(min=1)


def dice(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """One minus the soft Dice over the batch, averaged over the classes that it holds."""
    scores = logits.softmax(dim=1) * (labels != IGNORE)[:, None]
    truth = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    shared, predicted, true = ((each.sum(dim=(0, 2, 3))) for each in (scores * truth, scores, truth))
    present = true > 0
    return ((1 - 2 * shared / (predicted + true).clamp(min=1)) * present).sum() / present.sum().clamp(min=1)
