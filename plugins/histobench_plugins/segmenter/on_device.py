"""Scores that are blended and reduced where torch has computed them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from histobench.api import IGNORE, Labelled
from histobench_plugins.frameworks.torch_device import Download, upload
from histobench_plugins.segmenter.blending import Blender


class DeviceBlender(Blender):
    arrays = torch
    upload = staticmethod(upload)


def labelled(
    scores: Tensor, target: int, threshold: float | None, weights: Sequence[float] | None = None
) -> Callable[[], Labelled]:
    """The target where its score reaches the threshold, and else the best other class that scores above 0, by weight.

    `scores` are overwritten. The result waits for the labels and the target's scores, which come to the host in one
    transfer.
    """
    shape, count = scores.shape[1:], scores[0].numel()
    packed = scores.new_zeros(5 * count, dtype=torch.uint8)
    packed[: 4 * count].view(torch.float32).view(shape).copy_(scores[target])
    labels = packed[4 * count :].view(shape)
    if weights:
        scores.mul_(upload(np.array(weights, np.float32), scores.device)[:, None, None])
    if threshold is not None:
        scores[target].ge_(threshold).mul_(4).sub_(2)  # above every other score, or below
    best = scores.amax(dim=0)
    undecided = torch.ones_like(labels)
    for plane in scores[:-1]:  # on a CPU, argmax over the first axis takes twenty times as long
        labels.add_(undecided.mul_((plane < best).view(torch.uint8)))
    labels.masked_fill_(best <= 0, IGNORE)
    download = Download(packed)

    def wait() -> Labelled:
        arrived = download.wait()
        return Labelled(arrived[4 * count :].reshape(shape), arrived[: 4 * count].view(np.float32).reshape(shape))

    return wait
