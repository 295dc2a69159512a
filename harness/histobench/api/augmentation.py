"""The augmentation contract."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from histobench.api.plugin import Plugin
from histobench.errors import UserError


@dataclass
class Augmentation(Plugin):
    """A random change to a training sample. One policy serves every method."""

    @abstractmethod
    def apply(self, rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (height, width, 3) uint8 RGB and (height, width) uint8 labels of the sizes given.

        All chance comes from `rng`. Pixels that come from nowhere, such as a rotation's corners, are labelled IGNORE.
        """

    def checked(self, rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`apply`, refusing a result of another shape or type."""
        changed = self.apply(rgb, labels, rng)
        found = [(np.shape(each), getattr(each, "dtype", type(each))) for each in changed]
        if found != [(rgb.shape, np.uint8), (labels.shape, np.uint8)]:
            raise UserError(
                f"{type(self).__name__}.apply returned {[(shape, str(kind)) for shape, kind in found]}. "
                f"Return uint8 RGB of {rgb.shape} and uint8 labels of {labels.shape}."
            )
        return changed
