import dataclasses
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn import metrics

from histobench.api import IGNORE, Classes, Comparison
from histobench_plugins.metrics.auroc import Auroc
from histobench_plugins.metrics.boundary import Boundary
from histobench_plugins.metrics.overlap import Accuracy, Dice, IoU, Precision, Recall

CLASSES = Classes.of({"a": [1], "b": [2], "c": [3]}, "a")
LABELS = arrays(np.uint8, (4, 5), elements=st.sampled_from([0, 1, 2, IGNORE]))
REFERENCES = {
    Dice: metrics.f1_score,
    IoU: metrics.jaccard_score,
    Precision: metrics.precision_score,
    Recall: metrics.recall_score,
}


def scores(metric, truth, predicted, predicts=CLASSES.names):
    """Counted in two blocks, as a large case is."""
    blocks = [Comparison.of(truth[rows], predicted[rows], None, CLASSES) for rows in (slice(1), slice(1, None))]
    return metric.reduce(sum(map(metric.count, blocks)), CLASSES, predicts)


@pytest.mark.parametrize("metric", REFERENCES)
@given(truth=LABELS, predicted=LABELS)
def test_overlap_agrees_with_scikit_learn(metric, truth, predicted):
    true, said = truth[truth != IGNORE], predicted[truth != IGNORE]
    assume(len(true))
    present = sorted({*true.tolist(), *said.tolist()} - {IGNORE})
    expected = dict(
        zip(present, REFERENCES[metric](true, said, labels=present, average=None, zero_division=0), strict=True)
    )
    found = scores(metric(), truth, predicted)
    for index, name in enumerate(CLASSES.names):
        assert found[f"{metric.column}_{name}"] == pytest.approx(expected.get(index, math.nan), nan_ok=True)
    assert found[f"mean_{metric.column}"] == pytest.approx(np.mean(list(expected.values())))


@given(truth=LABELS, predicted=LABELS)
def test_accuracy_agrees_with_scikit_learn(truth, predicted):
    true, said = truth[truth != IGNORE], predicted[truth != IGNORE]
    assume((true == 0).any())
    found = scores(Accuracy(), truth, predicted)
    assert found["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(true, said))
    assert found["accuracy_a"] == pytest.approx(metrics.accuracy_score(true == 0, said == 0))


def test_a_method_that_predicts_the_target_alone_has_blanks_elsewhere():
    truth, predicted = np.array([[0, 0], [1, 2]], np.uint8), np.array([[0, IGNORE], [0, IGNORE]], np.uint8)
    found = scores(Dice(), truth, predicted, ("a",))
    assert found.pop("dice_a") == 0.5 and all(map(math.isnan, found.values()))


@pytest.mark.parametrize("sharpness", [0.1, 1, 4])
def test_auroc_agrees_with_scikit_learn_for_timid_and_confident_scores(sharpness):
    rng = np.random.default_rng(0)
    truth = rng.choice(np.array([0, 1, IGNORE], np.uint8), (80, 80))
    said = 1 / (1 + np.exp(-sharpness * (rng.normal(size=truth.shape) + (truth == 0))))
    found = Auroc().reduce(Auroc().count(Comparison.of(truth, truth, said, CLASSES)), CLASSES, ("a",))["auroc"]
    assert found == pytest.approx(metrics.roc_auc_score(truth[truth != IGNORE] == 0, said[truth != IGNORE]), abs=0.005)


def test_auroc_is_blank_for_hard_labels():
    truth = np.array([[0, 1, 1]], np.uint8)
    count = Auroc().count(Comparison.of(truth, truth, np.array([[1.0, 1.0, 0.0]]), CLASSES))
    assert math.isnan(Auroc().reduce(count, CLASSES, ("a",))["auroc"])


def outline_um(labels, labelled, mpp):
    def outside(y, x):
        return 0 <= y < 8 and 0 <= x < 9 and labelled[y, x] and labels[y, x] != 0

    points = [
        (y, x)
        for y, x in np.argwhere((labels == 0) & labelled)
        if any(outside(y + a, x + b) for a, b in [(0, 1), (1, 0), (0, -1), (-1, 0)])
    ]
    return mpp * np.reshape(points, (-1, 2))


@given(arrays(np.uint8, (2, 8, 9), elements=st.sampled_from([0, 1, IGNORE])), st.sampled_from([0.25, 0.5, 2.0]))
def test_boundary_counts_in_small_blocks_agree_with_all_pairs_of_pixels(labels, mpp):
    whole = Comparison.of(*labels, None, CLASSES, mpp)
    found = sum(Boundary(tolerance_um=1).count(dataclasses.replace(whole, box=box)) for box in whole.box.tiles(4))
    near = cdist(*(outline_um(each, labels[0] != IGNORE, mpp) for each in labels)) <= 1
    assert found.tolist() == [[near.any(axis=1).sum(), near.shape[0]], [near.any(axis=0).sum(), near.shape[1]]]


@pytest.mark.parametrize(("mpp", "expected"), [(2.0, 1.0), (2.1, 0.0)])
def test_the_boundarys_tolerance_is_in_microns(mpp, expected):
    truth, predicted = (np.tile(np.arange(20) >= edge, (6, 1)).astype(np.uint8) for edge in (5, 10))
    count = Boundary().count(Comparison.of(truth, predicted, None, CLASSES, mpp))
    assert Boundary().reduce(count, CLASSES, ("a",)) == {"boundary_f1_10um": expected}
