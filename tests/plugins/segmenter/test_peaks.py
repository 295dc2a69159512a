"""Cells as the peaks of a map."""

import numpy as np
import pytest
import torch

from histobench.api import BETWEEN, IGNORE, UNSCORED, Box, OpenCase, Setup
from histobench.discovery import find
from histobench.inference.stream import predict_slide
from histobench.scoring import counting
from histobench.tasks import TASKS
from histobench.training.context import FitContext
from histobench_datasets.phantom import Phantom
from histobench_plugins.augment.policies import Flips
from histobench_plugins.baselines.constant import Constant
from histobench_plugins.segmenter import peaks
from histobench_plugins.studies.models import ARCHITECTURES


def marks_of(*cells):
    marks = np.full((1, 40, 60), BETWEEN, np.uint8)
    for x, y, label in cells:
        marks[0, y - 1 : y + 1, x - 1 : x + 1] = label
    return marks


def test_the_targets_read_back_as_the_cells_that_they_were_drawn_from():
    marks = marks_of((10, 10, 0), (19, 10, 1), (40, 30, UNSCORED), (58, 2, 1))
    marks[0, 36:] = IGNORE
    (bumps,), (classes,) = peaks.targets(marks, 0.5)
    assert bumps[30, 40] == 1 and classes[30, 40] == classes[20, 30] == IGNORE
    scores = np.dstack([bumps * (classes == 0), bumps * (classes == 1), 1 - bumps])
    cells = peaks.cells_of(np.pad(scores, [(5, 5), (5, 5), (0, 0)], "symmetric"), Box(5, 5, 60, 40), 0.5).moved(
        (-5, -5)
    )
    assert np.abs(cells.centres - [(58, 2), (10, 10), (19, 10)]).max() <= 1.5 and cells.labels.tolist() == [1, 0, 1]


def test_a_flat_top_is_one_cell():
    scores = np.zeros((40, 40, 2), np.float32)
    scores[8:32, 8:32, 0] = 1
    assert len(peaks.cells_of(scores, Box(0, 0, 40, 40), 0.5)) == 1


def mean_f1(method, steps):
    cohort = Phantom(patients=6, size_px=320, task="cells").load()
    train, val, test = (
        [OpenCase(each, cohort.classes, 0.5, "cells") for each in cohort.of(split)]
        for split in ("train", "val", "test")
    )
    method.start(setup := Setup("cells", cohort.classes, "cpu"))
    method.fit(
        train, val, FitContext("cells", cohort.classes, "cpu", 0, steps, Flips(), method, val, 2048, lambda _: None)
    )
    tallies = [
        counting.tally(case, predict_slide(method, case.slide, setup, 2048), {}) for case in test if case.site != "C"
    ]
    return TASKS["cells"].usual_value(tallies)


def small(name):
    options = {"mpp": 1, "window_px": 64, "batch": 2, "validations": 1, "small_share": 0, "evenness": 0}
    options |= {"window_px": 56, "depth": 2} if name == "vit" else {}
    return find("method", name).load()(pretrained=False, mixed_precision=False, **options)


def test_a_unet_learns_cells_from_their_centres():
    assert mean_f1(small("unet"), 60) > mean_f1(Constant(), 0) + 0.3


@pytest.mark.parametrize("name", sorted({*ARCHITECTURES, "vit"} - {"unet"}))
def test_every_segmenter_trains_and_predicts_on_cells(name):
    assert 0 <= mean_f1(method := small(name), 2) <= 1
    assert all(torch.isfinite(each).all() for each in method._model.network.parameters())
