import shutil

import pytest

from histobench.api import UserError
from histobench.board.publish import write_results
from histobench.board.results import read_results
from histobench.store import Choice
from histobench.store.privacy import anonymise
from made_up import case, store
from scenes import board_of, edit

CASES = [case("a", 30, 10, 10, "p"), case("b", 10, 0, 20, "p"), case("c", 5, 5, 5), case("d", 0, 7, 0)]


def rows_of(out):
    write_results(out)
    return board_of(out)


def test_scores_are_pooled_and_the_patient_mean_leaves_out_those_without_the_target(tmp_path):
    store(tmp_path, "m", CASES)
    (row,) = rows_of(tmp_path)
    assert float(row["score"]) == pytest.approx(90 / 147, abs=1e-6)
    assert float(row["patient_mean"]) == pytest.approx((80 / 120 + 10 / 20) / 2, abs=1e-6)
    assert (float(row["false_positive_mm2"]), float(row["s_per_mm2"])) == (7, 6 / 8)
    assert (row["patients"], row["score_low"]) == ("3", "")


def test_more_cases_of_the_same_patients_do_not_narrow_the_interval(tmp_path):
    for method, copies in ("once", 1), ("often", 10):
        cases = [case(f"{p}-{c}", 10 + 5 * p, 9, 3, f"p{p}") for p in range(8) for c in range(copies)]
        store(tmp_path, method, cases, data=method, dataset=method)
    often, once = rows_of(tmp_path)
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
    assert [(row["name"], row["status"]) for row in rows] == [("m (earlier code)", "complete"), ("m", "complete")]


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
    edit(store(tmp_path, "bad", CASES).record, '"format":3', new)
    (problem,) = read_results(tmp_path).problems
    assert message in problem and [row["status"] for row in rows_of(tmp_path)] == ["complete", "damaged"]


def test_a_folder_without_runs_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no runs"):
        read_results(tmp_path / "typo")


def spread(level, patients=12):
    return [case(f"p{index}", level + index % 5, 30 + index % 3, 20, site="AB"[index % 2]) for index in range(patients)]


def test_entries_are_undecided_or_worse_and_ranks_have_ranges(tmp_path):
    store(tmp_path, "first", spread(100))
    store(tmp_path, "close", [case(f"p{n}", 100 + (n + 2) % 5, 30 + n % 3, 21, site="AB"[n % 2]) for n in range(12)])
    store(
        tmp_path,
        "close",
        [case(f"p{n}", 104 + (n + 1) % 5, 30 + n % 3, 21, site="AB"[n % 2]) for n in range(12)],
        seed=1,
    )
    store(tmp_path, "far", spread(10))
    rows = rows_of(tmp_path)
    assert [(row["versus_leader"], row["rank_low"], row["rank_high"]) for row in rows] == [
        ("leader", "1", "2"),
        ("undecided", "1", "2"),
        ("worse", "3", "3"),
    ]
    assert [line.rpartition(",")[2] for line in (tmp_path / "pairs.csv").read_text().split()] == [
        "told_apart",
        "false",
        "true",
        "true",
    ]
    assert "one trained model, not a method" in (tmp_path / "board.md").read_text()


def test_too_few_patients_are_said_to_be(tmp_path):
    store(tmp_path, "m", CASES)
    assert rows_of(tmp_path)[0]["versus_leader"] == "" and "Too few patients" in (tmp_path / "index.html").read_text()


def test_sites_and_patients_have_scores_of_their_own(tmp_path):
    store(
        tmp_path, "m", [case("a", 30, 10, 10, site="X"), case("b", 10, 0, 20, site="Y"), case("c", 0, 4, 0, site="Y")]
    )
    (row,) = rows_of(tmp_path)
    assert (float(row["site_X"]), float(row["site_Y"])) == pytest.approx((60 / 80, 20 / 44), abs=1e-6)
    lines = (tmp_path / "patients.csv").read_text().split()[1:]
    assert [line.split(",")[-2:] for line in lines] == [["a", "0.750000"], ["b", "0.500000"], ["c", ""]]


def test_an_entry_is_beaten_on_score_and_speed_only_by_one_on_like_hardware(tmp_path):
    store(tmp_path, "best", spread(100), predict_s=5)
    store(tmp_path, "slower", spread(90), predict_s=6)
    store(tmp_path, "elsewhere", spread(80), predict_s=7, cpu="6502")
    store(tmp_path, "quick", spread(70), predict_s=1)
    assert [row["pareto"] for row in rows_of(tmp_path)] == ["true", "false", "true", "true"]


@pytest.mark.parametrize(("distribution", "kept"), [("histobench 1", {"hub", "preset"}), ("histobench-mine 1", set())])
def test_only_a_built_in_plugins_defaults_and_preset_leave_the_machine(tmp_path, distribution, kept):
    record, options = store(tmp_path, "m", CASES).read(), {"hub": "a/b", "preset": "sample", "root": "Smith"}
    record.model.data.source = Choice(name="d", options=options, changed=["preset", "root"], distribution=distribution)
    assert {
        name for name, value in anonymise(record).model.data.source.options.items() if value == options[name]
    } == kept


def test_a_copied_run_is_no_second_seed(tmp_path):
    shutil.copytree(store(tmp_path, "m", CASES).folder, tmp_path / "copy")
    assert rows_of(tmp_path)[0]["seeds"] == "1"


@pytest.mark.parametrize(
    ("encoder", "is_shown"),
    [
        ("owkin/phikon", True),
        ("hf-hub:MahmoodLab/UNI@main", True),
        ("local-dir:smith/own", False),
        ("/home/smith/own", False),
        ("a/b/c.pth", False),
    ],
)
def test_a_published_encoder_is_named_in_an_export_and_a_path_is_not(tmp_path, encoder, is_shown):
    record = store(tmp_path, "vit", [case("p", 9, 1, 1)]).read()
    record.model.recipe.method = Choice(name="vit", options={"encoder": encoder}, changed=["encoder"])
    record.model.recipe.shown = ["encoder"]
    assert (encoder in anonymise(record).model.model_dump_json()) == is_shown
