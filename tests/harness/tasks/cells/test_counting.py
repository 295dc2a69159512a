"""Cells are counted as a slow and obvious matching counts them."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from celled import CLASSES, NAMES, WHOLE, case_of, point, predicted
from histobench.api import Box, Cells, Matching
from histobench.labels.assignment import Edges, best_partners, partners_in_order
from histobench.scoring.counting import tally
from histobench.tasks import TASKS
from histobench_plugins.metrics.cells import Froc, MeanPanopticQuality
from scenes import feature, square

FIELDS = [(8, 8, 24), (40, 16, 16)]


def slow_pairs(true, said, radius=4):
    distances = np.linalg.norm(np.reshape(true, (-1, 1, 2)) - np.reshape(said, (1, -1, 2)), axis=2)
    rows, columns = linear_sum_assignment(np.where(distances <= radius, distances, 1e6))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if distances[row, column] <= radius]


def slow_confusion(true, true_labels, said, said_labels):
    def is_in_field(x, y):
        return any(left <= x <= left + side and top <= y <= top + side for left, top, side in FIELDS)

    partners, confusion = dict(slow_pairs(true, said)), np.zeros((3, 3), int)
    for index, (centre, label) in enumerate(zip(true, true_labels, strict=True)):
        if is_in_field(*centre) and label != 255:
            confusion[label, said_labels[partners[index]] if index in partners else 2] += 1
    for index, (centre, label) in enumerate(zip(said, said_labels, strict=True)):
        confusion[2, label] += index not in partners.values() and is_in_field(*centre)
    return confusion


def scattered(rng, count):
    """Half of them lie on a line along which a block or a field ends."""
    centres = rng.uniform(0, (64, 48), (count, 2))
    axes = rng.integers(0, 2, count // 2)
    centres[np.arange(count // 2), axes] = rng.choice([0, 8, 16, 32, 40], count // 2)
    return centres


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(0, 90), st.integers(0, 90), st.sampled_from([8, 16, 2048]))
def test_the_counts_are_those_of_a_slow_matching_in_blocks_of_any_size(seed, trues, saids, block_px):
    rng = np.random.default_rng(seed)
    true, said = scattered(rng, trues), scattered(rng, saids)
    said += rng.uniform(0, 0.01, said.shape) * (said % 8 > 0)
    true_labels, said_labels = rng.choice([0, 1, 255], trues), rng.choice(2, saids)
    drawn = [point(NAMES[label], *centre) for centre, label in zip(true.tolist(), true_labels.tolist(), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        case = case_of(Path(folder), [*drawn, *(feature("Field", square(*each)) for each in FIELDS)])
        prediction = predicted(case, said, said_labels, block_px=block_px)
        found = tally(case, prediction, {}).confusion
        in_one_block = tally(case, predicted(case, said, said_labels), {}).confusion
    assert np.array_equal(found, in_one_block)
    # Along a line, several matchings can have the same total distance. Both orders then seldom choose the same one.
    slow = slow_confusion(true, true_labels, said, said_labels)
    if _is_unique(true, said):
        assert np.array_equal(found, slow)
    assert found[:2].sum() == slow[:2].sum()


def _is_unique(true, said):
    """Whether every other matching is worse."""
    distances = np.linalg.norm(true[:, None] - said, axis=2)
    costs = np.where(distances <= 4, distances, 1e4)
    best = costs[linear_sum_assignment(costs)].sum()
    for pair in slow_pairs(true, said):
        (without := costs.copy())[pair] = 1e4
        if without[linear_sum_assignment(without)].sum() < best + 1e-5:
            return False
    return True


@pytest.mark.parametrize(
    ("firsts", "seconds", "side"), [(300, 300, 40), (400, 150, 60), (150, 400, 60), (300, 300, 100)]
)
def test_crowded_points_get_the_most_pairs_with_the_least_distance(firsts, seconds, side):
    rng = np.random.default_rng(side)
    ones, others = rng.uniform(0, side, (firsts, 2)), rng.uniform(0, side, (seconds, 2))
    edges = Edges.near(ones, others, 4)
    partners = best_partners(edges, firsts, seconds)
    assert [(row, column) for row, column in enumerate(partners) if column >= 0] == slow_pairs(ones, others)
    paired = np.cumsum(partners_in_order(edges, firsts, seconds) >= 0)
    assert all(paired[count - 1] == len(slow_pairs(ones[:count], others)) for count in range(1, firsts, 37))


def test_more_pairs_beat_a_shorter_one_and_the_radius_is_in_microns(tmp_path):
    case = case_of(tmp_path, [point("Tumor", 20, 20), point("Immune cells", 28, 20)], mpp=0.5, classes=WHOLE)
    assert (
        tally(case, predicted(case, [(21, 20), (12, 20)], [1, 0]), {}).confusion.tolist() == np.diag([1, 1, 0]).tolist()
    )
    assert tally(case, predicted(case, [(11.9, 20)], [0]), {}).confusion.tolist() == [[0, 0, 1], [0, 0, 1], [1, 0, 0]]


def test_a_cell_outside_the_fields_or_of_an_ignored_class_is_never_a_false_alarm(tmp_path):
    drawn = [feature("Field", square(0, 0, 20)), point("unsure", 5, 5), point("Tumor", 21, 10), point("Tumor", 10, 19)]
    case = case_of(tmp_path, drawn)
    prediction = predicted(case, [(6, 5), (19, 10), (10, 22), (40, 40)], [0, 1, 1, 0])
    found = tally(case, prediction, {})
    assert found.confusion.tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0]]
    read, amounts = TASKS["cells"].errors(case, prediction, found.confusion)
    assert amounts == [0, 0, 0, 1] and [each[22, 10] for each in read(Box(0, 0, 64, 48), case.slide.size)] == amounts


def matching_of(true, said, labels, scores, field_mm2):
    true, said = Cells.of(true, np.zeros(len(true)), 2), Cells.of(said, labels, 2, scores)
    return Matching(true, said, np.ones(len(true), bool), np.ones(len(said), bool), field_mm2)


def test_froc_on_a_worked_example():
    """On 0.1 mm², 1, 2, 5, 10, 20 and 30 false alarms are allowed. Of 10 cells, 2, 2, 5, 6, 6 and 8 are then found."""
    hits = [0.99, 0.95, 0.9, 0.85, 0.8, 0.5, 0.2, 0.15]
    false = [0.97, 0.93, 0.9, *[0.7] * 3, *[0.3] * 15, *[0.1] * 20]
    true = np.column_stack([np.arange(10) * 20, np.zeros(10)])
    said = [*(true[:8] + np.array([0, 4])), *[(x, 50) for x in range(len(false))]]
    parts = [
        matching_of(true[:4], np.array(said[:4]), np.zeros(4), np.array(hits[:4]), 0.04),
        matching_of(true[4:], np.array(said[4:]), np.zeros(len(said) - 4), np.array(hits[4:] + false), 0.06),
    ]
    found = Froc().reduce(sum(map(Froc().count_cells, parts)), CLASSES, CLASSES.names)
    assert found["froc_tumour"] == pytest.approx((2 + 2 + 5 + 6 + 6 + 8) / 60) and np.isnan(found["froc_lymphocyte"])


def test_froc_lets_the_surer_of_two_predictions_have_the_cell():
    matching = matching_of(
        np.zeros((1, 2)), np.array([(0.0, 0), (3, 0), (1, 0)]), [0, 0, 1], np.array([0.4, 0.9, 1]), 1
    )
    assert [each.tolist() for each in matching.hits(0)] == [[0.9], [0.4]]


def test_mpq_is_the_mean_of_the_classes_pq_and_needs_outlines(tmp_path):
    def diamond(x, y, reach=4):
        return [[x - reach, y], [x, y - reach], [x + reach, y], [x, y + reach], [x - reach, y]]

    true = [("Tumor", 10, 10), ("Tumor", 30, 10), ("Immune cells", 10, 30), ("unsure", 30, 30)]
    case = case_of(tmp_path, [feature(name, diamond(x, y)) for name, x, y in true], classes=WHOLE)
    centres, metric = [(10, 10), (30, 10), (10, 30), (30, 30)], MeanPanopticQuality()
    outlines = np.array(
        [shapely.Polygon(diamond(*each, reach)) for each, reach in zip(centres, [4, 2, 3, 4], strict=True)]
    )

    def mpq(outlines):
        found = tally(case, predicted(case, centres, [0, 0, 1, 0], block_px=16, outlines=outlines), {"mpq": metric})
        return metric.reduce(found.statistics["mpq"], WHOLE, WHOLE.names)["mpq"]

    assert mpq(outlines) == pytest.approx((1 / 2 + 9 / 16) / 2) and np.isnan(mpq(None))
