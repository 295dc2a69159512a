"""Macenko's normalisation, as an option of any method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from histobench.api import Block, Box, Method, OpenCase, Slide, remixed
from histobench_plugins.stains.macenko import estimate_stains

SAMPLE_MPP = 1.0
USUAL_DENSITY = 1.2
FACTOR_RANGE = (1 / 3, 2)
"""An image with hardly any tissue must not be darkened without end."""

Normaliser = Callable[[np.ndarray], np.ndarray]
Normalisation = Literal["macenko", "scale_density"] | None


def normaliser(slide: Slide, stains: Normalisation) -> Normaliser:
    if stains == "macenko":
        return estimate_stains(slide.sample(SAMPLE_MPP)).normalised
    if stains == "scale_density":
        factor = np.clip(USUAL_DENSITY / max(slide.density, 0.01), *FACTOR_RANGE)
        return partial(remixed, mixing=factor * np.eye(3))
    return np.asarray


@dataclass
class Normalising(Method):
    """Each slide is normalised once, before any augmentation."""

    macenko: bool = False
    """Its stains are estimated, and mapped to a reference."""
    scale_density: bool | Literal["auto"] = False
    """Its optical density is scaled to a usual one. `macenko` does that too. `auto` spares weights from elsewhere."""

    def look(self, slide: Slide) -> None:
        self._normalised = normaliser(slide, self.stains)

    def pixels_of(self, block: Block) -> np.ndarray:
        return self._normalised(block.rgb)

    def training_pixels(self, case: OpenCase, box: Box, mpp: float) -> np.ndarray:
        if case not in self._by_case:
            self._by_case[case] = normaliser(case.slide, self.stains)
        return self._by_case[case](case.pixels(box, mpp))

    @property
    def stains(self) -> Normalisation:
        if self.macenko:
            return "macenko"
        is_scaled = self.scale_density is True or (self.scale_density == "auto" and not self.trained_elsewhere)
        return "scale_density" if is_scaled else None

    @cached_property
    def _by_case(self) -> dict[OpenCase, Normaliser]:
        return {}
