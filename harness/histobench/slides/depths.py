"""Cameras keep 8, 10, 12, 14 or 16 bits in 16, and seldom say which."""

import numpy as np

BRIGHTEST_SHARE = 0.001
"""Stuck pixels are no evidence of the depth."""


def spare_bits(sample: np.ndarray) -> int:
    """How many bits the uint16 pixels of a brightfield image use beyond 8. `sample` is from all over it."""
    white = int(np.quantile(sample, 1 - BRIGHTEST_SHARE, method="higher"))
    return next(bits for bits in (0, 2, 4, 6, 8) if white >> bits < 256)


def eight_bits(values: np.ndarray, spare: int) -> np.ndarray:
    return np.minimum(values >> spare, 255).astype(np.uint8)
