"""What is measured of each candidate, and of its neighbourhood."""

from dataclasses import dataclass

import numba
import numpy as np

PAPER_FEATURES = ("blobness_mean", "blobness_max", "area_um2")
OWN_FEATURES = (
    *PAPER_FEATURES,
    *("elongation", "compactness", "haematoxylin_mean", "haematoxylin_std", "eosin_mean", "touching_share"),
)


@dataclass(frozen=True)
class Candidates:
    """`centres` is (n, 2) whole pixels, x first, and `features` is (n, OWN_FEATURES). `ids` are their labels."""

    ids: np.ndarray
    centres: np.ndarray
    features: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> "Candidates":
        return Candidates(self.ids[chosen], self.centres[chosen], self.features[chosen])


def blobness(blurred: np.ndarray, sigma_px: float) -> np.ndarray:
    """λ_small² / |λ_large| of the scale-normalised Hessian where both curve down, else 0: high on round blobs only.

    The image has been smoothed by this Gaussian.
    """
    return _blobness(blurred, np.float32(sigma_px**2))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _blobness(image: np.ndarray, gain: np.float32) -> np.ndarray:
    result = np.zeros_like(image)
    half, quarter, tiny = np.float32(0.5), np.float32(0.25), np.float32(1e-12)
    for y in range(1, image.shape[0] - 1):
        above, row, below = image[y - 1], image[y], image[y + 1]
        for x in range(image.shape[1] - 2):
            xx = row[x + 1] + row[x + 1] - row[x] - row[x + 2]
            yy = row[x + 1] + row[x + 1] - above[x + 1] - below[x + 1]
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * quarter
            mean, spread = (xx + yy) * half, np.sqrt((xx - yy) * (xx - yy) * quarter + xy * xy)
            small = max(mean - spread, tiny - tiny)
            result[y, x + 1] = gain * small * small / max(mean + spread, tiny)
    return result


def measure(
    labels: np.ndarray, haematoxylin: np.ndarray, eosin: np.ndarray, blobs: np.ndarray, mpp: float
) -> Candidates:
    sums, corners = _sums(labels, haematoxylin, eosin, blobs)
    ids = np.flatnonzero(sums[:, 0])
    area, *totals, rim, touching, blob_max = sums[ids].T
    x, y, xx, yy, xy, h, hh, e, blob = np.array(totals) / area
    xx, yy, xy = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    major, minor = np.sqrt(mean + spread), np.sqrt(mean - spread)
    shape = 1 - minor / major, area / (4 * np.pi * major * minor)
    features = blob, blob_max, area * mpp**2, *shape, h, np.sqrt((hh - h * h).clip(0)), e, touching / rim.clip(1)
    return Candidates(ids, corners[ids] + np.column_stack([x, y]).round().astype(int), np.column_stack(features))


@numba.njit(cache=True, nogil=True)
def _sums(
    labels: np.ndarray, haematoxylin: np.ndarray, eosin: np.ndarray, blobs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sums by label, with positions counted from the label's first pixel so that they are the same in any block."""
    count = labels.max() + 1
    sums, corners = np.zeros((count, 13)), np.zeros((count, 2), np.int64)
    for row in range(1, labels.shape[0] - 1):
        for column in range(1, labels.shape[1] - 1):
            label = labels[row, column]
            if label:
                total = sums[label]
                if not total[0]:
                    corners[label, 0], corners[label, 1] = column, row
                x, y = float(column - corners[label, 0]), float(row - corners[label, 1])
                h, e, blob = (
                    np.float64(haematoxylin[row, column]),
                    np.float64(eosin[row, column]),
                    np.float64(blobs[row, column]),
                )
                for index, value in enumerate((1.0, x, y, x * x, y * y, x * y, h, h * h, e, blob)):
                    total[index] += value
                for other in (
                    labels[row - 1, column],
                    labels[row + 1, column],
                    labels[row, column - 1],
                    labels[row, column + 1],
                ):
                    total[10] += other != label
                    total[11] += other != label and other != 0
                total[12] = max(total[12], blob)
    return sums, corners


@numba.njit(cache=True, nogil=True)
def between_nuclei(labels: np.ndarray, haematoxylin: np.ndarray, eosin: np.ndarray, cell_px: int) -> np.ndarray:
    """(rows, columns, 4), as means over each cell: what is no nucleus, its two stains, and what is glass."""
    rows, columns = labels.shape[0] // cell_px, labels.shape[1] // cell_px
    means, sums = np.empty((rows, columns, 4), np.float32), np.empty((4, labels.shape[1]), np.float32)
    low, high, pale = np.float32(-0.5), np.float32(2), np.float32(0.15)
    for row in range(rows):
        sums[:] = 0
        for y in range(row * cell_px, (row + 1) * cell_px):
            for x in range(labels.shape[1]):
                h, e = min(max(haematoxylin[y, x], low), high), min(max(eosin[y, x], low), high)
                free = np.float32(labels[y, x] == 0)
                sums[0, x] += free
                sums[1, x] += free * h
                sums[2, x] += free * e
                sums[3, x] += np.float32(h + e < pale)
        for column, index in np.ndindex(columns, 4):
            means[row, column, index] = sums[index, column * cell_px : (column + 1) * cell_px].sum() / cell_px**2
    return means
