"""The colours of the classes in a run's pictures."""

import itertools
from collections.abc import Sequence

import numpy as np
from PIL import ImageColor

from histobench.api import Classes

TARGET = "#d55e00"
OTHERS = ("#56b4e9", "#f0e442", "#0b3c6e", "#009e73", "#000000", "#7f7f00", "#1f1fff")
"""Mostly Okabe and Ito's, for any kind of colour vision. None is pale grey or pink, which H&E would hide."""


def class_colours(names: Sequence[str], target: str) -> list[str]:
    others = itertools.cycle(OTHERS)
    return [TARGET if name == target else next(others) for name in names]


def palette_of(classes: Classes) -> np.ndarray:
    """(256, 3) uint8: the colour of each label. IGNORE is white."""
    palette = np.full((256, 3), 255, np.uint8)
    palette[: len(classes.names)] = [ImageColor.getrgb(each) for each in class_colours(classes.names, classes.target)]
    return palette
