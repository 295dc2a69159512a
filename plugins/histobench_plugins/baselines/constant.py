"""The floor of every board."""

from dataclasses import dataclass

import numpy as np

from histobench.api import Block, Geometry, Method


@dataclass
class Constant(Method):
    """Calls everything the target."""

    tasks = ("regions", "nuclei")
    target_only = True
    uses_gpu = False
    definition = "a baseline that calls everything the target"

    @property
    def geometry(self) -> Geometry:
        return Geometry(mpp=8.0)

    def predict(self, block: Block) -> np.ndarray:
        return np.ones(block.rgb.shape[:2], np.float32)
