"""A number for each patient, against the annotation or a column of the manifest."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from histobench.api import Question
from histobench.board.publish import write_results
from made_up import case, store
from scenes import board_of, call, edit, histobench, records_of, run_on, save, table_of, write_dataset

SHADES = "method=shades", "augment=none", "budget.steps=3"
TRUE, SAID = np.array([12, 25, 38, 44, 50, 61, 73, 90]), np.array([20, 22, 51, 40, 62, 66, 70, 99])
PINGOUIN_ICC = 0.9522452265
"""The ICC(A,1) of TRUE and SAID, as pingouin 0.7.0 gives it."""


def with_column(data, cells, biomarker="{share: [stroma], cutoff: 0.5, column: TSR, percent: true}"):
    lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("".join(f"{a},{b}\n" for a, b in zip(lines, ["TSR", *cells], strict=True)))
    with (data / "dataset.yaml").open("a") as file:
        file.write(f"biomarkers:\n  tsr: {biomarker}\n")
    return data


def values_of(out, column):
    return {row["patient"]: float(row[column]) for row in table_of(out / "biomarkers.csv")}


def test_the_agreement_is_that_of_pingouin_and_scikit_learn(tmp_path):
    cases = []
    for patient, (true, said) in enumerate(zip(TRUE.tolist(), SAID.tolist(), strict=True)):
        both = min(true, said)
        confusion = [[both, true - both, 0], [said - both, 100 - max(true, said), 0]]
        cases.append(case(f"p{patient}", both, said - both, true - both).model_copy(update={"confusion": confusion}))
    store(tmp_path, "m", cases, question=Question(biomarkers={"b": {"share": ["tumour"], "cutoff": 0.5}}))
    write_results(tmp_path)
    found = [float(board_of(tmp_path)[0][f"b_{name}"]) for name in ("error", "bias", "icc", "kappa")]
    differences, kappa = (SAID - TRUE) / 100, cohen_kappa_score(TRUE >= 50, SAID >= 50)
    assert found == pytest.approx([abs(differences).mean(), differences.mean(), PINGOUIN_ICC, kappa], abs=1e-6)


def test_a_patients_cases_count_by_their_area(data, tmp_path):
    edit(data / "manifest.csv", "p7,B,1.0", "p3,B,2.0")
    run_on(with_column(data, [""] * 8, "{share: [stroma], of: [tumour, stroma]}"), *SHADES)
    found = values_of(tmp_path / "runs", "reference")
    assert found["p3"] == pytest.approx((42 + 4 * 26) / (5 * 64), abs=1e-6) and len(found) == 4


def test_a_sheets_numbers_are_the_reference_and_are_read_afresh_and_those_missing_are_counted(data, tmp_path):
    run_on(with_column(data, [50, 50, 50, 70, "60%", '"55,5"', "n/a", ""]), *SHADES)
    assert values_of(out := tmp_path / "runs", "reference") == {"p3": 0.7, "p4": 0.6, "p5": 0.555}
    assert "2 of the 5 patients" in (out / "board.md").read_text()
    edit(data / "manifest.csv", "n/a", "10")
    assert call("board", out, "--score", "tsr_error", "--export", tmp_path / "paper") == 0
    reference, predicted = (np.array([*values_of(tmp_path / "paper", n).values()]) for n in ("reference", "predicted"))
    assert sorted(reference) == [0.1, 0.555, 0.6, 0.7] and (tmp_path / "paper/plot-tsr.pdf").exists()
    assert float(board_of(tmp_path / "paper")[0]["score"]) == pytest.approx(abs(predicted - reference).mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("cell", "words"),
    [("0.6", "a fraction among percentages"), ("high", "no number"), ("140", "over 100%"), ("40-50", "no number")],
)
def test_a_cell_that_is_no_percentage_is_named(data, cell, words):
    said = run_on(with_column(data, [50] * 7 + [cell]), *SHADES, succeeds=False).stderr
    assert words in said and "images/7.png" in said and "TSR" in said


def test_percentages_need_declaring_and_a_patient_has_one_value(data):
    with_column(data, [0.5] * 7 + [60], "{share: [stroma], column: TSR}")
    assert "percent: true" in run_on(data, *SHADES, succeeds=False).stderr
    edit(data / "manifest.csv", "p7,B,1.0,test,60", "p3,B,1.0,test,0.6")
    assert "'p3' has both 0.5 and 0.6" in run_on(data, *SHADES, succeeds=False).stderr


def test_slides_with_only_the_pathologists_number_are_scored_over_all_their_tissue(tmp_path):
    data = with_column(write_dataset(tmp_path / "data"), [50, 50, 50, 70, 60, 55, 50, 40])
    for index in range(3, 8):
        edit(data / "manifest.csv", f"masks/{index}.png", "")

    assert call("check", "dataset=folder", f"dataset.root={data}", f"out={tmp_path}") == 0
    run_on(data, *SHADES)
    (row,), (record,) = board_of(out := tmp_path / "runs"), records_of(out)
    assert row["score_of"] == "tsr_error" and row["score_low"] and not row["dice_tumour"]
    assert (
        histobench("predict", out / row["run"], data / "images/4.png", "--mpp=1", "--out", tmp_path / "maps").returncode
        == 0
    )
    (slide,) = table_of(tmp_path / "maps/summary.csv")
    assert float(slide["tsr"]) == pytest.approx(values_of(out, "predicted")["p4"], abs=1e-4)
    assert len(record.model.train) == 2


def test_the_density_of_nuclei_is_their_number_for_each_mm2(tmp_path):
    data = write_dataset(tmp_path / "data")
    for index in range(8):
        mask = np.zeros((48, 64), np.uint8)
        mask[20:26, : 8 * (index + 1)] = np.arange(8 * (index + 1)) % 8 < 5
        save(data / f"masks/{index}.png", mask)
        save(data / f"images/{index}.png", np.dstack([200 - 150 * mask] * 3))
    classes = "task: nuclei\ntarget: nucleus\nclasses: {nucleus: [1], background: [0]}\n"
    (data / "dataset.yaml").write_text(classes + "biomarkers: {cells: {density: [nucleus]}}")
    run_on(data, "method=darkness", "augment=none", "budget.steps=1")
    expected = {f"p{index}": (index + 1) / (48 * 64e-6) for index in range(3, 8)}
    for column in "reference", "predicted":
        assert values_of(tmp_path / "runs", column) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("groups: {tumour: [stroma]}", "has the name of a class"),
        ("groups: {both: [tumor]}", "Did you mean 'tumour'"),
        ("biomarkers: {tsr: {share: [stroma], cutof: 0.5}}", "Did you mean 'cutoff'"),
        ("biomarkers: {tsr: {share: [stroma], cutoff: 50}}", "0.5 for 50%"),
        ("biomarkers: {tsr: {share: [stroma], of: [tumour]}}", "the classes of its `share`"),
        ("biomarkers: {tsr: {share: [stroma], column: TSR}}", "TSR"),
        ("biomarkers: {tsr: {density: [stroma]}}", "nuclei"),
        ("biomarkers: {n: {density: [tumour], cutoff: '5,000'}}", "thousands or decimals"),
        ("score: dice_tumor", "Did you mean 'dice_tumour'"),
    ],
)
def test_a_mistake_in_the_question_is_named_before_anything_is_trained(data, text, words):
    with (data / "dataset.yaml").open("a") as file:
        file.write(text)
    assert words in run_on(data, *SHADES, succeeds=False).stderr and not records_of(data.parent / "runs")


def test_a_drawn_split_wastes_no_patient_who_cannot_be_trained_on(tmp_path):
    data = with_column(write_dataset(tmp_path / "data", [""] * 15), range(10, 85, 5))
    edit(data / "manifest.csv", ",split", ",note")
    for index in range(5, 15):
        edit(data / "manifest.csv", f"masks/{index}.png", "")
    run_on(data, *SHADES)
    (record,) = records_of(tmp_path / "runs")
    assert [len(record.model.train), *(len(each.cases) for each in record.evaluations)] == [3, 1 + 2, 1 + 8]


def test_a_reference_outlives_a_renamed_file_and_a_new_class(data, tmp_path):
    run_on(with_column(data, range(10, 90, 10)), *SHADES)
    before = values_of(tmp_path / "runs", "reference")
    edit(data / "manifest.csv", "images/4.png", "images/four.png")
    edit(data / "dataset.yaml", "ignore", "  fat: [3]\nignore")
    edit(data / "dataset.yaml", "0.5", "0.3")
    assert "Kappa at 0.3" in histobench("board", tmp_path / "runs").stdout
    assert values_of(tmp_path / "runs", "reference") == before
