"""Candidates, labelled by the annotation under them."""

import numpy as np
from skimage.measure import label

from histobench.api import IGNORE, Overlaps
from histobench_plugins.blob.detection import Detection


def in_target(detection: Detection, truth: np.ndarray, target: int) -> np.ndarray:
    """For each candidate: 1 if its centre lies in the target, 0 if elsewhere, and NaN if that is ignored."""
    labels = truth[tuple(detection.candidates.centres.T[::-1])]
    return np.where(labels == IGNORE, np.nan, labels == target)


def matches_a_nucleus(detection: Detection, marks: np.ndarray) -> np.ndarray:
    """As `in_target`: whether its IoU with a true nucleus is above one half."""
    nuclei = label(marks * (marks != IGNORE), connectivity=1)
    overlaps = Overlaps.of([(nuclei, detection.labels)])
    matched = overlaps.predicted_ids[overlaps.predicted[overlaps.matched]]
    return in_target(detection, marks, 0) * 0 + np.isin(detection.candidates.ids, matched)
