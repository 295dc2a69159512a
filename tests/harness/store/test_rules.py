"""The core's own part in a model and in a score, pinned to the numbers that identify it.

If one of these fails on purpose, raise its number in store/schema.py or its task, and add a line for it.
Never edit a line.
"""

from types import SimpleNamespace

import numpy as np
import pytest

import celled
from celled import NAMES, point
from histobench.api import Case, Crops, Geometry, Method, OpenCase, Setup
from histobench.files import digest
from histobench.inference.fingerprint import tissue
from histobench.inference.stream import predict_slide
from histobench.scoring.counting import tally
from histobench.slides import SHIFTS
from histobench.store import SAMPLING_RULES
from histobench.tasks import TASKS
from histobench.tasks.maps.rules import comparisons
from histobench.tasks.maps.thresholds import best_for_pixels
from histobench_plugins.augment.policies import Identity
from scenes import CLASSES, feature, save, square

SAMPLES = {1: "c574623ce3f62f6e"}
COUNTS = {("regions", 2): "1bd043f4ee3aba44", ("nuclei", 3): "76fa98164904ac4f"}
CELLS = {1: [[8, 8, 0], [4, 1, 14], [6, 6, 0]]}
Y, X = np.mgrid[:200, :260]


class Red(Method):
    target_only, geometry = True, Geometry(mpp=2.0, margin_px=24)

    def predict(self, block):
        return block.rgb[..., 0] / 255


def case_of(folder, task):
    """Its pixels tell their place, and are alike in squares of 2, so that no library's rounding bears on them."""
    codes = np.where(Y < 20, 0, 1 + ((X // 20 + Y // 30) % 3 > 0)).astype(np.uint8)
    rgb = np.dstack([(codes == 1) * 90 + (X // 2 * 7 + Y // 2 * 3) % 100 // 20 * 30, X // 2, Y // 2]).astype(np.uint8)
    return OpenCase(Case("a", save(folder / "a.png", rgb), save(folder / "b.png", codes), "p"), CLASSES, 1.0, task)


def test_the_samples_and_the_threshold_are_those_of_their_number(tmp_path):
    case = case_of(tmp_path, "regions")
    context = SimpleNamespace(seed=3, classes=CLASSES, augmentation=Identity(), workers=0, track=lambda items, _: items)
    ways = [{}, {"evenness": 0.6}, {"balanced": True, "purity": 0.9}]
    drawn = [each for way in ways for each in Crops([case] * 2, context, 8, [1, 2], **way).batch(5, 40)]
    prediction = predict_slide(Red(), case.slide, Setup("regions", CLASSES, "cpu"), 64)
    threshold = best_for_pixels(comparisons(case, prediction))
    assert digest([threshold, *(each.tolist() for each in drawn)]) == SAMPLES[SAMPLING_RULES]


@pytest.mark.parametrize("task", ["regions", "nuclei"])
def test_the_counts_are_those_of_their_number(tmp_path, task):
    case, counts = case_of(tmp_path, task), []
    for slide in case.slide, case.slide.shifted(SHIFTS["darker"]):
        found = tally(case, predict_slide(Red(), slide, Setup(task, CLASSES, "cpu"), 64, case.annotation), {})
        counts.append([found.confusion.tolist(), round(found.numerator, 6), found.denominator])
    assert all(numerator for _, numerator, _ in counts) and digest(counts) == COUNTS[task, TASKS[task].scoring_rules]


def test_the_image_that_stored_models_have_answered_stays_as_it_is():
    assert np.allclose(
        tissue().reshape(2, 128, 256, 3).mean(axis=(1, 2)),
        [[184.996, 132.993, 163.644], [180.117, 128.78, 159.924]],
        atol=0.01,
    )


def test_the_counts_of_cells_are_those_of_their_number(tmp_path):
    true, said = (np.mod(np.arange(90)[:, None] * steps, (63, 47)) for steps in [(7.31, 3.17), (5.23, 9.41)])
    drawn = [point(NAMES[(0, 1, 255)[index % 3]], *centre) for index, centre in enumerate(true.tolist())]
    case = celled.case_of(tmp_path, [feature("Field", square(4, 4, 40)), *drawn])
    found = tally(case, celled.predicted(case, said, np.arange(90) % 2), {})
    assert found.confusion.tolist() == CELLS[TASKS["cells"].scoring_rules]
