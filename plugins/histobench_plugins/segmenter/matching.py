"""Mask2Former's loss. The library's own has no way to ignore pixels, so this one draws its points among the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from histobench.api import IGNORE
from histobench_plugins.frameworks.torch_device import Download, upload

POINTS = 112**2
CLASS_WEIGHT, MASK_WEIGHT, DICE_WEIGHT, NO_OBJECT_WEIGHT = 2.0, 5.0, 5.0, 0.1


class Proposals(NamedTuple):
    """Logits: (n, queries, classes + 1), where the last is "no object", and (n, queries, h, w)."""

    classes: Tensor
    masks: Tensor


def matching_loss(layers: Sequence[Proposals], labels: Tensor) -> Tensor:
    """The mean over layers and images. Each class that an image holds is matched with the query that fits it best.

    The matching runs on the host, for all layers and images at once. It is the one time that a step waits for a GPU.
    """
    classes = torch.stack([layer.classes for layer in layers])
    count = classes.shape[-1] - 1
    grid, at_points = _points(labels, min(POINTS, layers[0].masks[0, 0].numel()), layers[0].masks.shape[2:])
    truth = (at_points[..., None] == torch.arange(count, device=labels.device)).float()
    misfit = torch.stack([_misfit(layer.masks, grid, truth) for layer in layers])
    present = truth.amax(dim=1)
    cost = (misfit - CLASS_WEIGHT * classes.softmax(dim=-1)[..., :-1]).nan_to_num()
    wanted = upload(_matches(Download(cost.where(present[:, None] > 0, torch.nan)).wait()), labels.device)
    matched = wanted[..., :-1]
    weights = torch.cat([matched, NO_OBJECT_WEIGHT * wanted[..., -1:]], dim=-1)
    entropy = -(weights * classes.log_softmax(dim=-1)).sum(dim=(2, 3)) / weights.sum(dim=(2, 3))
    losses = CLASS_WEIGHT * entropy + (matched * misfit).sum(dim=(2, 3)) / matched.sum(dim=(2, 3)).clamp(min=1)
    has_labels = present.amax(dim=1)
    return (losses.mean(dim=0) * has_labels).sum() / has_labels.sum().clamp(min=1)


def _points(labels: Tensor, count: int, mask_shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Points drawn evenly among each image's labelled pixels: as a grid for `grid_sample`, and their labels."""
    ranks = (labels != IGNORE).flatten(1).cumsum(dim=1)
    drawn = torch.randint(2**62, (len(labels), count), device=labels.device) % ranks[:, -1:].clamp(min=1)
    pixels = torch.searchsorted(ranks, drawn + 1).clamp(max=ranks.shape[1] - 1)
    height, width = labels.shape[1:]
    rows, columns = mask_shape
    x, y = (2 * (pixels % width) + 1) / width - 1, (2 * (pixels // width) + 1) / height - 1
    # Outside the centres of a mask's outer cells, `grid_sample` would fade to 0.
    grid = torch.stack([x.clamp(1 / columns - 1, 1 - 1 / columns), y.clamp(1 / rows - 1, 1 - 1 / rows)], dim=-1)
    return grid[:, None], labels.flatten(1).gather(1, pixels)


def _misfit(masks: Tensor, grid: Tensor, truth: Tensor) -> Tensor:
    """(n, queries, classes), against (n, points, classes) one-hot truth."""
    logits = functional.grid_sample(masks, grid, align_corners=False)[:, :, 0]
    scores = logits.sigmoid()
    entropy = (functional.softplus(logits).sum(dim=2, keepdim=True) - logits @ truth) / truth.shape[1]
    dice = 1 - (2 * scores @ truth + 1) / (scores.sum(dim=2, keepdim=True) + truth.sum(dim=1, keepdim=True) + 1)
    return MASK_WEIGHT * entropy + DICE_WEIGHT * dice


def _matches(cost: np.ndarray) -> np.ndarray:
    """From (layers, n, queries, classes), NaN for absent classes, to each query's class or "no object", one-hot."""
    count = cost.shape[-1]
    wanted = np.full(cost.shape[:3], count)
    for image in np.ndindex(cost.shape[:2]):
        present = np.flatnonzero(~np.isnan(cost[image][0]))
        queries, objects = linear_sum_assignment(cost[image][:, present])
        wanted[image][queries] = present[objects]
    return np.eye(count + 1, dtype=np.float32)[wanted]
