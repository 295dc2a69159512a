"""Other ways to read a tool's codes, where the data set's way gives a poor score."""

import shlex
from collections.abc import Iterable, Mapping

import numpy as np

from histobench.api import IGNORE, Classes, dice_terms, literal

FAR_BETTER = 0.2
ABOVE_CONSTANT = 0.25
"""Of the way from calling everything the target to a Dice of 1. Below that, no reading makes the prediction right."""

CodeLabels = Mapping[int | str, int]
"""The label of each code, or IGNORE."""


def better_labels(confusion: np.ndarray, target: int) -> tuple[list[int], float, float] | None:
    """The best label for each column, with the target's Dice then and now; or None, unless that is far better."""
    hits, said = confusion[target], confusion.sum(axis=0)
    order = np.argsort(-hits / said.clip(1), kind="stable")
    above, below = dice_terms(hits[target], hits.sum(), said[target])
    now = above / max(below, 1)
    above, below = dice_terms(hits[order].cumsum(), hits.sum(), said[order].cumsum())
    dices = above / below.clip(1)
    best, constant = dices.max(), dices[-1]
    if best <= max(now + FAR_BETTER, constant + ABOVE_CONSTANT * (1 - constant)):
        return None
    labels = np.where(np.arange(len(confusion))[:, None] == target, -1, confusion).argmax(axis=0)
    labels[order[: dices.argmax() + 1]] = target
    return labels.tolist(), float(best), float(now)


def counted_from_zero(codes: Iterable[int | str], classes: Classes) -> CodeLabels:
    """Each code as the data set's next one. Empty where one has none."""
    shifted = {code: classes.codes.get(code + 1) if isinstance(code, int) else None for code in codes}
    return {} if None in shifted.values() or 0 not in shifted else {code: label or 0 for code, label in shifted.items()}


def as_keys(reading: CodeLabels, classes: Classes) -> str:
    """As they are typed."""
    listed = {
        name: [code for code, label in reading.items() if label == index] for index, name in enumerate(classes.names)
    }
    listed = {name: codes for name, codes in listed.items() if codes or name == classes.target}
    ignored = [code for code, label in reading.items() if label == IGNORE]
    typed = [f"method.classes={literal(listed)}"]
    if set(ignored) - {0}:
        typed.append(f"method.ignore={literal(ignored)}")
    return shlex.join(typed)
