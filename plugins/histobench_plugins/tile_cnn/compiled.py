"""The one pass on a CPU. Convolution, pooling and SELU are fused, and the cores share the rows.

Each value is summed in one fixed order, so neither the block's size nor the number of cores changes a bit of it.
Features are (rows, channels, columns) float32.
"""

from collections.abc import Sequence

import numba
import numpy as np

from histobench_plugins.frameworks.cores import in_bands
from histobench_plugins.tile_cnn.simd import FILTERS, LANES, dense_sums, pooled_sums
from histobench_plugins.tile_cnn.sliding import Layer

BAND_ROWS = 8
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def one_pass(layers: Sequence[Layer], rgb: np.ndarray, step: int) -> np.ndarray:
    """The CPU's `OnePass`."""
    *convolutions, dense, last = layers
    features, width = np.ascontiguousarray(rgb), rgb.shape[1]
    for layer in convolutions:
        features, width = _convolved(layer, features, width)
    side = len(dense.kernel)
    scores = np.empty(((len(features) - side) // step + 1, (width - side) // step + 1), np.float32)
    kernel = np.ascontiguousarray(dense.kernel)

    def band(first: int, end: int) -> None:
        _classify(features[first * step :], step, kernel, dense.bias, *last, scores[first:end])

    in_bands(len(scores), BAND_ROWS, band)
    return scores


def _convolved(layer: Layer, source: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    side, _, channels, filters = layer.kernel.shape
    rows, pooled_width = (len(source) - side + 1) // 2, (width - side + 1) // 2
    pooled = np.empty((rows, filters, _padded(pooled_width)), np.float32)
    is_rgb = source.dtype == np.uint8
    stride = _padded(width) if is_rgb else source.shape[2]
    y, x, channel = np.indices((side, side, channels)).reshape(3, -1)
    taps = (y * channels + channel) * stride + x
    weights = np.ascontiguousarray(layer.kernel.reshape(-1, filters // FILTERS, FILTERS).swapaxes(0, 1))

    def band(first: int, end: int) -> None:
        part = source[2 * first : 2 * end + side - 1]
        _convolve(_planes(part, stride) if is_rgb else part, taps, weights, layer.bias, pooled[first:end], pooled_width)

    in_bands(rows, BAND_ROWS, band)
    return pooled, pooled_width


def _padded(width: int) -> int:
    """Room for the last pair of vectors, which reaches past a row's end, and for the widest kernel."""
    return (width // LANES + 4) * LANES


@numba.njit(cache=True, nogil=True)
def _planes(rgb: np.ndarray, stride: int) -> np.ndarray:
    planes = np.empty((len(rgb), 3, stride), np.float32)
    planes[:, :, rgb.shape[1] :] = 0
    for y in range(len(rgb)):
        pixels, red, green, blue = rgb[y].ravel(), planes[y, 0], planes[y, 1], planes[y, 2]
        for x in range(rgb.shape[1]):
            red[x], green[x], blue[x] = pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2]
    return planes


@numba.njit(cache=True, nogil=True)
def _convolve(
    source: np.ndarray, taps: np.ndarray, weights: np.ndarray, bias: np.ndarray, pooled: np.ndarray, width: int
) -> None:
    rows, filters, plane = pooled.shape
    row = source.shape[1] * source.shape[2]
    for y in range(rows):
        for group in range(len(weights)):
            own, to = weights[group], (y * filters + group * FILTERS) * plane
            for x in range(0, width, LANES):
                pooled_sums(source, taps, own, pooled, 2 * (y * row + x), row, to + x, plane)
        for index in range(filters):
            pooled[y, index, width:] = 0
            _activate(pooled[y, index], bias[index])


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _activate(values: np.ndarray, bias: np.float32) -> None:
    """SELU in place. exp would not vectorise, so e^x − 1 is a series at x / 32, doubled five times: good to 1e-7."""
    for index in range(len(values)):
        value = values[index] + bias
        small = max(min(value, np.float32(0)), np.float32(-17)) * np.float32(1 / 32)
        series = np.float32(1 / 120)
        for coefficient in 1 / 24, 1 / 6, 1 / 2, 1.0:
            series = series * small + np.float32(coefficient)
        below = series * small
        for _ in range(5):
            below *= below + np.float32(2)
        values[index] = np.float32(SELU_SCALE) * max(value, np.float32(0)) + np.float32(SELU_SCALE * SELU_ALPHA) * below


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _classify(
    features: np.ndarray,
    step: int,
    kernel: np.ndarray,
    bias: np.ndarray,
    last_kernel: np.ndarray,
    last_bias: np.ndarray,
    scores: np.ndarray,
) -> None:
    (side, _, channels, units), plane = kernel.shape, features.shape[2]
    taps, hidden = np.empty((side, side, channels), np.int64), np.empty(units, np.float32)
    for y, x, channel in np.ndindex(taps.shape):
        taps[y, x, channel] = (y * channels + channel) * plane + x
    for row, column in np.ndindex(scores.shape):
        hidden[:] = bias
        dense_sums(features, taps, kernel, hidden, step * (row * channels * plane + column))
        _activate(hidden, np.float32(0))
        against = last_bias[0] - last_bias[1]
        for unit in range(units):
            against += hidden[unit] * (last_kernel[0, 0, unit, 0] - last_kernel[0, 0, unit, 1])
        scores[row, column] = 1 / (1 + np.exp(against))
