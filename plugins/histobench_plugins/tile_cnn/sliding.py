"""The sliding window, in one convolutional pass.

The network has no padding and a total stride of 16. So with its dense layers written as convolutions, one pass over
a large block gives the output of every window on a 16 px lattice, and the windows share all their arithmetic.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from histobench.api import UserError

TILE_PX = 128
STRIDE_PX = 16
KERNELS = ((3, 3, 3, 8), (3, 3, 8, 16), (5, 5, 16, 16), (3, 3, 16, 32), (5, 5, 32, 64), (1, 1, 64, 2))


class Layer(NamedTuple):
    """A convolution: a (height, width, inputs, outputs) kernel and an (outputs,) bias, in float32."""

    kernel: np.ndarray
    bias: np.ndarray


def checked_layers(layers: list[Layer]) -> list[Layer]:
    """The compiled kernels check no bounds, so layers from a file must have the network's shapes."""
    found = [(kernel.shape, bias.shape, kernel.dtype, bias.dtype) for kernel, bias in layers]
    if found != [(shape, shape[3:], np.float32, np.float32) for shape in KERNELS]:
        raise UserError("The run's model is not the tile CNN. Train it again.")
    return layers


OnePass = Callable[[Sequence[Layer], np.ndarray, int], np.ndarray]
"""From layers, uint8 RGB and a step in strides, to the (rows, columns) target scores of the windows."""


def window_scores(one_pass: OnePass, layers: Sequence[Layer], rgb: np.ndarray, step_px: int) -> np.ndarray:
    """(rows, columns): the score of each window that lies wholly in `rgb`, every `step_px` from its corner."""
    if step_px >= STRIDE_PX:
        return one_pass(layers, rgb, step_px // STRIDE_PX)
    shifts = STRIDE_PX // step_px
    scores = np.empty([(side - TILE_PX) // step_px + 1 for side in rgb.shape[:2]], np.float32)
    for row, column in np.ndindex(shifts, shifts):
        lattice = scores[row::shifts, column::shifts]
        height, width = (TILE_PX + STRIDE_PX * (count - 1) for count in lattice.shape)
        if lattice.size:
            lattice[:] = one_pass(layers, rgb[row * step_px :, column * step_px :][:height, :width], 1)
    return scores


def mean_over_windows(scores: np.ndarray, step_px: int) -> np.ndarray:
    """The mean score of each `step_px` cell that all its windows cover: a box filter on the windows' grid."""
    for axis in 0, 1:
        scores = sliding_window_view(scores, TILE_PX // step_px, axis=axis).mean(axis=-1, dtype=np.float64)
    return scores.astype(np.float32)
