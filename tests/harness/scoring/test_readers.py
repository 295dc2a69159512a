"""Another reader is a reference row."""

import json
import re
import shutil

import numpy as np
import pytest

from scenes import board_of, call, edit, histobench, load, records_of, run_on, save, table_of, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget.steps=3"
READ = range(3, 9)


@pytest.fixture
def data(tmp_path):
    """Ben draws the tumour 2 px wider, leaves the lowest fifth blank, and has not seen the last image."""
    data = write_dataset(tmp_path / "data", ["train"] * 2 + ["val"] + ["test"] * 7)
    (data / "ben").mkdir()
    for index in READ:
        codes = load(data / f"masks/{index}.png")
        codes[:, : 12 + 4 * index], codes[38:] = 1, 0
        save(data / f"ben/{index}.png", codes)
    header, *lines = (data / "manifest.csv").read_text().splitlines()
    lines = [f"{line},ben/{index}.png" if index in READ else f"{line}," for index, line in enumerate(lines)]
    (data / "manifest.csv").write_text("\n".join([f"{header},annotation_ben", *lines]))
    return data


def test_a_reader_is_scored_where_both_annotated_and_is_never_ranked_or_timed(data, tmp_path):
    run_on(data, *DARKNESS)
    model, reader = board_of(out := tmp_path / "runs")
    width = sum(10 + 4 * index for index in READ)
    assert float(reader["score"]) == pytest.approx(2 * width / (2 * width + 2 * len(READ)), abs=1e-6)
    assert (reader["name"], reader["status"], reader["patients"]) == ("ben", "reference", "6") and reader["score_low"]
    assert (model["rank"], reader["rank"], reader["s_per_mm2"]) == ("1", "", "")
    assert call("board", out, "--export", tmp_path / "paper") == 0 and call("board", tmp_path / "paper") == 0
    assert board_of(tmp_path / "paper")[1]["score"] == reader["score"]


def test_compare_uses_the_cases_that_both_have(data, tmp_path):
    run_on(data, *DARKNESS)
    found = json.loads(histobench("compare", "darkness", "ben", "--json", cwd=tmp_path).stdout)
    cases = records_of(tmp_path / "runs")[0].evaluations[-1].cases
    shared = [case for case in cases if case.patient != "p9"]
    own = sum(case.numerator for case in shared) / sum(case.denominator for case in shared)
    assert found["patients"] == 6
    assert found["difference"] == pytest.approx(own - float(board_of(tmp_path / "runs")[1]["score"]), abs=1e-6)


def test_a_readers_correction_is_scored_again_and_trains_nothing(data, tmp_path):
    run_on(data, *DARKNESS)
    for index in READ:
        shutil.copy(data / f"masks/{index}.png", data / "ben")
    assert "already done" in run_on(data, *DARKNESS).stderr and float(board_of(tmp_path / "runs")[1]["score"]) == 1


def test_a_readers_unknown_code_is_named(data):
    save(data / "ben/4.png", np.full((48, 64), 7, np.uint8))
    assert "ben/4.png" in run_on(data, *DARKNESS, succeeds=False).stderr


def test_init_finds_readers_folders(data):
    for name in "manifest.csv", "dataset.yaml":
        (data / name).unlink()
    (data / "masks").rename(data / "reader_anna")
    (data / "ben").rename(data / "reader_ben")
    assert "--truth reader_anna" in histobench("init", data, "--mpp", "1").stderr
    assert histobench("init", data, "--mpp", "1", "--patient", "file", "--truth", "reader_anna").returncode == 0
    rows = table_of(data / "manifest.csv")
    assert [row["annotation"] for row in rows] == [f"reader_anna/{index}.png" for index in range(10)]
    assert [row["annotation_reader_ben"] for row in rows] == [
        f"reader_ben/{n}.png" if n in READ else "" for n in range(10)
    ]


def test_a_column_that_names_no_files_is_no_reader(data, tmp_path):
    text = (data / "manifest.csv").read_text().replace("annotation_ben", "annotation_date")
    (data / "manifest.csv").write_text(re.sub(r"ben/(\d).png", r"\1.3.2026", text))
    run_on(data, "method=constant")
    assert len(board_of(tmp_path / "runs")) == 1 and call("board", tmp_path / "runs", "--by", "annotation_date") == 0


def test_against_a_sheet_a_reader_is_scored_only_on_patients_whom_they_annotated_whole(data, tmp_path):
    lines = (data / "manifest.csv").read_text().splitlines()
    stated = ["TSR", *(1 - (10 + 4 * index) / 64 for index in range(10))]
    (data / "manifest.csv").write_text("".join(f"{a},{b}\n" for a, b in zip(lines, stated, strict=True)))
    edit(data / "dataset.yaml", "ignore", "biomarkers: {tsr: {share: [stroma], column: TSR}}\nignore")
    for index in READ:
        codes = load(data / f"masks/{index}.png")
        save(data / f"ben/{index}.png", codes if index < 8 else codes * (np.arange(64) > 12))
    run_on(data, "method=shades", *DARKNESS[1:])
    assert float(board_of(tmp_path / "runs")[1]["tsr_error"]) == 0
    said = histobench("compare", "shades", "ben", "--score", "tsr_error", "--json", cwd=tmp_path).stdout
    assert json.loads(said)["patients"] == 5
