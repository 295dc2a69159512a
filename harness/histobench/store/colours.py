"""The colours of the classes in a run's pictures."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import ImageColor

from histobench.api import IGNORE, UNSCORED, Classes

TARGET = "#d55e00"
OTHERS = ("#56b4e9", "#f0e442", "#0b3c6e", "#009e73", "#000000", "#7f7f00", "#1f1fff")
"""Mostly Okabe and Ito's, for any kind of colour vision. None is pale grey or pink, which H&E would hide."""
ERRORS = ("#ffffff", "#39ff14", "#ff00d0")
"""Found, missed and false. No class has any of them. They differ in lightness too, for any kind of colour vision."""
CELL_ERRORS = (*ERRORS, "#00e5ff")
"""Those, and misclassified."""
FIELD, UNSCORED_CELL = "#8c8c8c", "#c8c8c8"
FIRST_ERROR = UNSCORED - len(CELL_ERRORS)
"""In a picture of cells, the errors have the labels from this on."""
STAINS = ("#e1a0c8", "#a060b0")


def class_colours(names: Sequence[str], target: str) -> list[str]:
    others = itertools.chain(OTHERS, _further_colours())
    return [TARGET if name == target else next(others) for name in names]


def _further_colours() -> Iterator[str]:
    """Each is the colour that lies furthest from all before it, and from those that no class may have."""
    from skimage.color import rgb2lab

    candidates = np.array(list(itertools.product(np.linspace(0, 255, 8).astype(int), repeat=3)))
    taken = np.array([ImageColor.getrgb(each) for each in (TARGET, *OTHERS, *ERRORS, *STAINS)])
    lab = rgb2lab(candidates / 255)
    distances = np.linalg.norm(lab[:, None] - rgb2lab(taken / 255), axis=2).min(axis=1)
    while True:
        best = distances.argmax()
        yield "#{:02x}{:02x}{:02x}".format(*candidates[best])
        distances = np.minimum(distances, np.linalg.norm(lab - lab[best], axis=1))


def palette_of(classes: Classes) -> np.ndarray:
    """(256, 3) uint8: the colour of each label. IGNORE is white."""
    palette = np.full((256, 3), 255, np.uint8)
    palette[FIRST_ERROR:IGNORE] = [ImageColor.getrgb(each) for each in (*CELL_ERRORS, UNSCORED_CELL, FIELD)]
    palette[: len(classes.names)] = [ImageColor.getrgb(each) for each in class_colours(classes.names, classes.target)]
    return palette
