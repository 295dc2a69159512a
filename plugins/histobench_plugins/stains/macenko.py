"""Macenko's stain separation ("A method for normalizing histology slides for quantitative analysis", 2009)."""

from dataclasses import dataclass

import numpy as np

from histobench.api import STAIN_VECTORS, density, remixed

REFERENCE_STRENGTHS = np.array([1.9705, 1.0308])
MIN_PIXELS = 200
MAX_DEPARTURE_DEG = 20.0
"""An estimate further than this from its reference is not that stain: it is ink, blood, or the other stain."""
MIN_SEPARATION_DEG = 10.0
STRENGTH_RANGE = (0.8, 4.0)
"""Bounds a stain's 99th percentile, so that normalising does not turn a trace of haematoxylin into nuclei."""


@dataclass(frozen=True)
class Stains:
    """`vectors` is (3, 2), the unit densities of haematoxylin and eosin; `strengths` their 99th percentile amounts."""

    vectors: np.ndarray
    strengths: np.ndarray

    @property
    def unmixing(self) -> np.ndarray:
        """(2, 3): from density to the amounts of haematoxylin and eosin, on a scale where each one's strength is 1."""
        return np.linalg.pinv(self.vectors) / self.strengths[:, None]

    def normalised(self, rgb: np.ndarray) -> np.ndarray:
        """uint8 RGB, as it would be with the reference's stains and strengths."""
        return remixed(rgb, (STAIN_VECTORS * REFERENCE_STRENGTHS) @ self.unmixing)


def extreme_vectors(densities: np.ndarray, alpha: float) -> np.ndarray:
    """(3, 2): in the main plane of (n, 3) densities, the directions at the percentiles `alpha` and 100 − `alpha`."""
    plane = np.linalg.eigh(np.cov(densities.T))[1][:, 1:]
    # Count angles from the mean direction, so that they do not wrap around.
    along = densities.mean(axis=0) @ plane
    along /= max(np.linalg.norm(along), 1e-9)
    plane = plane @ np.array([[along[0], -along[1]], [along[1], along[0]]])
    projected = densities @ plane
    angles = np.percentile(np.arctan2(projected[:, 1], projected[:, 0]), [alpha, 100 - alpha])
    vectors = plane @ np.array([np.cos(angles), np.sin(angles)])
    nearness = STAIN_VECTORS.T @ vectors
    return vectors if nearness.trace() >= nearness[::-1].trace() else vectors[:, ::-1]


def estimate_stains(rgb: np.ndarray, alpha: float = 1.0, beta: float = 0.15, vectors_too: bool = True) -> Stains:
    """From uint8 pixels. Those with a density under `beta` in any channel are too pale to show a direction."""
    densities = density(rgb).reshape(-1, 3)
    red, green, blue = densities.T
    stained = densities.compress(np.minimum(np.minimum(red, green), blue) >= beta, axis=0).astype(np.float64)
    vectors = STAIN_VECTORS
    if vectors_too and len(stained) >= MIN_PIXELS:
        found = extreme_vectors(stained, alpha)
        plausible = (found * STAIN_VECTORS).sum(axis=0) > np.cos(np.radians(MAX_DEPARTURE_DEG))
        found = np.where(plausible, found, STAIN_VECTORS)
        vectors = found if found[:, 0] @ found[:, 1] < np.cos(np.radians(MIN_SEPARATION_DEG)) else STAIN_VECTORS
    tissue = densities.compress(np.maximum(np.maximum(red, green), blue) >= beta, axis=0)
    amounts = np.percentile(np.linalg.pinv(vectors) @ tissue.T, 99, axis=1) if len(tissue) else np.zeros(2)
    return Stains(vectors, amounts.clip(*STRENGTH_RANGE))
