import numpy as np
import pytest
import scipy.stats

from histobench.statistics import Estimate, Jackknife, compare_pair, rank, versus_baseline
from simulation import AREAS, boards, error_rates, power, ranking, without_corrections


def entry(scores):
    return Estimate.of([Jackknife.of_ratio(each, np.ones_like(each)) for each in np.atleast_2d(scores)])


def alike(count, spread=0.01):
    rng = np.random.default_rng(0)
    return rng.normal(0.6, 0.1, 12) + rng.normal(0, spread, (count, 12))


@pytest.mark.parametrize(
    ("kind", "patients", "seeds", "count"),
    [("Dice", 30, 2, 2), ("Dice", 12, 3, 13), *((kind, 12, 1, 5) for kind in AREAS)],
)
def test_intervals_cover_the_truth_and_the_best_and_its_equals_are_seldom_called_worse(kind, patients, seeds, count):
    coverage, *mistakes = error_rates(200, kind, patients, seeds, count)
    assert 0.92 <= coverage <= 0.985 and max(mistakes) <= 0.09


def test_each_addition_to_tukeys_test_is_needed():
    ours, with_every_patient, _ = without_corrections(1000, "Dice, very unequal areas", 12, 2)
    assert ours <= 0.06 and with_every_patient > 0.09
    ours, _, pooled = without_corrections(300, "Dice, very unequal areas", 12, 13)
    assert ours <= 0.06 and pooled > 0.09


def test_a_clear_leader_beats_most_of_twelve_others():
    assert np.mean([rank(each).is_worse[1:] for each in boards(30, "Dice", 12, 1, [0.85] + [0] * 12)]) > 0.7


@pytest.mark.parametrize("kind", list(AREAS)[1:])
def test_verdicts_ranks_gaps_and_pairs_tell_one_story(kind):
    for board in boards(60, kind, 12, 2, np.linspace(0, 1.5, 9)):
        found = ranking(kind, board)
        places, (best, worst), (low, high) = 1 + (found.pairs.values < 0).sum(axis=1), found.ranges, found.gaps
        assert np.array_equal(found.is_worse, best > 1) and np.array_equal(found.is_worse, high < 0)
        assert (best <= places).all() and (places <= worst).all()
        gaps = found.pairs.values.min(axis=1)
        assert (low <= gaps).all() and (gaps <= high).all() and np.count_nonzero(high == 0) == 1
        assert np.array_equal(found.beats[places.argmin()], found.is_worse)
        assert np.allclose(found.pairs.margins, found.pairs.margins.T)


def test_rows_that_are_far_worse_widen_no_interval():
    seeds = np.outer([0.001] * 2 + [0.02] * 11, [-1, 0, 1])[..., None]
    scores = (alike(13) - np.r_[0, 0.002, np.full(11, 0.4)][:, None])[:, None] + seeds
    two, all_of_them = (rank(list(map(entry, each))) for each in (scores[:2], scores))
    assert all_of_them.pairs.low[:2, :2] == pytest.approx(two.pairs.low) and all_of_them.is_worse[2:].all()


def test_one_model_on_equal_areas_gets_students_interval_and_a_range_bends_it():
    found = entry(scores := alike(1)[0])
    expected = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert found.interval(-np.inf, np.inf) == pytest.approx(expected)
    mean, margin = scores.mean(), (expected.high - expected.low) / 2 * np.array([-1, 1])
    assert found.interval(0, np.inf) == pytest.approx(mean * np.exp(margin / mean))
    on_logits = scipy.special.logit(mean) + margin / mean / (1 - mean)
    assert found.interval(0, 1) == pytest.approx(scipy.special.expit(on_logits))


def test_a_pair_gets_the_paired_t_test():
    one, other = alike(2)
    found, expected = compare_pair(entry(one + 0.005), entry(other)), scipy.stats.ttest_rel(one + 0.005, other)
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_many_patients_get_about_dunnetts_and_tukeys_intervals():
    scores = np.random.default_rng(0).normal(0.6, 0.05, (5, 4000))
    found = versus_baseline(entries := list(map(entry, scores)), 0)
    expected = scipy.stats.dunnett(*scores[1:], control=scores[0], rng=0).confidence_interval()
    assert np.ravel([found.low[1:], found.high[1:]]) == pytest.approx(np.ravel(expected), abs=1e-4)
    others = ~np.eye(5, dtype=bool)
    expected = scipy.stats.tukey_hsd(*scores).confidence_interval()
    assert rank(entries).pairs.low[others] == pytest.approx(expected.low[others], abs=1e-4)


def test_the_patients_needed_give_about_80_percent_power():
    assert 0.7 <= power(200, 30, 1, 0.35)[-2] <= 0.9
    assert compare_pair(entry(alike(1)), entry(alike(1))).patients_needed(12) is None


def test_seeds_that_disagree_widen_the_interval():
    scores = np.random.default_rng(0).normal(0.6, 0.05, 30)
    steady, unsteady = (np.ptp(entry([scores - gap, scores, scores + gap]).interval(0, 1)) for gap in (0, 0.1))
    assert unsteady > 5 * steady


def test_identical_entries_and_patients_without_the_target_give_plain_answers():
    one = Estimate.of([Jackknife.of_ratio(np.array([1.0, 0, 0, 0, 0]), np.array([2.0, 0, 0, 0, 0]))])
    found = rank([one, one])
    assert np.isfinite([one.interval(0, 1), *found.gaps]).all() and not found.is_worse.any()
    assert compare_pair(one, one).p == 1
