"""`score=`: what is chosen on val."""

import numpy as np
import pytest

from histobench.api import Labelled
from scenes import board_of, call, edit, histobench, load, records_of, run_on, save, table_of, write_dataset

SHADES = "method=shades", "augment=none", "budget.steps=3"


@pytest.fixture
def data(tmp_path):
    data = write_dataset(tmp_path / "data", ["train"] * 2 + ["val"] * 3 + ["test"] * 5)
    with (data / "dataset.yaml").open("a") as file:
        file.write("biomarkers: {tsr: {share: [stroma]}, load: {share: [tumour]}}\n")
    return data


def test_class_weights_cut_the_error_and_predict_uses_them(data, tmp_path):
    run_on(data, *SHADES)
    run_on(data, *SHADES, "score=tsr_error")
    out = tmp_path / "runs"
    assert call("board", out, "--score", "tsr_error") == 0
    chosen, plain = board_of(out)
    assert "score=tsr_error" in chosen["name"] and float(chosen["score"]) < 0.7 * float(plain["score"])
    (fit,) = (each.model.fit for each in records_of(out) if each.model.recipe.goal)
    assert fit.class_weights[1] > fit.class_weights[0] == 1 and fit.chosen_on_val == ["class weights"]
    assert call("predict", out / chosen["run"], data / "images/5.png", "--mpp=1", "--out", tmp_path / "maps") == 0
    scored = next(r for r in table_of(out / "biomarkers.csv") if (r["name"], r["patient"]) == (chosen["name"], "p5"))
    assert float(table_of(tmp_path / "maps/summary.csv")[0]["tsr"]) == pytest.approx(
        float(scored["predicted"]), abs=0.01
    )
    assert "already done" in run_on(data, *SHADES, "score=tsr_error").stderr


def test_the_test_split_has_no_say(data, tmp_path):
    run_on(data, *SHADES, "score=tsr_error")
    for index in range(5, 10):
        save(data / f"masks/{index}.png", load(data / "masks/0.png"))
    run_on(data, *SHADES, "score=tsr_error", "out=other")
    one, other = (records_of(tmp_path / name)[0].model.fit for name in ("runs", "other"))
    assert one.class_weights == other.class_weights and one.weights == other.weights


def test_from_run_chooses_again_without_training_and_leaves_its_source_as_it_was(data, tmp_path):
    run_on(data, *SHADES)
    (before,), out = board_of(tmp_path / "runs"), tmp_path / "runs"
    assert "training" not in run_on(data, f"from_run={out / before['run']}", "score=tsr_error").stderr
    run_on(data, *SHADES, "score=tsr_error", "out=trained")
    rows = {row["run"]: row for row in board_of(out)}
    assert rows.pop(before["run"])["dice_tumour"] == before["dice_tumour"]
    (rechosen,), (trained,) = rows.values(), board_of(tmp_path / "trained")
    assert rechosen["rank"] and rechosen["tsr_error"] == trained["tsr_error"] != before["tsr_error"]
    assert "already done" in run_on(data, f"from_run={out / before['run']}", "score=tsr_error").stderr
    assert histobench("runs", "drop", before["run"], "--yes", cwd=tmp_path).returncode == 0
    assert call("predict", out / rechosen["run"], data / "images/5.png", "--mpp=1", "--out", tmp_path / "maps") == 0


def test_a_model_of_the_target_alone_gets_a_threshold_or_is_refused(data, tmp_path):
    darkness = "method=darkness", *SHADES[1:]
    assert "predicts only tumour" in run_on(data, *darkness, "score=tsr_error", "out=no", succeeds=False).stderr
    assert not records_of(tmp_path / "no")
    run_on(data, *darkness, "score=load_bias")
    (record,), (row,) = records_of(tmp_path / "runs"), board_of(tmp_path / "runs")
    assert record.model.fit.threshold != 0.5 and abs(float(row["val_score"])) < 0.01


