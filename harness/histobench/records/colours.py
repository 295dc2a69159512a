"""The colours of the classes in a run's pictures."""

import itertools
from collections.abc import Sequence

TARGET = "#d55e00"
OTHERS = ("#56b4e9", "#f0e442", "#0b3c6e", "#bbbbbb", "#009e73", "#cc79a7", "#000000")
"""After Okabe and Ito, so that readers with any kind of colour vision tell them apart."""


def class_colours(names: Sequence[str], target: str) -> list[str]:
    others = itertools.cycle(OTHERS)
    return [TARGET if name == target else next(others) for name in names]
