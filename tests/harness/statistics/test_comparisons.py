import numpy as np
import pytest
import scipy.stats

from histobench.statistics import all_pairs, compare_pair, resample, versus_baseline, versus_best
from simulation import boards, error_rates, power


def entry(scores):
    return np.array([np.atleast_2d(scores), np.ones_like(np.atleast_2d(scores))])


def alike(count, spread=0.01):
    rng = np.random.default_rng(0)
    return rng.normal(0.6, 0.1, 12) + rng.normal(0, spread, (count, 12))


@pytest.mark.parametrize(("patients", "seeds", "count"), [(12, 1, 5), (30, 2, 2), (12, 3, 13)])
def test_intervals_cover_the_truth_and_the_best_and_its_equals_are_seldom_called_worse(patients, seeds, count):
    coverage, *mistakes = error_rates(200, patients, seeds, count)
    assert 0.92 <= coverage <= 0.985 and max(mistakes) <= 0.09


def test_comparing_with_the_best_finds_more_than_comparing_all_pairs():
    found = list(boards(30, 12, 1, [0.7] + [0] * 12))
    by_pairs = np.mean([all_pairs(each).high[1:, 0] < 0 for each in found])
    assert np.mean([versus_best(each).high[1:] < 0 for each in found]) > max(0.7, by_pairs + 0.2)


def test_rows_that_are_far_worse_widen_no_interval():
    seeds = np.outer([0.001] * 2 + [0.02] * 11, [-1, 0, 1])[..., None]
    scores = (alike(13) - np.r_[0, 0.002, np.full(11, 0.4)][:, None])[:, None] + seeds
    two, all_of_them = (versus_best(resample(list(map(entry, each)))) for each in (scores[:2], scores))
    assert all_of_them.low[:2] == pytest.approx(two.low) and (all_of_them.high[2:] < 0).all()


def test_one_model_on_equal_areas_gets_students_interval():
    found = resample([entry(scores := alike(1)[0])], resamples=50_000)
    expected = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=0.005)


def test_a_pair_gets_the_paired_t_test():
    one, other = alike(2)
    found, expected = compare_pair(entry(one + 0.005), entry(other)), scipy.stats.ttest_rel(one + 0.005, other)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=4e-4)
    assert found.p == pytest.approx(expected.pvalue, rel=0.15)


def test_a_baseline_gets_about_dunnetts_intervals():
    scores = np.random.default_rng(0).normal(0.6, 0.05, (5, 400))
    found = versus_baseline(resample(list(map(entry, scores))), 0)
    expected = scipy.stats.dunnett(*scores[1:], control=scores[0], rng=0).confidence_interval()
    assert (found.low[1:], found.high[1:]) == (
        pytest.approx(expected.low, abs=1e-3),
        pytest.approx(expected.high, abs=1e-3),
    )


def test_the_patients_needed_give_about_80_percent_power():
    assert 0.7 <= power(200, 30, 1, 0.35)[-2] <= 0.9
    assert compare_pair(entry(alike(1)), entry(alike(1))).patients_needed() is None


def test_seeds_that_disagree_widen_the_interval():
    scores = np.random.default_rng(0).normal(0.6, 0.05, 30)
    steady, unsteady = (resample([entry([scores - gap, scores, scores + gap])]) for gap in (0, 0.1))
    assert unsteady.high - unsteady.low > 5 * (steady.high - steady.low)


def test_identical_entries_and_patients_without_the_target_give_plain_answers():
    terms = np.array([[[1.0, 0, 0, 0, 0]], [[2.0, 0, 0, 0, 0]]])
    best = versus_best(found := resample([terms, terms]))
    assert np.isfinite([found.low, found.high, best.low, best.high]).all() and (best.high >= 0).all()
    assert compare_pair(terms, terms).p == 1
