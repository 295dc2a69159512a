"""A model's answer to one generated image, by which other code is known to predict as the model's own did."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from histobench.api import STAIN_VECTORS, Box, Method, Setup, Size, Slide
from histobench.inference.stream import predict_slide
from histobench.store import Choice

SIDE_PX = 256
MPP = 0.5
GRID = Size(48, 48)
SCORE_TOLERANCE, LOGIT_TOLERANCE, LABEL_TOLERANCE = 0.005, 0.04, 0.05
"""Of the mean change in the target's score and in its logit, and of the share of changed labels.

The logit matters because a model of real tissue may score the whole image near 0.
"""


class Fingerprint(BaseModel):
    """`method` holds the code that answered, and its options of prediction."""

    method: Choice
    threshold: float | None
    scores: list[float]
    labels: list[int]
    full_precision: bool = False
    """Format 2 took it in the model's usual precision."""

    def agrees_with(self, other: "Fingerprint") -> bool:
        """A label may change where its score lies at the threshold."""
        threshold, other_threshold = (-1 if each.threshold is None else each.threshold for each in (self, other))
        is_clear = np.abs(np.subtract(self.scores, threshold)) > 4 * SCORE_TOLERANCE
        return bool(
            np.abs(np.subtract(self.scores, other.scores)).mean() <= SCORE_TOLERANCE
            and np.abs(_logits(self.scores) - _logits(other.scores)).mean() <= LOGIT_TOLERANCE
            and np.mean(np.not_equal(self.labels, other.labels) & is_clear) <= LABEL_TOLERANCE
            and abs(threshold - other_threshold) <= SCORE_TOLERANCE
        )


def _logits(scores: list[float]) -> np.ndarray:
    return 2 * np.arctanh(np.clip(2 * np.array(scores) - 1, -0.9998, 0.9998))


def fingerprint(method: Method, choice: Choice, setup: Setup) -> Fingerprint:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fingerprint.png")
        Image.fromarray(tissue()).save(path, compress_level=0)
        prediction = predict_slide(method, Slide(path, MPP), setup, 2048)
        box = Box(0, 0, *GRID)
    scores = prediction.scores(box, GRID).astype(float).round(6)
    labels = prediction.labels(box, GRID)
    return Fingerprint(
        method=choice,
        threshold=method.threshold,
        scores=list(scores.flat),
        labels=list(labels.flat),
        full_precision=setup.full_precision,
    )


def tissue() -> np.ndarray:
    """Pink fibres, under nuclei that grow to the right and darken downwards. Stored models need it to stay as it is."""
    y, x = np.mgrid[:SIDE_PX, :SIDE_PX]
    across, down = x / SIDE_PX, y / SIDE_PX
    lattice = np.sin(x / 3.7 + 1.5 * np.sin(y / 11)) * np.sin(y / 4.1 + 1.5 * np.sin(x / 13))
    grain = np.sin(x * 1.3 + y * y / 7) * np.sin(y * 1.7 + x * x / 5)
    haematoxylin = 0.05 + 0.3 * across + (lattice > 1.1 - 1.1 * across) * (0.5 + 0.8 * down + 0.2 * grain)
    eosin = (0.7 - 0.4 * across) * (1 + 0.5 * np.sin((x + 2 * y) / 5 + np.sin(x / 17)) + 0.2 * grain)
    return (245 * np.exp(-np.dstack([haematoxylin, eosin]) @ STAIN_VECTORS.T)).astype(np.uint8)
