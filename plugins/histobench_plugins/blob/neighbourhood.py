"""Candidates on a coarse grid of cells: what lies around each, and the map that their votes make."""

import cv2
import numpy as np

from histobench_plugins.blob.detection import StageResults
from histobench_plugins.blob.measurements import Candidates, between_nuclei

SIGMAS = 3  # where a Gaussian is cut off


def surroundings(detection: StageResults, cell_px: int, sigmas: list[float]) -> np.ndarray:
    """(candidates, features): at each scale, the nuclei's density and mean features, and the stains between."""
    candidates = detection.candidates
    maps = between_nuclei(detection.labels, detection.haematoxylin, detection.eosin, cell_px)
    own = scaled(candidates)
    counts = _splat(candidates, np.column_stack([np.ones(len(own)), own, own[:, 2] ** 2]), maps.shape[:2], cell_px)
    layers = np.dstack([np.ones(maps.shape[:2]), maps, counts])
    columns, rows = (candidates.centres // cell_px).T
    features = []
    for sigma in sigmas:
        inside, open_share, h, e, pale, count, *sums = _spread(layers, sigma)[rows, columns].T
        features += [open_share / inside, h / (open_share + 1e-3), e / (open_share + 1e-3), pale / inside]
        features += [np.log(count / inside), *(total / count for total in sums)]
    return np.column_stack([np.zeros((len(own), 0)), *features])


def scaled(candidates: Candidates) -> np.ndarray:
    """The candidates' own features, with the long tails of blobness and area drawn in."""
    features = candidates.features
    return np.column_stack([np.sqrt(features[:, :2]), np.log(features[:, 2]), features[:, 3:]])


def vote(
    candidates: Candidates, scores: np.ndarray, shape: tuple[int, int], cell_px: int, sigma: float, prior: float
) -> np.ndarray:
    """The target's map: around each cell, the mean score of the candidates, and of `prior` per cell that score 0.

    So tissue without nuclei is not the target.
    """
    weighed = _spread(_splat(candidates, np.column_stack([scores, np.ones(len(scores))]), shape, cell_px), sigma)
    return (weighed[..., 0] / (weighed[..., 1] + prior)).astype(np.float32)


def _splat(candidates: Candidates, values: np.ndarray, shape: tuple[int, ...], cell_px: int) -> np.ndarray:
    grid = np.zeros((*shape, values.shape[1]))
    columns, rows = (candidates.centres // cell_px).T
    np.add.at(grid, (rows, columns), values)
    return grid


def _spread(grid: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * int(np.ceil(SIGMAS * sigma)) + 1
    return cv2.GaussianBlur(grid.astype(np.float32), (side, side), sigma, borderType=cv2.BORDER_CONSTANT)
