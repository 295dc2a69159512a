"""Nuclei through the distance from their edges."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.ndimage import distance_transform_edt

from histobench.api import IGNORE, Box, Overlaps
from histobench_plugins.segmenter.distances import distances
from histobench_plugins.segmenter.heads import DistanceHead
from histobench_plugins.segmenter.losses import weighted_sum


def touching():
    """Two nuclei that touch, and a small one."""
    y, x = np.mgrid[:64, :96]
    marks = np.zeros((64, 96), np.uint8)
    for mark, (row, column, radius) in enumerate([(30, 24, 15), (32, 48, 13), (20, 80, 7)], 1):
        marks[np.hypot(y - row, x - column) <= radius] = mark
    return marks


def test_each_nucleus_has_its_own_distance_from_0_to_1():
    marks = touching()
    expected = sum((own := distance_transform_edt(marks == mark)) / own.max() for mark in (1, 2, 3))
    assert distances(marks[None])[0] == pytest.approx(expected, abs=0.08)


def test_the_edge_of_an_ignored_area_is_no_edge():
    marks = touching()
    marks[:, :24] = IGNORE
    assert distances(marks[None])[0, 30, 24] > 0.95


def test_the_scores_with_the_least_loss_give_the_nuclei_back_and_the_threshold_drops_the_doubtful():
    marks, head = touching(), DistanceHead(0.25)
    logits = torch.zeros(1, 3, *marks.shape, requires_grad=True)
    optimiser = torch.optim.Adam([logits], 0.1)
    for _ in range(80):
        optimiser.zero_grad()
        head.loss(logits, marks[None], lambda *both: weighted_sum({"ce": 1}, *both)).backward()
        optimiser.step()
    scores = logits.detach().softmax(1)[0].permute(1, 2, 0).numpy()

    def answer(threshold):
        return head.answer(scores, SimpleNamespace(threshold=threshold), Box(0, 0, *marks.shape[::-1]))

    found = Overlaps.of([(marks.astype(int), answer(0.5).ids)])
    assert len(found.predicted_px) == 3 and (found.matched_iou > 0.95).sum() == 3
    scores[marks == 3] *= 0.45
    assert [len(answer(threshold).scores) for threshold in (0.4, 0.5)] == [3, 2]
