"""How far the amount that a method finds in a case is from the truth (Bland and Altman, 1986)."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from histobench.api import CaseMetric, Classes, Column, Comparison, NucleusMetric, Overlaps, Plot, limits_of_agreement


def _columns(name: str, ending: str, unit: str) -> dict[str, Column]:
    return {
        f"{name}_error{ending}": Column(f"{name} error", unit, 0, math.inf, "lower"),
        f"{name}_relative_error": Column(f"relative {name} error", "", 0, math.inf, "lower"),
        f"{name}_bias{ending}": Column(f"{name} bias", unit, -math.inf, math.inf, "zero"),
    }


@dataclass
class Area(CaseMetric):
    """Of the target, within what is labelled."""

    definition = "The area error was the mean absolute difference between a case's predicted and true target area."
    columns = _columns("area", "_mm2", "mm²")

    def count_case(self, blocks: Iterable[Comparison]) -> np.ndarray:
        true = said = 0.0
        for block in blocks:
            target, pixel_mm2 = block.classes.target_index, block.mpp**2 / 1e6
            true += block.confusion[target].sum() * pixel_mm2
            said += block.confusion[:, target].sum() * pixel_mm2
        return _terms(true, said)

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return _errors(total, "area", "_mm2")

    def plot(self, cases: Iterator[np.ndarray]) -> Plot:
        return _bland_altman(cases, "area", " (mm²)")


@dataclass
class NucleusCount(NucleusMetric):
    definition = (
        "The count error was the mean absolute difference between a case's predicted and true number of nuclei."
    )
    columns = _columns("count", "", "nuclei")

    def count_nuclei(self, overlaps: Overlaps) -> np.ndarray:
        return _terms(len(overlaps.true_px), len(overlaps.predicted_px))

    def reduce(self, total: np.ndarray, classes: Classes, predicted: tuple[str, ...]) -> dict[str, float]:
        return _errors(total, "count", "")

    def plot(self, cases: Iterator[np.ndarray]) -> Plot:
        return _bland_altman(cases, "count", "")


def _terms(true: float, said: float) -> np.ndarray:
    return np.array([1, true, said, abs(said - true)], float)


def _errors(total: np.ndarray, name: str, unit: str) -> dict[str, float]:
    """The mean absolute error, that as a share of the mean truth, and the mean signed error."""
    cases, true, said, error = total
    return {
        f"{name}_error{unit}": error / cases,
        f"{name}_relative_error": error / true if true else math.nan,
        f"{name}_bias{unit}": (said - true) / cases,
    }


def _bland_altman(cases: Iterator[np.ndarray], name: str, unit: str) -> Plot:
    _, true, said, _ = np.array(list(cases)).T
    levels = limits_of_agreement(said - true)
    labels = f"Mean of the true and the predicted {name}{unit}", f"Predicted minus true{unit}"
    return Plot(
        f"Bland–Altman plot of each case's {name}", *labels, list((true + said) / 2), list(said - true), levels=levels
    )
