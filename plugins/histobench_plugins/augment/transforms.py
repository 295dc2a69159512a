"""Transforms that albumentations lacks."""

from typing import Any

import cv2
import numpy as np

from histobench.api import STAIN_VECTORS, remixed, with_residual
from histobench_plugins.augment.library import albumentations


class Symmetry(albumentations.DualTransform):
    """One of the eight flips and quarter turns. Unlike D4, it keeps an oblong's shape, by only flipping it."""

    def get_params(self) -> dict[str, Any]:
        return {"choice": self.py_random.randrange(8)}

    def apply(self, image: np.ndarray, choice: int, **_: Any) -> np.ndarray:
        if choice >= 4 and image.shape[0] == image.shape[1]:
            image = cv2.transpose(image)
        return image if choice % 4 == 3 else cv2.flip(image, choice % 4 - 1)


class StainJitter(albumentations.ImageOnlyTransform):
    """Unmixes the stains and mixes them again, with other amounts and colours. Unlike HEStain, it is safe on glass."""

    def __init__(self, density: float, amount: float, colour: float, light: float) -> None:
        super().__init__(p=1)
        self.density, self.amount, self.colour, self.light = density, amount, colour, light
        self._stains = with_residual(STAIN_VECTORS)
        self._unmixing = np.linalg.inv(self._stains)

    def get_params(self) -> dict[str, Any]:
        rng = self.random_generator
        stains = self._stains + rng.normal(0, self.colour, (3, 3)) * [1, 1, 0]
        stains *= np.exp(rng.uniform(-self.amount, self.amount, 3)) / np.linalg.norm(stains, axis=0)
        if self.density:  # an option at 0 draws nothing, so it leaves the other draws as they are without it
            stains *= np.exp(rng.uniform(-self.density, self.density))
        light = self.light * (rng.uniform(-0.5, 1) + rng.uniform(-0.3, 0.3, 3))
        return {"mixing": np.column_stack([stains @ self._unmixing, light])}

    def apply(self, image: np.ndarray, mixing: np.ndarray, **_: Any) -> np.ndarray:
        return remixed(image, mixing)


class Sharpen(albumentations.ImageOnlyTransform):
    """An unsharp mask, as scanners apply one. It can be stronger than that of albumentations."""

    def get_params(self) -> dict[str, Any]:
        return {"sigma": self.py_random.uniform(1, 3), "amount": self.py_random.uniform(0.3, 2)}

    def apply(self, image: np.ndarray, sigma: float, amount: float, **_: Any) -> np.ndarray:
        return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), sigma), -amount, 0)
