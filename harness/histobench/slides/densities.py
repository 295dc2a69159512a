"""Optical density, which here is −ln(I / 255). The stains of a pixel add up in it."""

import cv2
import numpy as np

_DENSITY = -np.log(np.maximum(np.arange(256), 1) / 255).astype(np.float32)


def density(rgb: np.ndarray) -> np.ndarray:
    """float32 optical density of uint8 pixels. Black counts as 1, the darkest that can be measured."""
    return cv2.LUT(rgb, _DENSITY)


def remixed(rgb: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """uint8 pixels whose densities are multiplied by (3, 3) `mixing`. A fourth column is added to them."""
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(density(rgb), -mixing)), alpha=255)
