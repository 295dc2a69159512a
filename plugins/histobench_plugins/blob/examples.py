"""Candidates, labelled by the annotation under them."""

import cv2
import numpy as np
from skimage.measure import label

from histobench.api import BETWEEN, IGNORE, Cells, Classes, Matching, Overlaps
from histobench_plugins.blob.detection import StageResults


def in_target(detection: StageResults, truth: np.ndarray, target: int) -> np.ndarray:
    """For each candidate: 1 if its centre lies in the target, 0 if elsewhere, and NaN if that is ignored."""
    labels = _under_centres(detection, truth)
    return np.where(labels == IGNORE, np.nan, labels == target)


def matches_a_nucleus(detection: StageResults, marks: np.ndarray) -> np.ndarray:
    """As `in_target`: whether its IoU with a true nucleus is above one half."""
    nuclei = label(marks * (marks != IGNORE), connectivity=1)
    overlaps = Overlaps.of([(nuclei, detection.labels)])
    matched = overlaps.predicted_ids[overlaps.predicted[overlaps.matched]]
    return np.where(_under_centres(detection, marks) == IGNORE, np.nan, np.isin(detection.candidates.ids, matched))


def class_of_cell(detection: StageResults, marks: np.ndarray, classes: Classes, mpp: float) -> np.ndarray:
    """As `in_target`: the class of the cell that it is paired with, from 1, or 0 if it has none."""
    count, centres = len(classes.names), detection.candidates.centres
    found, patches, _, middles = cv2.connectedComponentsWithStats((marks < BETWEEN).view(np.uint8))
    labels = np.zeros(found, np.uint8)
    labels[np.asarray(patches, int)] = marks
    true = Cells.of(middles[1:] * mpp, labels[1:], count)
    predicted = Cells.of(centres * mpp, np.zeros(len(centres)), count)
    in_field = _under_centres(detection, marks) != IGNORE
    matching = Matching(true, predicted, np.ones(len(true), bool), in_field, 0, classes.match_um)
    return np.where(matching.predicted_counts, (matching.partner_labels + 1) % (count + 1), np.nan)


def _under_centres(detection: StageResults, labels: np.ndarray) -> np.ndarray:
    columns, rows = detection.candidates.centres.T
    return labels[rows, columns]
