"""The stages that need no labels, from RGB to measured candidates."""

from dataclasses import dataclass

import numpy as np
from skimage.filters import threshold_otsu

from histobench_plugins.blob import contours, measurements, morphology
from histobench_plugins.blob.macenko import Stains, estimate_stains
from histobench_plugins.blob.measurements import Candidates
from histobench_plugins.blob.options import Stages

THRESHOLD_RANGE = (0.3, 0.7)
"""Otsu's method finds a threshold even where there are no nuclei, so it is held to where nuclei begin."""
EDGE_CONTRAST_PER_UM = 0.2


@dataclass(frozen=True)
class Calibration:
    """What is estimated once for a slide."""

    stains: Stains
    threshold: float


@dataclass(frozen=True)
class Detection:
    haematoxylin: np.ndarray
    eosin: np.ndarray
    labels: np.ndarray
    candidates: Candidates


def calibrate(sample: np.ndarray, stages: Stages) -> Calibration:
    """From (height, width, 3) uint8 pixels that stand for the slide."""
    stains = estimate_stains(sample, stages.alpha, stages.beta)
    if stages.haematoxylin_threshold is not None:
        return Calibration(stains, stages.haematoxylin_threshold)
    haematoxylin, eosin = stains.separate(sample)
    tissue = haematoxylin[haematoxylin + eosin > 0.1].clip(0, 1.2)
    return Calibration(stains, float(np.clip(threshold_otsu(tissue) if tissue.size else 1, *THRESHOLD_RANGE)))


def detect(rgb: np.ndarray, calibration: Calibration, stages: Stages) -> Detection:
    mpp = stages.mpp
    haematoxylin, eosin = calibration.stains.separate(rgb)
    smooth = morphology.smoothed(haematoxylin, stages.smoothing_um / mpp)
    radii = np.array([stages.erosion_um, stages.dilation_um, stages.opening_um, stages.closing_um]) / mpp
    mask = morphology.cleaned((smooth > calibration.threshold).view(np.uint8), *radii)
    relief = morphology.laplacian_of_gaussian(haematoxylin, stages.seed_sigma_um / mpp)
    relief += (
        stages.distance_weight * mpp * morphology.smoothed(morphology.depth(mask, stages.max_radius_um / mpp), 1 / mpp)
    )
    labels = morphology.components(mask, relief, round(stages.seed_spacing_um / mpp), round(stages.max_radius_um / mpp))
    stopping = contours.edge_stopping(smooth, EDGE_CONTRAST_PER_UM * mpp)
    labels = contours.evolved(labels, stopping, stages.contour_iterations)
    blobs = measurements.blobness(haematoxylin, stages.seed_sigma_um / mpp)
    candidates = measurements.measure(labels, haematoxylin, eosin, blobs, mpp)
    return Detection(haematoxylin, eosin, labels, candidates[candidates.features[:, 2] >= stages.min_area_um2])
