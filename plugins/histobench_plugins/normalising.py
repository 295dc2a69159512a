"""Macenko's normalisation, as an option of any method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histobench.api import Block, Box, Method, OpenCase, Slide
from histobench_plugins.macenko import Stains, estimate_stains

SAMPLE_MPP = 1.0


@dataclass
class Normalising(Method):
    """With `macenko`, each slide's stains are estimated once and mapped to a reference, before any augmentation."""

    macenko: bool = False

    def look(self, slide: Slide) -> None:
        self._stains = estimate_stains(slide.sample(SAMPLE_MPP)) if self.macenko else None

    def pixels_of(self, block: Block) -> np.ndarray:
        return self._stains.normalised(block.rgb) if self._stains else block.rgb

    def training_pixels(self, case: OpenCase, box: Box, mpp: float) -> np.ndarray:
        if self.macenko and case not in self._by_case:
            self._by_case[case] = estimate_stains(case.slide.sample(SAMPLE_MPP))
        return self._by_case[case].normalised(case.pixels(box, mpp)) if self.macenko else case.pixels(box, mpp)

    @cached_property
    def _by_case(self) -> dict[OpenCase, Stains]:
        return {}
