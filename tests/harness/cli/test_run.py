"""`histobench run`, as a user calls it."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from scenes import board_of, counts_of, edit, histobench, load, records_of, run_on, save, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget=smoke"


def test_a_sweep_ranks_methods_and_merges_seeds(data):
    done = run_on(data, "-m", "method=constant,darkness", "augment=none", "seed=0,1", "methods.darkness.rate=0.2")
    darkness, constant = board_of(data.parent / "runs")
    assert [(row["method"], row["rank"], row["seeds"]) for row in (darkness, constant)] == [
        ("darkness", "1", "2"),
        ("constant", "2", "2"),
    ]
    tumour_columns = 22 + 26 + 30 + 34 + 38
    assert float(constant["score"]) == pytest.approx(2 * tumour_columns / (tumour_columns + 5 * 64), abs=1e-6)
    assert float(constant["score_low"]) < float(constant["score"]) < float(constant["score_high"])
    assert (constant["dice_tumour"], constant["dice_stroma"], constant["device"]) == (constant["score"], "", "cpu")
    assert all(float(darkness[column]) > 0 for column in ("fit_s", "predict_s", "s_per_mm2", "peak_mb"))
    assert (data.parent / "runs" / darkness["run"] / "model" / "level.json").exists()
    assert "darkness" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sed=1"], "Unknown key 'sed'. Did you mean 'seed'?"),
        (["budget.step=1"], "Unknown key 'budget.step'. Did you mean 'steps'?"),
        (["method=vti"], "There is no method 'vti'. Did you mean 'vit'?"),
        (["method=vit", "method.lr=fast"], "method.lr=fast is not valid"),
        (["-m", "method=vit,constant", "method.lr=0.1"], "Unknown option method.lr"),
        (["methods.vit.lrr=0.1"], "Did you mean 'lr'?"),
        (["method=predictions"], "needs method.root="),
        (["metrics=[dice,iuo]"], "Did you mean 'iou'?"),
        (["seed=0,1"], "Add -m"),
        (["device=gpu"], "device=gpu is not valid"),
        (["-m", "method=constant", "device=cpu,cuda"], "no NVIDIA GPU"),
        (["constant"], "not KEY=VALUE"),
    ],
)
def test_a_mistyped_setting_gives_one_message_before_training(data, arguments, message):
    done = run_on(data, *arguments, succeeds=False)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (data.parent / "runs").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: (data / "images/7.png").unlink(), "7.png is missing"),
        (lambda data: save(data / "masks/7.png", np.full((48, 64), 9, np.uint8)), "9 (3,072 px)"),
        (lambda data: edit(data / "manifest.csv", "p7", "p0"), "'p0' is in both test and train"),
    ],
)
def test_faulty_data_gives_one_message_before_training(data, spoil, message):
    spoil(data)
    done = run_on(data, "-m", *DARKNESS, "seed=0,1", succeeds=False)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (data.parent / "runs").exists()


def test_paths_work_as_the_shell_passes_them(tmp_path):
    data = write_dataset(tmp_path / "Zoë's slides [1, 2] (new)")
    run_on(data, "-m", "method=constant", "out=résultats [a,b]")
    assert board_of(tmp_path / "résultats [a,b]")[0]["status"] == "complete"


def test_changing_the_test_labels_changes_no_prediction(data, tmp_path):
    run_on(data, *DARKNESS)
    for index in range(3, 8):
        save(data / f"masks/{index}.png", np.array([0, 2, 1], np.uint8)[load(data / f"masks/{index}.png")])
    run_on(data, *DARKNESS, "out=swapped")
    (before,), (after,) = records_of(tmp_path / "runs"), records_of(tmp_path / "swapped")
    assert before.model.fit.weights == after.model.fit.weights
    assert counts_of(before) == {name: rows[::-1] for name, rows in counts_of(after).items()}


def test_evaluate_val_opens_no_test_case_and_is_not_ranked(data):
    for index in range(3, 8):
        (data / f"images/{index}.png").unlink()
        (data / f"masks/{index}.png").write_text("not a mask")
    run_on(data, *DARKNESS, "evaluate=val")
    (row,) = board_of(data.parent / "runs")
    assert (row["status"], row["rank"], row["score"]) == ("complete", "", "") and float(row["val_score"]) > 0.5


def test_only_what_shapes_the_model_causes_a_new_training(data, tmp_path):
    run_on(data, *DARKNESS, "evaluate=val")
    (first,) = records_of(tmp_path / "runs")
    moved = shutil.move(data, tmp_path / "moved")
    header, *rows = (moved / "manifest.csv").read_text().splitlines()
    (moved / "manifest.csv").write_text("\n".join([header, *rows[::-1]]))
    run_on(moved, "-m", *DARKNESS, "metrics=[dice,iou]", "method.shift=0,30", "pretrained=false", "block_px=32")
    (second,) = records_of(tmp_path / "runs")
    assert second.model.fit == first.model.fit
    assert {row["variant"] for row in board_of(tmp_path / "runs")} == {"shift=0.0", "shift=30.0"}
    assert "already done" in run_on(moved, *DARKNESS, "metrics=[iou,dice]").stderr

    save(moved / "masks/0.png", load(moved / "masks/1.png"))
    run_on(moved, *DARKNESS)
    assert len(records_of(tmp_path / "runs")) == 2


def test_the_block_size_changes_no_count(data, tmp_path):
    run_on(data, *DARKNESS)
    run_on(data, *DARKNESS, "block_px=17", "out=small")
    assert counts_of(records_of(tmp_path / "runs")[0]) == counts_of(records_of(tmp_path / "small")[0])


def test_another_tools_predictions_are_scored(data, tmp_path):
    tool = tmp_path / "tool"
    tool.mkdir()
    for index in range(3, 8):
        codes = load(data / f"masks/{index}.png")
        codes[:, :11] = 0
        save(tool / f"{index}.png", np.uint8(255) * (codes == 1))
    arguments = "method=predictions", f"method.root={tool}", "method.classes={tumour:[255]}"
    run_on(data, *arguments)
    (row,) = board_of(tmp_path / "runs")
    assert float(row["score"]) == pytest.approx(2 * (150 - 55) / (150 + 150 - 55), abs=1e-6)
    assert (row["val_score"], row["dice_stroma"]) == ("", "")

    (tool / "7.png").unlink()
    assert "1 of 5 cases are missing" in run_on(data, *arguments, succeeds=False).stderr
    assert [(row["status"], row["rank"]) for row in board_of(tmp_path / "runs")] == [
        ("complete", "1"),
        ("incomplete", ""),
    ]


def test_help_imports_nothing_heavy():
    code = "import sys, histobench.cli; print({'numpy', 'hydra', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert "board" in histobench("--help").stdout


def test_cfg_shows_a_methods_options():
    assert "step_px: 32" in histobench("run", "method=tile_cnn", "--cfg", "job").stdout


def test_a_preset_gives_way_to_options_and_a_budget_brings_its_own():
    def options(*arguments):
        done = histobench("run", "method=darkness", *arguments, "--cfg", "job")
        return yaml.safe_load(done.stdout)["method"] if done.returncode == 0 else done.stderr

    assert options("budget=paper")["rate"] == 0.1
    assert options("method.preset=quick", "method.rate=0.5").items() >= {"rate": 0.5, "pause_s": 0.001}.items()
    assert "Did you mean 'quick'" in options("method.preset=quik")
