"""The plain policies."""

import random
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from histobench.api import IGNORE, Augmentation, Fraction, NonNegative


@dataclass
class Identity(Augmentation):
    """Leaves every sample as it is."""

    def apply(self, rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return rgb, labels


@dataclass
class Albumentations(Augmentation):
    """A list of albumentations transforms, seeded anew for each sample."""

    @abstractmethod
    def transforms(self) -> list[Any]:
        """Import albumentations here, so that listing plugins stays quick."""

    @cached_property
    def _pipeline(self) -> Any:
        from histobench_plugins.augment.library import albumentations

        return albumentations.Compose(self.transforms(), strict=True)

    def apply(self, rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        self._pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))
        sample = self._pipeline(image=rgb, mask=labels)
        return sample["image"], sample["mask"]


@dataclass
class Flips(Albumentations):
    """The eight flips and quarter turns: tissue has no up."""

    def transforms(self) -> list[Any]:
        from histobench_plugins.augment.transforms import Symmetry

        return [Symmetry(p=1)]


@dataclass
class Stain(Flips):
    """Flips, and another laboratory's stains and scanner.

    All stains together change by a factor of up to e^`density`, and each by a further e^`amount`, and its colour by
    `colour`. The light changes by up to `light` in optical density. Shares of the samples are sharpened and blurred.
    """

    density: NonNegative = 0.7
    amount: NonNegative = 0.4
    colour: NonNegative = 0.05
    light: NonNegative = 0.08
    blur: Fraction = 0.2
    sharpen: Fraction = 0.3

    def transforms(self) -> list[Any]:
        from histobench_plugins.augment.library import albumentations
        from histobench_plugins.augment.transforms import Sharpen, StainJitter

        jitter = StainJitter(self.density, self.amount, self.colour, self.light)
        sharpen = [Sharpen(p=self.sharpen)] if self.sharpen else []
        defocus = albumentations.GaussianBlur(sigma_limit=(0.3, 0.8), p=self.blur)
        return [*super().transforms(), jitter, *sharpen, defocus]


@dataclass
class Geometric(Albumentations):
    """The blob paper's policy: a rotation, a change of scale and a shift, cropped to the sample's size."""

    degrees: NonNegative = 180.0
    scale: NonNegative = 0.2
    shift: Fraction = 0.1

    def transforms(self) -> list[Any]:
        from histobench_plugins.augment.library import albumentations

        ranges = {"rotate": (-self.degrees, self.degrees), "translate_percent": (-self.shift, self.shift)}
        zoom = 1 / (1 + self.scale), 1 + self.scale
        return [albumentations.Affine(zoom, **ranges, keep_ratio=True, fill=(255, 255, 255), fill_mask=IGNORE, p=1)]
