"""The floor of every board."""

from dataclasses import dataclass

import numpy as np

from histobench.api import Block, Cells, Device, Geometry, Method, Setup

CELL_UM = 12.0
"""Cells lie about so far apart in a tumour."""


@dataclass
class Constant(Method):
    """Calls everything the target. For cells, that is every point of a regular grid."""

    tasks = ("regions", "nuclei", "cells")
    target_only = True
    uses_gpu = False
    definition = "a baseline that calls everything the target"

    @property
    def geometry(self) -> Geometry:
        return Geometry(mpp=CELL_UM if self._setup.task == "cells" else 8.0)

    def start(self, setup: Setup) -> Device:
        self._setup = setup
        return Device()

    def predict(self, block: Block) -> np.ndarray | Cells:
        scores = np.ones(block.rgb.shape[:2], np.float32)
        if self._setup.task != "cells":
            return scores
        classes = self._setup.classes
        centres = np.argwhere(scores)[:, ::-1] + 0.5
        return Cells.of(centres, np.full(len(centres), classes.target_index), len(classes.names))
