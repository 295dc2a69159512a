"""What a method can make of a block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from histobench.labels import IGNORE, Cells, Nuclei
from histobench.slides import Box


class Labelled(NamedTuple):
    """Scores that the method has reduced itself: (rows, columns) uint8 labels, and the target's float scores."""

    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, target: int, threshold: float | None, weights: Sequence[float] | None
    ) -> "Labelled":
        """From the target's scores alone, or from those of every class along the last axis."""
        own = scores if scores.ndim == 2 else scores[..., target]
        labels = np.full(own.shape, IGNORE, np.uint8)
        if scores.ndim == 3:
            best = np.zeros(own.shape, np.float32)
            for label, weight in enumerate(weights or [1] * scores.shape[2]):  # argmax takes several times as long
                if label != target or threshold is None:
                    plane = scores[..., label] * np.float32(weight)
                    np.copyto(labels, label, where=plane > best)
                    best = np.maximum(best, plane)
        if threshold is not None:
            labels[own >= threshold] = target
        return cls(labels, own)


class Answer(NamedTuple):
    """`box` is the part of the block that `content` covers. It holds the block's core, and may leave out margin."""

    box: Box
    content: np.ndarray | Nuclei | Cells | Labelled
