"""The Dice of each class and group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histobench.api import Column
from histobench.measures import Key, Ratios, Tallies

MEANING = (
    "Dice is the overlap of the predicted and the annotated {}: twice their shared area, divided by the sum of their "
    "areas. It runs from 0 for no overlap to 1 for a perfect one."
)


@dataclass(frozen=True, eq=False)
class Dice(Ratios):
    """`members` gives the classes of each class or group."""

    members: Mapping[str, set[str]]

    @property
    def columns(self) -> dict[str, Column]:
        return {f"dice_{name}": Column(f"{name.replace('_', ' ')} Dice") for name in self.members}

    def meaning(self, name: str) -> str:
        (members,) = self.about(name, ())
        return MEANING.format(" or ".join(sorted(members)))

    def about(self, name: str, classes: Sequence[str]) -> list[set[str]]:
        return [self.members[name.removeprefix("dice_")]]

    def terms(self, tallies: Tallies, key: Key) -> np.ndarray:
        return tallies.overlap_terms(self.members.values(), key)
