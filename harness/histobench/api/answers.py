"""What a method can make of a block."""

from typing import NamedTuple

import numpy as np

from histobench.labels import Nuclei
from histobench.slides import Box


class Labelled(NamedTuple):
    """Scores that the method has reduced itself: (rows, columns) uint8 labels, and the target's float scores."""

    labels: np.ndarray
    scores: np.ndarray


class Answer(NamedTuple):
    """`box` is the part of the block that `content` covers. It holds the block's core, and may leave out margin."""

    box: Box
    content: np.ndarray | Nuclei | Labelled