def test_checkpoints_are_judged_by_the_score_under_their_best_rule(data, tmp_path):
    run_on(data, *SHADES, "method.loss=any", "score=tsr_error", "evaluate=val")
    (record,), (row,) = records_of(tmp_path / "runs"), board_of(tmp_path / "runs")
    assert record.model.fit.curves["val_score"][-1][1] == pytest.approx(float(row["val_score"]), abs=1e-6)


def test_a_study_seeks_the_bias_that_is_nearest_to_zero(data, tmp_path):
    keys = "dataset=folder", f"dataset.root={data}", *SHADES, "method.rate=interval(0.01,1)", "study.trials=4"
    done = histobench("study", "tune", *keys, "score=tsr_bias", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    scores = [float(row["val_score"]) for row in table_of(tmp_path / "runs/studies/tune/report-2.csv")]
    assert float(board_of(tmp_path / "runs")[0]["tsr_bias"]) == pytest.approx(min(scores, key=abs)) != min(scores)


def test_nuclei_get_the_threshold_that_counts_them_best(tmp_path):
    data = write_dataset(tmp_path / "data")
    for index in range(8):
        mask, rgb = np.zeros((48, 64), np.uint8), load(data / f"images/{index}.png") // 8 + 185
        true, faint = np.s_[10:16, 6 * index : 6 * index + 6], np.s_[30:36, 3 * index : 3 * index + 6]
        mask[true], rgb[true], rgb[faint] = 1, 30, 140
        save(data / f"masks/{index}.png", mask)
        save(data / f"images/{index}.png", rgb)
    classes = "task: nuclei\ntarget: nucleus\nclasses: {nucleus: [1], background: [0]}\n"
    (data / "dataset.yaml").write_text(classes + "biomarkers: {cells: {density: [nucleus]}}")
    run_on(data, "method=darkness", *SHADES[1:])
    run_on(data, "method=darkness", *SHADES[1:], "score=cells_error")
    chosen, plain = (float(row["cells_error"]) for row in board_of(tmp_path / "runs"))
    assert chosen == 0 < plain


def test_a_correction_of_the_sheets_val_numbers_chooses_again(data, tmp_path):
    lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("".join(f"{line},{0.6 if n else 'TSR'}\n" for n, line in enumerate(lines)))
    edit(data / "dataset.yaml", "[stroma]}", "[stroma], column: TSR}")
    run_on(data, *SHADES, "score=tsr_error")
    edit(data / "manifest.csv", "val,0.6", "val,0.3")
    run_on(data, *SHADES, "score=tsr_error")
    assert [row["status"] for row in board_of(tmp_path / "runs")] == ["complete", "replaced"]


def test_a_segmenter_weighs_classes_on_its_device_as_the_harness_would():
    import torch

    from histobench_plugins.segmenter import on_device

    scores, weights = np.random.default_rng(0).dirichlet([1] * 3, (9, 7)).astype(np.float32), (1, 3, 0.5)
    found = on_device.labelled(torch.tensor(scores).permute(2, 0, 1), 0, None, weights)()
    assert np.array_equal(found[0], Labelled.of(scores, 0, None, weights).labels)


def test_models_that_were_trained_for_other_scores_stay_apart_when_chosen_again(data, tmp_path):
    run_on(data, *SHADES)
    run_on(data, *SHADES, "score=tsr_error")
    run_on(data, "from_run=runs", "score=dice_stroma")
    rows = board_of(tmp_path / "runs")
    assert [row["status"] for row in rows] == ["complete"] * 4
    assert sum("trained_for=tsr_error" in row["name"] for row in rows) == 1


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_labels_are_chosen_as_argmax_would_with_ties_and_blanks(threshold):
    scores = np.random.default_rng(0).integers(3, size=(30, 30, 3)) / 2
    rest = scores * (2, threshold is None, 1)
    wanted = np.where(rest.any(axis=2), rest.argmax(axis=2), 255)
    wanted[scores[..., 1] >= (threshold or 9)] = 1
    assert np.array_equal(Labelled.of(scores, 1, threshold, (2, 1, 1)).labels, wanted)
