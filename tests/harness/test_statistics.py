import numpy as np
import pytest
import scipy.stats

from histobench.statistics import compare
from simulation import rates


def entry(scores):
    return np.array([np.atleast_2d(scores), np.ones_like(np.atleast_2d(scores))])


@pytest.mark.parametrize("seed_noise", [0.1, 0.3])
def test_intervals_cover_the_truth_and_equal_methods_are_seldom_told_apart(seed_noise):
    coverage, told_apart = rates(30, 3, seed_noise, trials=800)
    assert 0.90 <= coverage <= 0.98 and told_apart <= 0.07


def test_two_noisy_seeds_do_not_tell_equal_methods_apart_too_often():
    assert rates(30, 2, 0.3, advantages=[0] * 5, trials=400)[1] <= 0.065


def test_a_real_difference_is_found_with_12_patients_among_many_entries():
    assert rates(12, 3, 0.1, advantages=[1, 0, 0, 0, 0, 0, 0, 0], trials=40)[1] > 0.9


def test_one_model_on_equal_areas_gets_students_interval():
    scores = np.random.default_rng(0).normal(0.6, 0.1, 12)
    found = compare([entry(scores)], resamples=50_000)
    expected = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=0.005)


def test_two_models_get_the_paired_t_interval_and_more_entries_widen_it():
    rng = np.random.default_rng(0)
    scores = rng.normal(0.6, 0.1, 12) + rng.normal(0, 0.01, (6, 12))
    low, high = scipy.stats.ttest_rel(*scores[:2]).confidence_interval()
    two, six = (compare(list(map(entry, each)), resamples=20_000).margins[0, 1] for each in (scores[:2], scores))
    assert two == pytest.approx((high - low) / 2, rel=0.05) and six > 1.3 * two


def test_seeds_that_disagree_widen_the_interval():
    scores = np.random.default_rng(0).normal(0.6, 0.05, 30)
    alike, unlike = (compare([entry([scores - gap, scores, scores + gap])]) for gap in (0, 0.1))
    assert unlike.high - unlike.low > 5 * (alike.high - alike.low)


def test_identical_entries_and_patients_without_the_target_give_plain_answers():
    terms = np.array([[[1.0, 0, 0, 0, 0]], [[2.0, 0, 0, 0, 0]]])
    found = compare([terms, terms])
    assert np.isfinite([found.low, found.high, *found.margins]).all() and not found.beats.any()
