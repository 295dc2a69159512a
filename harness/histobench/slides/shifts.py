"""The fixed changes of stain and scanner under which robustness is scored. docs/scoring.md lists them.

They are part of what a score means: changing one makes old and new boards incomparable, so add a name instead.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from histobench.slides.stains import RUIFROK_VECTORS, remixed, with_residual

Shift = Callable[[np.ndarray, float], np.ndarray]
"""From a slide's own uint8 RGB and its µm/px, to changed RGB."""

_STAINS = with_residual(RUIFROK_VECTORS)


def _restained(rgb: np.ndarray, mpp: float, haematoxylin: float = 1, eosin: float = 1) -> np.ndarray:
    return remixed(rgb, _STAINS * [haematoxylin, eosin, 1] @ np.linalg.inv(_STAINS))


def _denser(rgb: np.ndarray, mpp: float, factor: float) -> np.ndarray:
    return remixed(rgb, factor * np.eye(3))


def _turned(rgb: np.ndarray, mpp: float, degrees: float) -> np.ndarray:
    """A rotation of the colour cube about its grey axis."""
    return cv2.transform(rgb, cv2.Rodrigues(np.full(3, np.radians(degrees) / np.sqrt(3)))[0])


def _lit(rgb: np.ndarray, mpp: float, factor: float) -> np.ndarray:
    return cv2.convertScaleAbs(rgb, alpha=factor)


def _blurred(rgb: np.ndarray, mpp: float, sigma_um: float) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), sigma_um / mpp)


def _compressed(rgb: np.ndarray, mpp: float, quality: int) -> np.ndarray:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))


SHIFTS: dict[str, Shift] = {
    "haematoxylin_weak": partial(_restained, haematoxylin=0.7),
    "haematoxylin_strong": partial(_restained, haematoxylin=1.4),
    "eosin_weak": partial(_restained, eosin=0.7),
    "eosin_strong": partial(_restained, eosin=1.4),
    "stain_pale": partial(_denser, factor=0.4),
    "stain_dense": partial(_denser, factor=2.5),
    "haematoxylin_dense": partial(_restained, haematoxylin=2.5),
    "eosin_dense": partial(_restained, eosin=2.5),
    "hue_bluer": partial(_turned, degrees=-15),
    "hue_redder": partial(_turned, degrees=15),
    "darker": partial(_lit, factor=0.85),
    "brighter": partial(_lit, factor=1.1),
    "blur": partial(_blurred, sigma_um=1.0),
    "jpeg": partial(_compressed, quality=30),
}
