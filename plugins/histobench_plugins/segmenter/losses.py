"""Losses that honour ignored pixels, and are 0 on a batch with no others."""

import torch
from torch.nn import functional

from histobench.api import IGNORE


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    total = functional.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    return total / (labels != IGNORE).sum().clamp(min=1)


def dice(logits: torch.Tensor, labels: torch.Tensor, target: int) -> torch.Tensor:
    """One minus the target's soft Dice over the batch."""
    scores, truth = logits.softmax(dim=1)[:, target] * (labels != IGNORE), labels == target
    return 1 - (2 * (scores * truth).sum() + 1) / (scores.sum() + truth.sum() + 1)
