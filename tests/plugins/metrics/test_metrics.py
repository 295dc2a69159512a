import dataclasses
import math

import numpy as np
import pytest
import scipy
import sklearn.calibration
import sklearn.metrics
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn import metrics

from histobench.api import IGNORE, Classes, Comparison, Overlaps
from histobench.store import packed, total_of
from histobench_plugins.metrics.amounts import Area, NucleusCount
from histobench_plugins.metrics.auroc import Auroc
from histobench_plugins.metrics.boundary import Boundary
from histobench_plugins.metrics.calibration import Calibration
from histobench_plugins.metrics.hausdorff import Hd95
from histobench_plugins.metrics.nuclei import Aji, Detection, PanopticQuality
from histobench_plugins.metrics.overlap import Accuracy, Dice, IoU, Precision, Recall
from histobench_plugins.metrics.thresholds import Thresholds, curves
from histobench_plugins.metrics.tiles import Tiles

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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("centre", "spread"), [(0, 0.05), (0, 1), (0, 40), (9, 0.1), (18, 2), (28, 3), (-12, 0.1), (-60, 2)]
)
def test_auroc_agrees_with_scikit_learn_wherever_the_logits_crowd(centre, spread, dtype):
    rng = np.random.default_rng(0)
    truth = rng.choice(np.array([0, 1, IGNORE], np.uint8), (80, 80))
    said = (1 / (1 + np.exp(-centre - spread * (rng.normal(size=truth.shape) + (truth == 0))))).astype(dtype)
    truth[0, 0], said[0, 0], count = 0, 0.5, Auroc().count
    stored = packed(count(Comparison.of(truth, truth, said, CLASSES)))
    found = Auroc().reduce(total_of([stored] * 2), CLASSES, ("a",))["auroc"]
    assert found == pytest.approx(metrics.roc_auc_score(truth[truth != IGNORE] == 0, said[truth != IGNORE]), abs=0.001)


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


def nuclei(*rows):
    overlaps = Overlaps.of([tuple(np.array([row]) for row in rows)])
    found = [
        metric.reduce(metric.count_nuclei(overlaps), CLASSES, ("a",))
        for metric in (PanopticQuality(), Aji(), Detection())
    ]
    return found[0]["pq"], found[1]["aji"], found[2]["detection_f1"]


@pytest.mark.parametrize(
    ("truth", "predicted", "pq_aji_f1"),
    [
        ([1, 1, 1, 1, 0, 2, 2], [1, 1, 1, 0, 0, 0, 0], (0.75 / 1.5, 3 / 6, 2 / 3)),
        ([1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 2, 2], (1 / 1.5, 4 / 6, 2 / 3)),
        ([1, 1, 1, 1, 2, 2, 0], [1, 1, 1, 1, 1, 1, 0], (4 / 6 / 1.5, 6 / 12, 2 / 3)),
        ([1, 1, 2, 2], [1, 1, 1, 1], (0, 4 / 8, 0)),
        ([900, 900, 0, 7, 7, 7], [3, 3, 0, 0, 70_000, 70_000], ((1 + 2 / 3) / 2, 4 / 5, 1)),
        ([1, 1, -1, -1, -1, 0], [1, 1, 1, 2, 2, 2], (1, 1, 1)),
        ([1, 1], [0, 0], (0, 0, 0)),
    ],
    ids=["missed", "false", "one covers two", "one covers two halves", "ids with gaps", "ignored", "none predicted"],
)
def test_nucleus_metrics_match_cases_worked_on_paper(truth, predicted, pq_aji_f1):
    assert nuclei(truth, predicted) == pytest.approx(pq_aji_f1)


def test_a_nucleus_in_two_blocks_is_one():
    overlaps = Overlaps.of([(np.array([[5, 5]]), np.array([[0, 2]])), (np.array([[5, 5]]), np.array([[2, 2]]))])
    assert (overlaps.matched_iou.tolist(), overlaps.pq_terms[1]) == ([0.75], 1)


def test_curves_over_thresholds_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, said = rng.integers(0, 2, (20, 20), np.uint8), rng.random((20, 20), np.float32)
    found = curves(Thresholds().count(Comparison.of(truth, truth, said, CLASSES)))
    for hundredth in 0, 13, 90:
        expected = metrics.precision_recall_fscore_support(
            truth.ravel() == 0, said.ravel() >= hundredth / 100, average="binary"
        )
        assert [values[hundredth] for values in found.values()] == pytest.approx(expected[:3])


def test_tile_scores_count_pure_tiles_and_weigh_both_kinds_alike():
    truth = np.array([[0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1]] * 2, np.uint8)
    predicted = np.array([[0, 0, 1, 1, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0]] * 2, np.uint8)
    whole, metric = Comparison.of(truth, predicted, None, CLASSES), Tiles(size_um=2)
    total = sum(metric.count(dataclasses.replace(whole, box=box)) for box in whole.box.tiles(3))
    assert total.tolist() == [[3, 1], [1, 1]]
    assert metric.reduce(total, CLASSES, ("a",))["tile_precision"] == pytest.approx(0.5 / (0.5 + 0.25))


