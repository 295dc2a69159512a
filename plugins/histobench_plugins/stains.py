"""Haematoxylin and eosin, as directions of optical density."""

import numpy as np

REFERENCE = np.array([[0.5626, 0.2159], [0.7201, 0.8012], [0.4062, 0.5581]])
"""(3, 2): the unit RGB densities of haematoxylin and eosin that Macenko normalisation commonly maps to."""


def with_residual(stains: np.ndarray) -> np.ndarray:
    """(3, 3): the two stains, and the unit direction that neither explains."""
    residual = np.cross(stains[:, 0], stains[:, 1])
    return np.column_stack([stains, residual / np.linalg.norm(residual)])
