"""Optical density, which here is −ln(I / 255). The stains of a pixel add up in it."""

import cv2
import numpy as np

STAIN_VECTORS = np.array([[0.5626, 0.2159], [0.7201, 0.8012], [0.4062, 0.5581]])
"""(3, 2): the unit RGB densities of haematoxylin and eosin that Macenko normalisation commonly maps to."""
RUIFROK_VECTORS = np.array([[0.65, 0.07], [0.70, 0.99], [0.29, 0.11]])
"""Those that Ruifrok and Johnston (2001) measured. The shifts use them, so that they differ from what is trained on."""

_DENSITY = -np.log(np.maximum(np.arange(256), 1) / 255).astype(np.float32)


def density(rgb: np.ndarray) -> np.ndarray:
    """float32 optical density of uint8 pixels. Black counts as 1, the darkest that can be measured."""
    return cv2.LUT(rgb, _DENSITY)


def remixed(rgb: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """uint8 pixels whose densities are multiplied by (3, 3) `mixing`. A fourth column is added to them."""
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(density(rgb), -mixing)), alpha=255)


def with_residual(stains: np.ndarray) -> np.ndarray:
    """(3, 3): two stains, and the unit direction that neither explains."""
    residual = np.cross(stains[:, 0], stains[:, 1])
    return np.column_stack([stains, residual / np.linalg.norm(residual)])
