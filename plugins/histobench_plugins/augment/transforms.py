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

    def __init__(self, amount: float, colour: float, light: float) -> None:
        super().__init__(p=1)
        self.amount, self.colour, self.light = amount, colour, light
        self._stains = with_residual(STAIN_VECTORS)
        self._unmixing = np.linalg.inv(self._stains)

    def get_params(self) -> dict[str, Any]:
        rng = self.random_generator
        stains = self._stains + rng.normal(0, self.colour, (3, 3)) * [1, 1, 0]
        stains *= np.exp(rng.uniform(-self.amount, self.amount, 3)) / np.linalg.norm(stains, axis=0)
        light = self.light * (rng.uniform(-0.5, 1) + rng.uniform(-0.3, 0.3, 3))
        return {"mixing": np.column_stack([stains @ self._unmixing, light])}

    def apply(self, image: np.ndarray, mixing: np.ndarray, **_: Any) -> np.ndarray:
        return remixed(image, mixing)
