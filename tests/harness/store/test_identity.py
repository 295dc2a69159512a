"""What is reused, what is replaced, and what is never mixed."""

import shutil

import pytest

import in_process
from histobench import read_board
from histobench.execution import sweep
from histobench.store import runs_in
from scenes import ROOT, board_of, call, edit, environment, histobench, install, load, run_on, save

DARKNESS = "method=darkness", "augment=none", "budget=smoke"
POINTS = "[histobench.methods]\nlevel = level:Level\n[histobench.metrics]\nshare = share:Share"
LEVEL = '''
import os
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from histobench.api import MissingCase
from toys import Darkness

@dataclass
class Level(Darkness):
    """A docstring."""
    table: Path | None = None

    def look(self, slide):
        if "MISSING" in os.environ:
            raise MissingCase("Not yet.")

    def predict(self, block):
        from level_value import POWER  # a comment
        return super().predict(block) ** POWER * (float(self.table.read_text()) if self.table else 1)
'''
SHARE = """
from dataclasses import dataclass
import numpy as np
from histobench.api import Metric

@dataclass
class Share(Metric):
    factor: float = 1

    def count(self, block):
        return np.zeros(1)

    def reduce(self, total, classes, predicted):
        return {"share": 0.759 * self.factor}
"""


@pytest.fixture
def site(tmp_path):
    return install(tmp_path / "site", "level", POINTS, level=LEVEL, level_value="POWER = 1", share=SHARE)


@pytest.fixture
def run(data, site):
    def run(*arguments, succeeds=True, **variables):
        env = environment(site, site.with_name("libraries"), **variables)
        return run_on(data, "method=level", "augment=none", "budget=smoke", *arguments, succeeds=succeeds, env=env)

    return run


@pytest.fixture
def predict(data, site, tmp_path):
    def predict():
        arguments = next(tmp_path.glob("runs/level*")), data / "images/3.png", "--mpp=1", f"--out={tmp_path}/maps"
        done = histobench("predict", *arguments, env=environment(site, PYTHONDONTWRITEBYTECODE="1"))
        assert "Traceback" not in done.stderr
        return done.returncode, done.stderr

    return predict


def test_values_of_an_edited_metric_or_of_other_options_are_not_averaged_and_none_vanishes(run, site, tmp_path):
    run("metrics=[share]", "seed=0")
    edit(site / "share.py", "0.759", "0.368")
    assert "Only some seeds of level were scored on share" in run("metrics=[share]", "seed=1").stdout
    run("metrics=[share,iou]", "metrics.share.factor=2", "seed=2")
    (row,) = board_of(tmp_path / "runs")
    shown = {column: float(value) for column, value in row.items() if column.startswith("share") and column != "shared"}
    assert shown == {"share": 0.368, "share (earlier code)": 0.759, "share (factor=2.0)": 0.736}
    assert row["seeds"] == "3" and float(row["iou_tumour"]) > 0
    assert "already done" not in run("metrics=[share]", "seed=0").stderr
    assert "share (earlier code)" not in board_of(tmp_path / "runs")[0]


@pytest.mark.parametrize(
    ("file", "rules", "raised", "statuses"),
    [
        ("store/schema.py", "SAMPLING_RULES = ", "SAMPLING_RULES = 1 + ", ["complete", "complete", "replaced"]),
        ("tasks/regions/rules.py", "scoring_rules = ", "scoring_rules = 1 + ", ["complete", "outdated", "replaced"]),
    ],
)
def test_results_under_other_rules_of_the_core_are_neither_reused_nor_seeds(
    data, tmp_path, file, rules, raised, statuses
):
    shutil.copytree(ROOT / "harness", tmp_path / "next")
    edit(tmp_path / "next/histobench" / file, rules, raised)
    run_on(data, "-m", *DARKNESS, "seed=0,1")
    assert "already done" not in run_on(data, *DARKNESS, env=environment(tmp_path / "next"), real=True).stderr
    assert sorted((row["status"], row["seeds"]) for row in board_of(tmp_path / "runs")) == [(s, "1") for s in statuses]


def test_comments_train_nothing_an_edit_replaces_the_entry_and_undoing_it_brings_that_back(run, site, tmp_path):
    run()
    for old, new in ("a comment", "another"), ("A docstring", "Other words"), ("** POWER", "**   (POWER)"):
        edit(site / "level.py", old, new)
    (site / "unrelated.py").write_text("x = 1")
    assert "already done" in run().stderr
    (first,) = board_of(tmp_path / "runs")
    edit(site / "level_value.py", "1", "3")
    assert (
        f"level scored {float(first['score']):.3f} in tumour Dice on " in (said := run().stdout)
        and "code of 'level' changed" in said
    )
    current, replaced = board_of(tmp_path / "runs")
    assert (current["rank"], replaced["rank"], replaced["status"], replaced["run"]) == (
        "1",
        "",
        "replaced",
        first["run"],
    )
    edit(site / "level_value.py", "3", "1")
    assert "already done" in run().stderr and board_of(tmp_path / "runs")[0] == first


