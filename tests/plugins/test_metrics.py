import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics

from histobench.api import IGNORE, Classes, Comparison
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
    blocks = [Comparison(truth[rows], predicted[rows], CLASSES, 1.0, None) for rows in (slice(1), slice(1, None))]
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
