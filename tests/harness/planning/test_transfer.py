import re
import shutil

import numpy as np
import pytest

from histobench.api import IGNORE, Classes
from histobench.labels import Prediction
from scenes import CLASSES, board_of, call, counts_of, edit, histobench, records_of, run_on, whole, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget=smoke"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("trained") / "data")
    run_on(data, "method=darkness", "augment=none", "budget=smoke", "method.rate=0.2", "seed=3")
    return data, data.parent / "runs" / board_of(data.parent / "runs")[0]["run"]


@pytest.fixture
def elsewhere(tmp_path):
    data = write_dataset(tmp_path / "elsewhere", ["test"] * 3, seed=1)
    edit(data / "manifest.csv", "png,p", "png,other")
    edit(data / "dataset.yaml", "toy", "elsewhere")
    return data


def test_a_model_scores_the_same_cases_as_it_did(trained, tmp_path):
    data, run = trained
    run_on(data, f"from_run={run}", f"out={tmp_path}")
    assert counts_of(records_of(tmp_path)[0]) == counts_of(records_of(run.parent)[0])


def test_a_data_set_of_test_cases_alone_is_scored_without_training(trained, elsewhere, tmp_path):
    edit(elsewhere / "manifest.csv", ",split", "")
    edit(elsewhere / "manifest.csv", ",test", "")
    run_on(elsewhere, "-m", f"from_run={trained[1]}", "method.shift=0,20")
    rows = board_of(tmp_path / "runs")
    assert {(row["method"], row["dataset"], row["trained_on"], row["patients"]) for row in rows} == {
        ("darkness", "elsewhere", "toy", "3")
    }
    assert len({row["score"] for row in rows}) == 2
    assert records_of(tmp_path / "runs")[0].model.fit == records_of(trained[1].parent)[0].model.fit


@pytest.mark.parametrize(("patient", "message"), [("p0", "among the train cases"), ("P2", "among the val cases")])
def test_a_patient_that_the_model_saw_is_refused(trained, elsewhere, patient, message):
    edit(elsewhere / "manifest.csv", "other1", patient)
    assert message in run_on(elsewhere, f"from_run={trained[1]}", succeeds=False).stderr


def test_a_training_image_is_refused_under_any_name(trained, elsewhere):
    shutil.copy(trained[0] / "images/0.png", elsewhere / "images/2.png")
    assert "'other2'" in run_on(elsewhere, f"from_run={trained[1]}", succeeds=False).stderr


@pytest.mark.parametrize("setting", ["method.rate=0.5", "method=constant"])
def test_what_shaped_the_model_cannot_change(trained, elsewhere, setting):
    assert (
        "cannot change without training" in run_on(elsewhere, f"from_run={trained[1]}", setting, succeeds=False).stderr
    )


def test_a_whole_folder_is_scored_on_a_second_cohort_that_then_has_the_models(data, elsewhere, tmp_path):
    run_on(data, "-m", "method=darkness", "augment=none", "budget=smoke", "seed=0,1", "method.shift=9", "name=mine")
    run_on(data, "method=constant")
    run_on(data, "method=predictions", f"method.root={data / 'masks'}")
    assert "'predictions' is left out" in run_on(elsewhere, "from_run=runs", "out=second").stderr
    rows = board_of(tmp_path / "second")
    assert [(row["name"], row["seeds"], row["trained_on"]) for row in rows] == [
        ("mine", "2", "toy"),
        ("constant", "1", "toy"),
    ]
    assert [path.stat().st_nlink for path in tmp_path.glob("second/*/model/level.json")] == [2, 2]
    run_on(elsewhere, "from_run=mine")
    assert len(records_of(tmp_path / "runs")) == 4
    assert board_of(tmp_path / "runs")[0].items() >= {"dataset": "elsewhere", "score": rows[0]["score"]}.items()
    arguments = "predict", f"second/{rows[0]['run']}", data / "images/0.png", "--mpp=1", "--out=maps"
    shutil.rmtree(tmp_path / "runs")
    assert histobench(*arguments, cwd=tmp_path).returncode == 0


def test_an_entry_is_found_by_its_full_path_within_out(data, elsewhere, tmp_path):
    out = tmp_path / "runs"
    run_on(data, *DARKNESS)
    run_on(elsewhere, f"from_run={out / 'darkness'}", f"out={out}")
    assert {row["dataset"] for row in board_of(out)} == {"toy", "elsewhere"}


def test_classes_meet_by_name():
    known = Classes(("fat", "stroma", "tumour"), "tumour", {})
    prediction = Prediction.of(np.array([[0, 1, 2, IGNORE]], np.uint8), None)
    prediction = prediction.renamed(known, CLASSES)
    assert whole(prediction.labels, prediction).tolist() == [[IGNORE, 1, 0, IGNORE]]


def test_scoring_an_earlier_model_does_not_bring_it_back_also_after_the_data_has_moved(data, elsewhere, tmp_path):
    run_on(data, *DARKNESS)
    (earlier,) = tmp_path.glob("runs/darkness*")
    run_on(elsewhere, "from_run=runs")
    run_on(data := shutil.move(data, tmp_path / "moved"), *DARKNESS)
    shutil.copy(data / "masks/5.png", data / "masks/0.png")
    assert "not yet scored here: darkness" in run_on(data, *DARKNESS).stdout
    assert run_on(elsewhere, "from_run=runs").stderr.count("seed=0") == 1
    run_on(data, f"from_run={earlier}")
    assert [(row["run"] == earlier.name, row["status"]) for row in board_of(tmp_path / "runs")] == [
        (False, "complete"),
        (True, "replaced"),
    ] * 2


def test_a_data_set_without_splits_is_scored_again_on_the_models_own_test_cases(data, tmp_path):
    (data / "manifest.csv").write_text(re.sub(r",\w+$", "", (data / "manifest.csv").read_text(), flags=re.M))
    run_on(data, *DARKNESS)
    assert "already done" in run_on(data, "from_run=runs").stderr


def test_dropping_folds_keeps_the_one_that_was_scored_elsewhere(data, elsewhere, tmp_path):
    run_on(data, *DARKNESS, "split=site_folds", "name=cv")
    fold = next(tmp_path.glob("runs/*/folds/darkness*"))
    run_on(elsewhere, f"from_run={fold}", "name=external")
    assert call("runs", "drop", "cv", "--yes", "--out", tmp_path / "runs") == 0 and not fold.exists()
    assert [(record.is_whole, record.requests[0].name) for record in records_of(tmp_path / "runs")] == [
        (True, "external")
    ]
