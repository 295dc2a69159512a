import numpy as np
import pytest
import scipy.stats

from histobench.api import UserError
from histobench.board.publish import read_boards, write_boards
from histobench.board.statistics import interval
from made_up import case, store
from scenes import board_of, edit

CASES = [case("a", 30, 10, 10, "p"), case("b", 10, 0, 20, "p"), case("c", 5, 5, 5), case("d", 0, 7, 0)]


def rows_of(out):
    write_boards(out)
    return board_of(out)


def test_scores_are_pooled_and_the_patient_mean_leaves_out_those_without_the_target(tmp_path):
    store(tmp_path, "m", CASES)
    (row,) = rows_of(tmp_path)
    assert float(row["score"]) == pytest.approx(90 / 147, abs=1e-6)
    assert float(row["patient_mean"]) == pytest.approx((80 / 120 + 10 / 20) / 2, abs=1e-6)
    assert (float(row["false_positive_mm2"]), float(row["s_per_mm2"])) == (7, 6 / 8)
    assert (row["patients"], row["score_low"]) == ("3", "")


def test_the_interval_agrees_with_scipys_bootstrap_over_patients():
    rng = np.random.default_rng(0)
    possible = rng.uniform(50, 150, 40)
    earned = possible * rng.uniform(0.4, 0.9, 40)
    expected = scipy.stats.bootstrap(
        (earned, possible), lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", rng=1
    ).confidence_interval
    assert interval(earned[None], possible[None]) == pytest.approx(expected, abs=0.005)


def test_more_cases_of_the_same_patients_do_not_narrow_the_interval(tmp_path):
    for method, copies in ("once", 1), ("often", 10):
        store(tmp_path, method, [case(f"{p}-{c}", 10 + 5 * p, 9, 3, f"p{p}") for p in range(8) for c in range(copies)])
    once, often = rows_of(tmp_path)
    assert (once["score_low"], once["score_high"]) == (often["score_low"], often["score_high"]) != ("", "")


def test_other_test_cases_make_another_board(tmp_path):
    store(tmp_path, "good", [case("a", 9, 1, 1)], data="one")
    store(tmp_path, "poor", [case("a", 1, 9, 9)], data="two")
    assert [(row["rank"], row["board"]) for row in rows_of(tmp_path)] == [("1", "one"), ("1", "two")]


def test_a_failed_seed_is_shown_until_it_is_tried_again(tmp_path):
    store(tmp_path, "m", CASES, seed=0)
    store(tmp_path, "m", [], seed=1, status="failed")
    assert [(row["status"], row["rank"]) for row in rows_of(tmp_path)] == [("complete", "1"), ("failed", "")]
    store(tmp_path, "m", CASES, seed=1, code="mended", minute=1)
    rows = rows_of(tmp_path)
    assert [row["status"] for row in rows] == ["complete"] * 2 and rows[0]["variant"] != rows[1]["variant"]


def test_times_from_unlike_hardware_are_not_averaged(tmp_path):
    store(tmp_path, "m", CASES, seed=0, predict_s=6)
    store(tmp_path, "m", CASES, seed=1, predict_s=60, cpu="6502")
    assert float(rows_of(tmp_path)[0]["predict_s"]) == 6


def test_a_name_is_never_a_formula(tmp_path):
    store(tmp_path, "m", CASES, dataset="=1+1")
    assert rows_of(tmp_path)[0]["dataset"] == "'=1+1"


@pytest.mark.parametrize(("new", "message"), [('"format":99', "needs a newer histobench"), ('"format"', "is damaged")])
def test_a_record_that_cannot_be_read_is_named_and_hides_no_other(tmp_path, new, message):
    store(tmp_path, "good", CASES)
    edit(store(tmp_path, "bad", CASES).record, '"format":1', new)
    _, (problem,) = read_boards(tmp_path)
    assert message in problem and [row["method"] for row in rows_of(tmp_path)] == ["good"]


def test_a_folder_without_runs_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no runs"):
        read_boards(tmp_path / "typo")
