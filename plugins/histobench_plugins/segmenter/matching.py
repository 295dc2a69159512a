"""Mask2Former's loss. The library's own has no way to ignore pixels, so this one draws its points among the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from histobench.api import IGNORE

POINTS = 112**2
CLASS_WEIGHT, MASK_WEIGHT, DICE_WEIGHT, NO_OBJECT_WEIGHT = 2.0, 5.0, 5.0, 0.1


class Proposals(NamedTuple):
    """Logits: (n, queries, classes + 1), where the last is "no object", and (n, queries, h, w)."""

    classes: Tensor
    masks: Tensor


def matching_loss(layers: Sequence[Proposals], labels: Tensor) -> Tensor:
    """The mean over layers and images. Each class that an image holds is matched with the query that fits it best."""
    losses = []
    for index, image in enumerate(labels):
        labelled = (image != IGNORE).nonzero()
        if len(labelled):
            count = min(POINTS, layers[0].masks[0, 0].numel())
            points = labelled[torch.randint(len(labelled), (count,), device=labels.device)]
            grid = ((2 * points + 1) / points.new_tensor(image.shape) - 1).flip(1)[None, None]
            for classes, masks in layers:
                at_points = functional.grid_sample(masks[index, None], grid, padding_mode="border", align_corners=False)
                losses.append(_matched(classes[index], at_points[0, :, 0], image[tuple(points.T)]))
    return torch.stack(losses).mean() if losses else 0 * layers[-1].masks.sum()


def _matched(classes: Tensor, masks: Tensor, labels: Tensor) -> Tensor:
    """Of (queries, classes + 1) and (queries, points) logits, against (points,) labels."""
    present = labels.unique()
    truth, scores = (labels[:, None] == present).float(), masks.sigmoid()
    entropy = (functional.softplus(masks).sum(dim=1, keepdim=True) - masks @ truth) / len(labels)
    dice = 1 - (2 * scores @ truth + 1) / (scores.sum(dim=1, keepdim=True) + truth.sum(dim=0) + 1)
    misfit = MASK_WEIGHT * entropy + DICE_WEIGHT * dice
    cost = (misfit - CLASS_WEIGHT * classes.softmax(dim=1)[:, present]).detach().nan_to_num().cpu()
    queries, objects = (torch.as_tensor(each, device=labels.device) for each in linear_sum_assignment(cost))
    wanted, weights = labels.new_full((len(classes),), classes.shape[1] - 1), classes.new_ones(classes.shape[1])
    wanted[queries], weights[-1] = present[objects], NO_OBJECT_WEIGHT
    return CLASS_WEIGHT * functional.cross_entropy(classes, wanted, weights) + misfit[queries, objects].mean()
