"""The stages that need no labels, from RGB to measured candidates."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.filters import threshold_otsu

from histobench_plugins.blob import contours, measurements, morphology
from histobench_plugins.blob.measurements import Candidates
from histobench_plugins.blob.options import Stages
from histobench_plugins.blob.separation import separate
from histobench_plugins.stains.macenko import Stains, estimate_stains

THRESHOLD_RANGE = (0.3, 0.7)
"""Otsu's method finds a threshold even where there are no nuclei, so it is held to where nuclei begin."""
EDGE_CONTRAST_PER_UM = 0.2
SAMPLE_PIXELS = 40_000


@dataclass(frozen=True)
class SlideCalibration:
    """What is estimated once for a slide: its stains, and the threshold and the mean of its tissue's haematoxylin."""

    stains: Stains
    threshold: float
    mean: float


@dataclass(frozen=True)
class StageResults:
    """What each stage made, in their order."""

    haematoxylin: np.ndarray
    eosin: np.ndarray
    thresholded: np.ndarray
    cleaned: np.ndarray
    depth: np.ndarray
    components: np.ndarray
    labels: np.ndarray
    blobness: np.ndarray
    candidates: Candidates


def calibrate(sample: np.ndarray, stages: Stages) -> SlideCalibration:
    """From (height, width, 3) uint8 pixels that stand for the slide."""
    every = max(1, round(math.sqrt(sample[..., 0].size / SAMPLE_PIXELS)))
    sample = np.ascontiguousarray(sample[::every, ::every])
    stains = estimate_stains(sample, stages.alpha, stages.beta, vectors_too=stages.macenko)
    haematoxylin, eosin = separate(sample, stains)
    tissue = haematoxylin[haematoxylin + eosin > 0.1].clip(0, 1.2)
    if not tissue.size:
        return SlideCalibration(stains, THRESHOLD_RANGE[1], 0)
    threshold = stages.haematoxylin_threshold or float(np.clip(threshold_otsu(tissue), *THRESHOLD_RANGE))
    return SlideCalibration(stains, threshold, float(tissue.mean()))


def detect(rgb: np.ndarray, calibration: SlideCalibration, stages: Stages) -> StageResults:
    mpp = stages.mpp
    haematoxylin, eosin = separate(rgb, calibration.stains)
    smooth = morphology.smoothed(haematoxylin, stages.smoothing_um / mpp)
    sigma_px = stages.seed_sigma_um / mpp
    with ThreadPoolExecutor(1) as beside:  # these need nothing from the mask, so another core makes them
        blurred = beside.submit(morphology.smoothed, haematoxylin, sigma_px)
        stopping = beside.submit(contours.edge_stopping, smooth, EDGE_CONTRAST_PER_UM * mpp)
        blobs = beside.submit(lambda: measurements.blobness(blurred.result(), sigma_px))
        thresholded = _thresholded(smooth, calibration, stages)
        radii = np.array([stages.erosion_um, stages.dilation_um, stages.opening_um, stages.closing_um]) / mpp
        cleaned = morphology.cleaned(thresholded, *radii)
        depth = morphology.depth(cleaned, stages.max_radius_um / mpp)
        smooth_depth = morphology.smoothed(depth, 1 / mpp)
        laplacian = morphology.laplacian(blurred.result(), sigma_px)
        relief = cv2.addWeighted(smooth_depth, stages.distance_weight * mpp, laplacian, stages.laplacian_weight, 0)
    spacing_px, reach_px = round(stages.seed_spacing_um / mpp), round(stages.max_radius_um / mpp)
    seeded = morphology.components(cleaned, relief, spacing_px, reach_px)
    labels = contours.evolved(seeded, stopping.result(), stages.contour_iterations)
    candidates = measurements.measure(labels, haematoxylin, eosin, blobs.result(), mpp)
    large = candidates[candidates.features[:, 2] >= stages.min_area_um2]
    return StageResults(haematoxylin, eosin, thresholded, cleaned, depth, seeded, labels, blobs.result(), large)


def _thresholded(smooth: np.ndarray, calibration: SlideCalibration, stages: Stages) -> np.ndarray:
    if not stages.local_weight:
        return (smooth > calibration.threshold).view(np.uint8)
    shift = stages.local_weight * (morphology.local_mean(smooth, stages.local_um / stages.mpp) - calibration.mean)
    return (smooth > np.maximum(calibration.threshold + shift, THRESHOLD_RANGE[0] / 2)).view(np.uint8)
