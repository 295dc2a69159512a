"""`compare`, subgroups, cohorts, and the table for a paper."""

import json
import shlex
import shutil

import pytest

from histobench.store import Choice
from made_up import case, store
from scenes import board_of, call, histobench, records_of, run_on, table_of, write_dataset

GRADES = ["", "", "", *["Gräde=2"] * 5, *["gräde=2", "Tall", "Tall", "Secret"]]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The column `Grade` is added after the runs."""
    data = write_dataset(tmp_path_factory.mktemp("paper") / "data", ["train", "train", "val"] + ["test"] * 9)
    run_on(data, "-m", "method=constant,darkness", "augment=none", "budget=smoke", "metrics=paper")
    header, *lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("\n".join([f"{header},Grade", *map(",".join, zip(lines, GRADES, strict=True))]))
    return data.parent / "runs"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "runs")


@pytest.fixture
def three(tmp_path):
    for method, level in ("good", 100), ("close", 99), ("poor", 20):
        store(tmp_path, method, [case(f"p{n}", level + (n * level) % 7, 30, 20) for n in range(12)])
    return tmp_path


def compared(capsys, *arguments):
    assert call("compare", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_compare_gives_the_difference_the_wins_a_sentence_and_a_plot(three, capsys):
    found, back = (compared(capsys, *pair, "--out", three) for pair in [("good", "poor"), ("poor", "good")])
    assert call("board", three) == 0
    good, _, poor = board_of(three)
    assert found["difference"] == pytest.approx(float(good["score"]) - float(poor["score"]), abs=1e-5)
    assert 0 < found["low"] == pytest.approx(-back["high"]) and found["p"] < 0.001
    assert [found[key] for key in ("wins", "losses", "patients", "patients_needed")] == [12, 0, 12, 5]
    assert "good was better" in back["sentence"] and (three / "compare/good-vs-poor.pdf").exists()


@pytest.mark.parametrize(
    ("pair", "expected"),
    [(("close", "good"), (True, True)), (("good", "poor"), (True, False)), (("poor", "good"), (False, False))],
)
def test_a_margin_tells_non_inferiority_and_equivalence(three, capsys, pair, expected):
    found = compared(capsys, *pair, "--out", three, "--margin", 0.02)
    assert (found["non_inferior"], found["equivalent"]) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "darkness", "darkness", "--out"], "two entries"),
        (["compare", "darkness", "constant", "--margin=5", "--out"], "between 0 and 1"),
        (["board", "--by", "grde"], "Did you mean 'grade'"),
        (["board", "--columns", "scor"], "Did you mean 'score'"),
        (["board", "--baseline", "nobody"], "There is no entry 'nobody'"),
    ],
)
def test_a_mistake_is_named(out, capsys, arguments, message):
    assert call(*arguments, out) == 1 and message in capsys.readouterr().err


def test_a_baseline_has_its_verdicts_and_a_cut_table_keeps_the_whole_boards(three):
    assert (
        call("board", three, "--baseline", "poor", "--rows", "close,poor", "--columns", "rank,versus_baseline,site_A")
        == 0
    )
    assert [row["versus_baseline"] for row in board_of(three)] == ["better", "better", "baseline"]
    header, _, *lines = (line for line in (three / "board.md").read_text().splitlines() if line.startswith("|"))
    assert header.count("|") == 5 and len(lines) == 2 and lines[1].startswith("| poor | 3 | baseline | 0.")
    assert "good" not in (three / "board.tex").read_text()


def test_a_column_that_was_added_later_splits_the_board_and_the_comparison(out, capsys):
    found = compared(capsys, "darkness", "constant", "--out", out, "--by", "grade")["subgroups"]
    assert call("board", out, "--by", "GRADE") == 0
    rows = {(row["name"], row["group"]): row for row in table_of(out / "subgroups.csv")}
    cases = [each for each in records_of(out)[1].evaluations[-1].cases if each.patient in ("p9", "p10")]
    high = rows["darkness", "Tall"]
    assert float(high["score"]) == pytest.approx(
        sum(c.numerator for c in cases) / sum(c.denominator for c in cases), abs=1e-6
    )
    assert (high["patients"], high["score_low"]) == ("2", "") and rows["darkness", "Gräde=2"]["score_low"]
    for group in found:
        one, other = (float(rows[name, group["group"]]["score"]) for name in ("darkness", "constant"))
        assert group["difference"] == pytest.approx(one - other, abs=1e-5)
    assert call("board", out) == 0 and not (out / "subgroups.csv").exists()


def test_an_export_has_figures_and_methods_and_the_manifests_values_only_as_totals_when_asked(out, tmp_path):
    paper = tmp_path / "paper"

    def text():
        return "".join(
            path.read_text() for path in paper.rglob("*.*") if path.is_file() and path.suffix not in (".png", ".pdf")
        )

    assert call("board", out, "--by", "grade", "--export", paper) == 0
    assert "Tall" in text() and "Secret" not in text()
    assert call("board", out, "--export", paper) == 0 and "Tall" not in text() and "manifest.csv" not in text()
    assert {path.stem for path in paper.glob("*.pdf")} == {"plot", "forest", "plot-area", "plot-calibration"}
    methods = (paper / "methods.md").read_text()
    assert "9 images from 9 patients" in methods and "learned from 2 images from 2 patients" in methods


def test_cohorts_stand_in_one_table_with_their_case_mix(tmp_path):
    for data, levels in ("one", (90, 60)), ("two", (10, 30)):
        for method, level in zip("ab", levels, strict=True):
            store(tmp_path, method, [case(f"p{n}", level, 25, 100 - level) for n in range(6)], data=data, dataset=data)
    assert call("board", tmp_path) == 0 and "The ranks in each cohort" in (tmp_path / "board.tex").read_text()
    ranks = {(row["name"], row["cohort"]): row["rank"] for row in table_of(tmp_path / "cohorts.csv")}
    assert ranks == {("a", "one"): "1", ("a", "two"): "2", ("b", "one"): "2", ("b", "two"): "1"}
    tumour, stroma = (list(row.values())[3:] for row in table_of(tmp_path / "case_mix.csv")[:2])
    assert (tumour, stroma) == (["0.444444", "0.900000", ""], ["0.555556", "0.200000", "1.000000"])


def test_with_too_few_patients_the_printed_command_scores_more(tmp_path):
    data = write_dataset(tmp_path / "data", ["train"] * 5 + ["val", "test"])
    (line,) = (each for each in run_on(data, "method=constant").stdout.splitlines() if "histobench run" in each)
    assert histobench(*shlex.split(line.partition("histobench ")[2]), cwd=tmp_path).returncode == 0
    assert {row["patients"]: bool(row["score_low"]) for row in board_of(tmp_path / "runs")} == {"1": False, "6": True}


def test_patients_without_the_target_do_not_count_towards_the_five(tmp_path, capsys):
    for method, level in ("a", 60), ("b", 50):
        store(tmp_path, method, [case("p", level, 5, 5), *(case(f"p{n}", 0, 0, 0) for n in range(7))])
    assert call("compare", "a", "b", "--out", tmp_path) == 1 and "Too few" in capsys.readouterr().err
    assert call("board", tmp_path) == 0 and {row["score_low"] for row in board_of(tmp_path)} == {""}


def test_an_entry_keeps_its_name_on_a_cohort_where_it_is_alone(three, capsys):
    cases = [case(f"p{n}", 50 + n, 30, 20) for n in range(12)]
    for data, shift in ("d", 0), ("d", 1), ("other", 0):
        store(
            three, "m", cases, data=data, trained_on="d", scored={"method": Choice(name="m", options={"shift": shift})}
        )
    assert call("compare", "m", "good", "--out", three) == 1 and "several entries" in capsys.readouterr().err
