"""The policies of the paper's search."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from histobench.api import Augmentation
from histobench_plugins.augment.magnitudes import OPERATIONS, Magnitude, Operation

APPENDIX_D: tuple[Operation, ...] = (
    "CLAHE",
    "ColorJitter",
    "CutOut",
    "Emboss",
    "GaussianBlur",
    "GridDropout",
    "HueSaturationValue",
    "OpticalDistortion",
    "Sharpen",
)


@dataclass
class AtMagnitude(Augmentation):
    m: Magnitude = 27

    @abstractmethod
    def chosen(self, rng: np.random.Generator) -> Sequence[Operation]:
        """One sample's operations, in their order."""

    def apply(self, rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        from histobench_plugins.augment.operations import transform

        sample = {"image": rgb, "mask": labels}
        chance = random.Random(int(rng.integers(2**63)))
        for operation in self.chosen(rng):
            key = operation, self.m, min(labels.shape)
            if key not in self._transforms:
                self._transforms[key] = transform(*key)
            self._transforms[key].set_random_state(rng, chance)
            sample = self._transforms[key](**sample)
        return sample["image"], sample["mask"]

    @cached_property
    def _transforms(self) -> dict[tuple[Operation, int, int], Any]:
        return {}


@dataclass
class RandAugment(AtMagnitude):
    """`n` of the 13 operations, without repeats, at magnitude `m`. With per=trial, one draw by `seed` serves all."""

    n: Annotated[int, Field(ge=0, le=len(OPERATIONS))] = 2
    m: Magnitude = 9
    per: Literal["image", "trial"] = "image"
    seed: Annotated[int, Field(ge=0)] = 0

    def chosen(self, rng: np.random.Generator) -> Sequence[Operation]:
        rng = rng if self.per == "image" else np.random.default_rng([self.seed, self.n, self.m])
        return [OPERATIONS[index] for index in rng.permutation(len(OPERATIONS))[: self.n]]


@dataclass
class Selected(AtMagnitude):
    """A fixed list of operations: by default, the nine that the paper's search ended with."""

    operations: tuple[Operation, ...] = APPENDIX_D

    def chosen(self, rng: np.random.Generator) -> Sequence[Operation]:
        return self.operations