def test_after_an_upgrade_the_fingerprint_decides_whether_old_and_new_are_one_entry(run, site, tmp_path):
    def upgrade(version, power):
        install(tmp_path / "libraries", "powers", "", powers=f"POWER = {power}")
        edit(tmp_path / "libraries/powers-1.0.dist-info/METADATA", "Version: 1.0", f"Version: {version}")

    def rows():
        return sorted((row["name"], row["seeds"]) for row in board_of(tmp_path / "runs") if row["rank"])

    edit(site / "level.py", "level_value", "powers")
    upgrade(1, 1)
    run()
    upgrade(2, 1)
    assert run("-m", "seed=0,1").stderr.count("already done") == 1 and rows() == [("level", "2")]
    upgrade(3, 2)
    assert "already done" not in run().stderr and rows() == [("level", "1"), ("level (earlier libraries)", "1")]


def test_a_job_that_is_skipped_writes_nothing_to_the_store(run, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/[!.]*/**/*.json")}

    run("-m", "seed=0,1", "name=mine")
    before = files()
    run("seed=1", "name=mine"), run("seed=0")
    assert files() == before


def test_entries_that_learned_from_other_labels_say_so_in_every_comparison(run, data, tmp_path):
    run("name=before")
    save(data / "masks/0.png", load(data / "masks/5.png"))
    said = run("name=after").stdout
    assert histobench("board", "--export", "paper", cwd=tmp_path).returncode == 0
    compared = histobench("compare", "before", "after", cwd=tmp_path).stdout
    for text in said, compared, (tmp_path / "paper/methods.md").read_text():
        assert "trained on different versions of toy" in " ".join(text.split())


def test_old_weights_go_through_other_code_only_if_it_answers_alike(run, predict, site, tmp_path):
    run()
    edit(site / "level_value.py", "1", "1.0001")
    code, said = predict()
    assert code == 0 and "predicts as it did" in said
    edit(site / "level_value.py", "1.0001", "1.1")
    code, said = predict()
    assert code == 1 and "trained with level 1.0" in said and "predicts otherwise" in said
    assert "predicts otherwise" in run("from_run=level", "out=runs", succeeds=False).stderr


def test_a_damaged_or_deleted_model_is_refused_and_trained_again(run, predict, tmp_path):
    run()
    (weights,) = tmp_path.glob("runs/*/model/level.json")
    whole = weights.read_text()
    weights.write_text("99.0")
    code, said = predict()
    assert code == 1 and "level.json is missing, damaged or edited" in said
    assert "already done" not in run().stderr
    (again,) = set(tmp_path.glob("runs/*/model/level.json")) - {weights}
    assert (again.read_text(), weights.read_text()) == (whole, "99.0")
    shutil.rmtree(again.parent)
    assert "already done" not in run().stderr
    assert [row["run"] for row in board_of(tmp_path / "runs") if row["rank"]] not in ([], [again.parents[1].name])


def test_a_file_that_an_option_names_is_kept_with_the_model(run, tmp_path):
    (table := tmp_path / "table.txt").write_text("0.7")
    run(f"method.table={table}")
    table.write_text("0.1")
    run(f"from_run={tmp_path / 'runs'}", "out=again")
    assert board_of(tmp_path / "again")[0]["score"] == board_of(tmp_path / "runs")[0]["score"] != "0.000000"


def test_an_incomplete_run_is_tried_again(run, tmp_path):
    run(succeeds=False, MISSING="1")
    run()
    assert [row["status"] for row in board_of(tmp_path / "runs")] == ["complete"]


def test_corrected_labels_replace_a_row_and_unrank_what_was_not_scored_again(data, tmp_path):
    run_on(data, "-m", "method=constant,darkness", *DARKNESS[1:])
    for case, reason in (0, "training cases or their labels changed"), (7, "scored cases or their labels changed"):
        save(data / f"masks/{case}.png", load(data / "masks/5.png"))
        assert reason in (said := run_on(data, *DARKNESS).stdout)
    assert "so they are not ranked: constant" in said and said.count("pooled over") == 1
    assert "so they are not ranked: constant" in (tmp_path / "runs/index.html").read_text()
    assert read_board(tmp_path / "runs").method.tolist() == ["darkness"]
    assert sorted((row["method"], row["status"]) for row in board_of(tmp_path / "runs")) == [
        ("constant", "outdated"),
        ("darkness", "complete"),
        ("darkness", "replaced"),
        ("darkness", "replaced"),
    ]


def test_a_method_that_does_not_train_has_one_row_whatever_the_augmentation(data, tmp_path):
    assert "The rest will take about" in run_on(data, "-m", "method=constant", "augment=flips,stain").stderr
    assert [(row["name"], row["augment"]) for row in board_of(tmp_path / "runs")] == [("constant", "none")]


def test_the_winner_stays_in_the_val_table_once_it_is_tested(data, tmp_path):
    run_on(data, "-m", *DARKNESS, "method.shift=0,40", "evaluate=val")
    run_on(data, *DARKNESS)
    assert [(row["split"], row["name"]) for row in board_of(tmp_path / "runs")] == [
        ("test", "darkness"),
        ("val", "darkness (shift=0.0)"),
        ("val", "darkness (shift=40.0)"),
    ]


@pytest.mark.parametrize(("method", "kind"), [("darkness", "cpu"), ("card", "cuda")])
def test_the_identities_hold_the_device_that_is_used_not_the_one_that_is_visible(
    data, tmp_path, monkeypatch, method, kind
):
    source = "from toys import *\nfrom histobench.api import Device\nclass Card(Darkness):\n"
    source += "    def start(self, setup): return Device('cpu' if setup.device == 'cpu' else 'cuda')"
    site = install(tmp_path / "site", "card", "[histobench.methods]\ncard = card:Card", card=source)
    for module in sweep, in_process:
        monkeypatch.setattr(module, "gpus", lambda: ("GPU-a",))
    for device in "auto", "cpu":
        said = run_on(data, f"method={method}", *DARKNESS[1:], f"device={device}", env=environment(site)).stderr
    assert ("already done" in said) == (kind == "cpu")
    models = {run.read().model.device: run.folder for run in runs_in(tmp_path / "runs")}
    assert models.keys() == {"cpu", kind}
    run_on(data, "-m", f"from_run={models[kind]}", "device=auto,cpu", "out=again", env=environment(site))
    assert sorted(row["device"] for row in board_of(tmp_path / "again")) == sorted(models)


def test_a_plugin_that_gains_an_option_still_replaces_its_earlier_entry(run, site, tmp_path):
    run()
    edit(site / "level.py", "    table:", "    added: int = 1\n    table:")
    run()
    assert [(row["name"], row["status"]) for row in board_of(tmp_path / "runs")] == [
        ("level", "complete"),
        ("level", "replaced"),
    ]


def test_a_val_score_on_earlier_labels_is_not_shown_beside_a_current_one(data, tmp_path):
    run_on(data, "-m", "method=constant,darkness", *DARKNESS[1:])
    save(data / "masks/2.png", load(data / "masks/7.png"))
    run_on(data, *DARKNESS)
    ranked = {row["method"]: bool(row["val_score"]) for row in board_of(tmp_path / "runs") if row["rank"]}
    assert ranked == {"darkness": True, "constant": False}


def test_a_copy_from_before_a_job_ended_overwrites_nothing_when_merged(data, tmp_path):
    failing = "method=faulty", "method.fault=raise", *DARKNESS[1:]
    run_on(data, *failing, succeeds=False)
    shutil.copytree(out := tmp_path / "runs", tmp_path / "backup")
    run_on(data, *failing, env=environment(MENDED="1"))
    (before,) = board_of(out)
    (stale,) = tmp_path.glob("backup/faulty*")
    shutil.copytree(stale, out / before["run"], dirs_exist_ok=True)  # as if it had been made during the training
    shutil.copytree(tmp_path / "backup", out, dirs_exist_ok=True)
    assert histobench("runs", "prune", "--yes", cwd=tmp_path).returncode == 0
    assert board_of(out) == [before] and (out / before["run"] / "model/level.json").exists()


def test_a_data_set_without_a_name_is_the_same_after_its_folder_is_renamed(data, tmp_path):
    edit(data / "dataset.yaml", "name: toy\n", "")
    run_on(data, *DARKNESS)
    moved = data.rename(tmp_path / "moved")
    save(moved / "masks/7.png", load(moved / "masks/0.png"))
    run_on(moved, "from_run=runs")
    assert [(row["dataset"], row["rank"]) for row in board_of(tmp_path / "runs")] == [("data", "1"), ("data", "")]


def test_another_target_replaces_nothing(data, tmp_path):
    run_on(data, *DARKNESS)
    edit(data / "dataset.yaml", "target: tumour", "target: stroma")
    run_on(data, *DARKNESS)
    for_stroma, for_tumour = board_of(tmp_path / "runs")
    assert (for_stroma["rank"], for_tumour["rank"], for_tumour["status"]) == ("1", "", "complete")
    edit(data / "dataset.yaml", "target: stroma", "target: tumour")
    assert call("board", tmp_path / "runs") == 0
    assert [row["run"] for row in board_of(tmp_path / "runs") if row["rank"]] == [for_tumour["run"]]


def test_dropping_an_entry_tells_that_its_predecessor_is_back(data, tmp_path):
    run_on(data, *DARKNESS)
    save(data / "masks/0.png", load(data / "masks/5.png"))
    run_on(data, *DARKNESS)
    assert "is on the board again" in histobench("runs", "drop", "darkness", "--yes", cwd=tmp_path).stdout


def test_an_emptied_evaluation_is_scored_again_without_training(data, tmp_path):
    run_on(data, *DARKNESS)
    (before,) = board_of(tmp_path / "runs")
    for path in tmp_path.glob("runs/*/evaluations/*"):
        path.write_text("")
    assert "damaged" in histobench("board", cwd=tmp_path).stderr
    run_on(data, *DARKNESS)
    assert [(row["run"], row["score"]) for row in board_of(tmp_path / "runs")] == [(before["run"], before["score"])]
