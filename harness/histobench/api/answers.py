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
            factors = np.array(weights or [1] * scores.shape[2], np.float32)
            if threshold is not None:
                factors[target] = 0
            candidates = scores * factors
            np.copyto(labels, candidates.argmax(axis=2), "unsafe", where=candidates.any(axis=2))
        if threshold is not None:
            labels[own >= threshold] = target
        return cls(labels, own)


class Answer(NamedTuple):
    """`box` is the part of the block that `content` covers. It holds the block's core, and may leave out margin."""

    box: Box
    content: np.ndarray | Nuclei | Cells | Labelled
