"""From RGB to the amounts of the two stains."""

import numba
import numpy as np

from histobench.api import density
from histobench_plugins.frameworks.cores import in_bands
from histobench_plugins.stains.macenko import Stains

BAND_ROWS = 256


def separate(rgb: np.ndarray, stains: Stains) -> np.ndarray:
    """(2, height, width) float32: haematoxylin and eosin."""
    tables = (stains.unmixing[..., None] * density(np.arange(256, dtype=np.uint8)).ravel()).astype(np.float32)
    amounts, pixels = np.empty((2, *rgb.shape[:2]), np.float32), np.ascontiguousarray(rgb)
    in_bands(len(rgb), BAND_ROWS, lambda a, b: _look_up(pixels[a:b], tables, amounts[0, a:b], amounts[1, a:b]))
    return amounts


@numba.njit(cache=True, nogil=True)
def _look_up(rgb: np.ndarray, tables: np.ndarray, haematoxylin: np.ndarray, eosin: np.ndarray) -> None:
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            red, green, blue = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
            haematoxylin[y, x] = tables[0, 0, red] + tables[0, 1, green] + tables[0, 2, blue]
            eosin[y, x] = tables[1, 0, red] + tables[1, 1, green] + tables[1, 2, blue]
