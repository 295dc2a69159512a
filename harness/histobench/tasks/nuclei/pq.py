"""The panoptic quality of nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Column
from histobench.measures import Key, Ratios, Tallies

MEANING = (
    "PQ, or panoptic quality, says how well single nuclei were found and outlined. It multiplies the F1 score of their "
    "detection by the mean overlap (IoU) of those that match. It runs from 0 to 1, which is perfect."
)


@dataclass(frozen=True, eq=False)
class PanopticQuality(Ratios):
    """Every record of nuclei has its terms, whatever its metrics."""

    target: str

    @property
    def columns(self) -> dict[str, Column]:
        return {"pq": Column(f"{self.target} PQ")}

    def meaning(self, name: str) -> str:
        return MEANING

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [{self.target}]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        terms = np.array([(case.numerator, case.denominator, case.target_mm2) for case in tallies.cases], float)
        return tallies.sums(terms.reshape(-1, 1, 3), key)
