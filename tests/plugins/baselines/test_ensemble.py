"""`method=ensemble`."""

import shutil

import numpy as np
import pytest

from histobench.api import Classes, Device, Geometry, Member, Method, Setup
from histobench.inference.stream import predict_slide
from histobench_plugins.baselines.ensemble import Ensemble
from scenes import SETUP, board_of, call, edit, histobench, records_of, run_on, slide_of, whole, write_dataset

QUICK = "augment=none", "budget=smoke", "metrics=[dice]"
BOTH = "method=ensemble", "method.of=[slow,fast]", "metrics=[dice]"


class Grey(Method):
    """Scores by the red channel, on a grid of its own."""

    def __init__(self, geometry, cell_px, weights):
        self._geometry, self.cell_px, self.weights = geometry, cell_px, weights
        self.target_only = len(weights) == 1

    @property
    def geometry(self):
        return self._geometry

    def predict(self, block):
        red = block.rgb[:: self.cell_px, :: self.cell_px, :1] / np.float32(255) * np.float32(self.weights)
        return red[..., 0] if self.target_only else red


@pytest.mark.parametrize("block_px", [23, 2048])
def test_the_score_is_the_mean_of_what_each_member_predicts_alone(tmp_path, block_px):
    slide = slide_of(tmp_path, np.random.default_rng(0).integers(256, size=(70, 93, 3), dtype=np.uint8))
    swapped = Classes(("other", "stroma", "tumour"), "tumour", {})
    members = [
        Member(Grey(Geometry(), 1, [1]), SETUP.classes, Device()),
        Member(Grey(Geometry(1.7, 8, 4), 4, [0.1, 0.3, 0.6]), swapped, Device()),
    ]
    ensemble = Ensemble(["a", "b"])
    ensemble.join(members)
    ensemble.start(SETUP)
    ensemble.threshold = 0.4
    together = predict_slide(ensemble, slide, SETUP, block_px)
    alone = [predict_slide(each.method, slide, Setup("regions", each.classes, "cpu"), 2048) for each in members]
    expected = np.mean([whole(each.scores, together) for each in alone], axis=0)
    assert whole(together.scores, together) == pytest.approx(expected, abs=2e-3)
    assert ensemble.predicted_classes(SETUP.classes) == ("tumour", "stroma")


@pytest.fixture(scope="module")
def combined(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("combined") / "data")
    run_on(data, "-m", "method=darkness", *QUICK, "method.rate=0.01", "name=slow", "seed=0,1")
    run_on(data, "-m", "method=darkness", *QUICK, "method.shift=30", "name=fast", "seed=0,1")
    run_on(data, "-m", *BOTH, "seed=0,1")
    return data


def test_each_seed_joins_its_own_members_and_costs_their_sum(combined):
    models = {each.model.id: each.model for each in records_of(combined.parent / "runs")}
    ensembles = [each for each in models.values() if each.members]
    for ensemble in ensembles:
        members = [models[each.id] for each in ensemble.members]
        assert [each.seed for each in members] == [ensemble.seed] * 2
        assert ensemble.fit.cost.work_s == pytest.approx(sum(each.fit.cost.work_s for each in members))
    (row,) = (row for row in board_of(combined.parent / "runs") if row["method"] == "ensemble")
    assert (len(ensembles), row["seeds"], row["name"]) == (2, "2", "ensemble (of=[slow,fast])")
    assert "has no model with seed=2. Give seed=0,1" in run_on(combined, *BOTH, "seed=2", succeeds=False).stderr


def test_it_predicts_and_is_scored_elsewhere_without_its_members_runs(combined, tmp_path):
    (row,) = (row for row in board_of(combined.parent / "runs") if row["method"] == "ensemble")
    run = shutil.copytree(combined.parent / "runs" / row["run"], tmp_path / "moved")
    done = histobench("predict", run, combined / "images/3.png", "--mpp", "1", "--out", tmp_path / "maps")
    assert done.returncode == 0 and list((tmp_path / "maps").glob("*.geojson")), done.stderr
    other = write_dataset(tmp_path / "other", ["test"] * 2, seed=1)
    assert "among the train cases" in run_on(other, f"from_run={run}", succeeds=False).stderr
    edit(other / "manifest.csv", "png,p", "png,other")
    run_on(other, f"from_run={run}")
    assert board_of(tmp_path / "runs")[0]["status"] == "complete"


def test_a_member_that_saw_a_test_patient_is_refused(combined, tmp_path):
    other = write_dataset(tmp_path / "other", ["test", "train", "val"])
    members = f"method.of=['{combined.parent}/runs/slow','{combined.parent}/runs/fast']"
    refusal = run_on(other, "method=ensemble", members, succeeds=False).stderr
    assert "cannot be a member. Patient 'p0'" in refusal


def test_members_count_by_what_they_are_and_not_by_their_names(combined, tmp_path):
    out = shutil.copytree(combined.parent / "runs", tmp_path / "runs")
    assert call("runs", "rename", "slow", "old", "--out", out) == 0
    assert "already done" in run_on(combined, *BOTH[::2], "method.of=[fast,old]", f"out={out}").stderr
    run_on(combined, "method=darkness", *QUICK, "method.rate=0.5", "name=slow", f"out={out}")
    run_on(combined, *BOTH, f"out={out}")
    assert [row["status"] for row in board_of(out) if row["method"] == "ensemble"] == ["complete"] * 2
    assert "holds a model that was once named 'slow'" in (out / "board.md").read_text()


def test_under_folds_each_fold_joins_that_folds_members(tmp_path):
    data, folds = write_dataset(tmp_path / "data", ["train"] * 6), ("split=kfold", "split.k=2")
    run_on(data, "method=darkness", *QUICK, *folds, "name=slow")
    run_on(data, "method=darkness", *QUICK, *folds, "method.shift=30", "name=fast")
    assert "cannot be a member" in run_on(data, *BOTH, *folds, "split.seed=5", succeeds=False).stderr
    run_on(data, *BOTH, *folds)
    assert [row["patients"] for row in board_of(tmp_path / "runs") if row["method"] == "ensemble"] == ["6"]


def test_the_board_says_when_a_member_has_been_replaced(combined, tmp_path):
    data = shutil.copytree(combined.parent, tmp_path / "copy") / "data"
    shutil.copy(data / "masks/5.png", data / "masks/0.png")
    said = run_on(data, "method=darkness", *QUICK, "method.rate=0.01", "name=slow").stdout
    assert "holds a member that has since been replaced" in said