def blobs(seed):
    """Truth with an ignored strip, and scores that follow it loosely."""
    rng = np.random.default_rng(seed)
    field, noise = (scipy.ndimage.gaussian_filter(rng.normal(size=(90, 120)), 6) * 20 for _ in range(2))
    truth, scores = (field < 0.3).astype(np.uint8), scipy.special.expit(2 * field + noise)
    truth[:, 50:58] = IGNORE
    return Comparison.of(truth, (scores < 0.5).astype(np.uint8), scores, CLASSES, mpp=0.5)


def in_blocks(whole):
    return (dataclasses.replace(whole, box=box) for box in whole.box.tiles(32))


@pytest.mark.parametrize("seed", range(3))
def test_calibration_agrees_with_scikit_learn(seed):
    whole, metric = blobs(seed), Calibration()
    truth, scores = whole.truth[whole.truth != IGNORE] == 0, whole.scores[whole.truth != IGNORE]
    total = sum(map(metric.count, in_blocks(whole)))
    shares, means = sklearn.calibration.calibration_curve(truth, scores, n_bins=10)
    sizes = np.histogram(scores, 10, (0, 1))[0]
    ece, plot = np.average(abs(shares - means), weights=sizes[sizes > 0]), metric.plot(iter([total]))
    expected = {"ece": ece, "brier": sklearn.metrics.brier_score_loss(truth, scores)}
    assert metric.reduce(total, CLASSES, CLASSES.names) == pytest.approx(expected, abs=1e-6)
    assert (plot.x, plot.y) == (pytest.approx(means, abs=1e-6), pytest.approx(shares))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_hd95_agrees_with_monai_across_blocks_and_a_missed_case_counts():
    from peers import compute_hausdorff_distance

    cases, expected = list(map(blobs, range(3))), []
    for each in cases:
        said, true = (((labels == 0) & (each.truth != IGNORE))[None, None] for labels in (each.predicted, each.truth))
        expected.append(compute_hausdorff_distance(said, true, True, percentile=95, spacing=0.5).item())
    truth, nothing = cases[0].truth, np.ones((90, 120), np.uint8)
    cases += [Comparison.of(one, other, one * 0.0, CLASSES, 0.5) for one, other in [(truth, nothing), (nothing, truth)]]
    total = sum(Hd95().count_case(in_blocks(each)) for each in cases)
    assert Hd95().reduce(total, CLASSES, CLASSES.names)["hd95_um"] == pytest.approx(np.mean([*expected, 75]), abs=1e-4)


def test_the_errors_of_areas_and_their_limits_agree_with_scikit_learn_and_scipy():
    cases = list(map(blobs, range(5)))
    true = np.array([np.sum(each.truth == 0) for each in cases]) * 0.25e-6
    said = np.array([np.sum((each.predicted == 0) & (each.truth != IGNORE)) for each in cases]) * 0.25e-6
    statistics, error = (
        [Area().count_case(in_blocks(each)) for each in cases],
        sklearn.metrics.mean_absolute_error(true, said),
    )
    assert Area().reduce(sum(statistics), CLASSES, CLASSES.names) == pytest.approx(
        {"area_error_mm2": error, "area_relative_error": error / true.mean(), "area_bias_mm2": np.mean(said - true)}
    )
    plot = Area().plot(iter(statistics))
    limits = scipy.stats.norm(np.mean(said - true), scipy.stats.tstd(said - true)).ppf([0.5, 0.975, 0.025])
    assert list(plot.levels.values()) == pytest.approx(limits, rel=1e-3) and plot.x == pytest.approx((true + said) / 2)


def test_counts_and_means_over_images_agree_with_monai_and_paper():
    import torch

    from peers import compute_panoptic_quality

    few, many = np.zeros((2, 2, 4, 20), np.int32)
    few[0, :, :4], few[1, :, 1:4], few[1, :, 10:12] = 1, 1, 2
    many[:] = np.arange(20) // 4 + 1
    cases = [Overlaps.of([each]) for each in (few, many, 0 * many)]
    found = {}
    for metric in NucleusCount(), PanopticQuality(), Aji():
        found |= metric.reduce(sum(map(metric.count_nuclei, cases)), CLASSES, CLASSES.names)
    by_monai = [compute_panoptic_quality(*map(torch.tensor, each[::-1])).item() for each in (few, many)]
    assert found["pq_image_mean"] == pytest.approx(np.mean(by_monai), abs=1e-5) != found["pq"]
    assert found["aji_image_mean"] == pytest.approx((12 / 24 + 1) / 2)
    assert (found["count_error"], found["count_relative_error"]) == pytest.approx((1 / 3, 1 / 6))
