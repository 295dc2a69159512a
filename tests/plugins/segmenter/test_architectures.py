"""Every architecture learns, from scratch and in a few steps."""

import pytest

from histobench.api import OpenCase, Setup
from histobench.discovery import find
from histobench.inference.stream import predict_slide
from histobench.scoring import counting
from histobench.training.context import FitContext
from histobench_datasets.phantom import Phantom
from histobench_plugins.augment.policies import Flips
from histobench_plugins.baselines.constant import Constant
from histobench_plugins.studies.models import ARCHITECTURES

STEPS = 48


def score_on_test(method, cohort):
    train, val, test = (
        [OpenCase(case, cohort.classes, case.mpp) for case in cohort.of(split)] for split in ("train", "val", "test")
    )
    setup = Setup(cohort.task, cohort.classes, "cpu")
    method.start(setup)
    method.fit(
        train, val, FitContext(cohort.task, cohort.classes, "cpu", 0, STEPS, Flips(), method, val, 2048, lambda _: None)
    )
    tallies = [
        counting.tally(case, predict_slide(method, case.slide, setup, 2048), {}) for case in test if case.site != "C"
    ]
    return sum(each.numerator for each in tallies) / sum(each.denominator for each in tallies)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_scores_well_above_constant_on_the_phantom(name):
    cohort = Phantom(patients=10, size_px=512).load()
    small = {"mpp": 2, "window_px": 64, "batch": 2, "validations": 1, "small_share": 0}
    method = find("method", name).load()(pretrained=False, mixed_precision=False, **small)  # as on any processor
    assert score_on_test(method, cohort) > score_on_test(Constant(), cohort) + 0.15
