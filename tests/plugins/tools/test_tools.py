"""Each tool against its own package, with weights that are made here."""

import json
import shutil

import numpy as np
import pytest
import torch

import histobench as python
from discs import discs, write_discs
from histobench.api import Overlaps
from histobench.contract import assert_contract
from histobench_plugins.tools.cellpose import Cellpose
from histobench_plugins.tools.instanseg import InstanSeg
from histobench_plugins.tools.stardist import StarDist
from scenes import board_of, environment, histobench, run_on, table_of
from tool_models import small_cellpose, write_cellpose, write_instanseg, write_stardist

TOOLS = "stardist", "instanseg", "cellpose"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """Each model is made when it is first asked for."""
    folder = tmp_path_factory.mktemp("models")
    writers = {"stardist": write_stardist, "instanseg": write_instanseg, "cellpose": write_cellpose}
    with small_cellpose():
        yield lambda tool: folder / tool if (folder / tool).exists() else writers[tool](folder / tool)


@pytest.fixture(autouse=True)
def batches_of_two(monkeypatch):
    """In this process, another test may have switched oneDNN on for good, and it is very slow on a batch of one."""
    import keras

    predict = keras.Model.predict

    def doubled(model, inputs, **options):
        return [each[:1] for each in predict(model, np.concatenate([inputs, inputs]), **options)]

    monkeypatch.setattr(keras.Model, "predict", doubled)


def by_the_package(tool, folder, rgb):
    if tool == "stardist":
        from csbdeep.utils import normalize
        from stardist.models import StarDist2D

        return StarDist2D(None, folder.name, folder.parent).predict_instances(normalize(rgb))[0]
    if tool == "instanseg":
        import instanseg
        from torch.jit._serialization import load

        found, _ = instanseg.InstanSeg(load(folder / "instanseg.pt"), "cpu").eval_small_image(rgb, 0.5)
        return found[0, 0].int().numpy()
    from cellpose.models import CellposeModel

    return CellposeModel(pretrained_model=str(folder / "mine"), use_bfloat16=False).eval(rgb)[0]


@pytest.mark.parametrize("tool", TOOLS)
def test_nuclei_are_found_across_tiles_as_the_package_finds_them_on_the_whole_image(weights, tool, tmp_path):
    rgb, true = discs(420, 560)
    theirs, options = by_the_package(tool, weights(tool), rgb), {"weights": weights(tool), "mpp": 0.5}
    options |= {"mixed_precision": False} if tool == "cellpose" else {}
    assert len(np.unique(theirs)) > 0.8 * true.max()
    for tile_px, least_pq in (1024, 0.999), (256, 0.85 if tool == "cellpose" else 0.99):
        ours = python.load(tool, tmp_path, tile_px=tile_px, **options).predict(rgb, mpp=0.5)
        assert len(ours.cells) == pytest.approx(len(np.unique(theirs)) - 1, rel=0.01)
        assert np.divide(*Overlaps.of([(theirs.astype(np.int32), ours.nuclei)]).pq_terms) > least_pq


@pytest.mark.parametrize("tool", TOOLS)
def test_the_contract(weights, tool):
    assert_contract("method", tool, weights=weights(tool), mpp=0.5 if tool == "instanseg" else 1, tile_px=128)


def test_stardist_keeps_the_contract_when_it_trains():
    assert_contract("method", "stardist", mpp=2, window_px=32, batch=2, tile_px=128)


def test_stardist_learns(tmp_path):
    data = write_discs(tmp_path / "data")
    run_on(
        data, "method=stardist", "method.mpp=0.5", "method.window_px=32", "budget.steps=120", "augment=none", real=True
    )
    (row,) = board_of(tmp_path / "runs")
    assert float(row["score"]) > 0.5 and row["trained_elsewhere"] == "false"


def test_a_published_model_is_scored_and_not_ranked_on_what_it_has_seen(weights, tmp_path):
    copy = shutil.copytree(weights("instanseg"), tmp_path / "brightfield_nuclei" / "0.1.1")
    for name, seed in ("TNBC_2018", 0), ("ours", 10):
        data = write_discs(tmp_path / name / "data", name, seed=seed)
        run_on(data, "-m", "method=instanseg,constant", f"methods.instanseg.weights={copy}", f"out={tmp_path / 'runs'}")
    rows = {(row["dataset"], row["method"]): row for row in board_of(tmp_path / "runs")}
    assert float(rows["TNBC_2018", "instanseg"]["score"]) > 0.5
    assert {key: row["rank"] for key, row in rows.items()} == {
        ("TNBC_2018", "constant"): "1",
        ("TNBC_2018", "instanseg"): "",
        ("ours", "instanseg"): "1",
        ("ours", "constant"): "2",
    }
    assert "not ranked, because their weights were trained on TNBC" in (tmp_path / "runs/board.md").read_text()
    assert histobench("board", "--export", "paper", cwd=tmp_path).returncode == 0
    assert "had been trained on this data set, so they were not ranked" in (tmp_path / "paper/methods.md").read_text()
    assert "its score flatters it" in histobench("compare", "instanseg", "constant", cwd=tmp_path).stdout


def test_a_runs_copy_of_a_published_model_is_still_known(weights, tmp_path):
    run_on(
        write_discs(tmp_path / "data"),
        "method=instanseg",
        "method.published=brightfield_nuclei",
        f"method.weights={weights('instanseg')}",
    )
    assert "tnbc" in InstanSeg(weights=next(tmp_path.glob("runs/*/model"))).has_seen
    assert (
        len(python.load("instanseg", tmp_path / "runs").predict(np.full((9, 9, 3), 255, np.uint8), 0.5).cells.outline)
        == 0
    )


def test_what_each_model_has_seen(tmp_path):
    (tmp_path / "cpsam").touch()
    assert not StarDist().has_seen and not StarDist(weights=tmp_path).has_seen
    assert StarDist("2D_versatile_he").has_seen == StarDist("2D_versatile_he", tmp_path).has_seen == ("tnbc", "monuseg")
    assert "tnbc" in InstanSeg().has_seen and "monuseg" in Cellpose(weights=tmp_path).has_seen


def test_a_program_in_a_run_that_was_sent_runs_only_once_its_receiver_names_it(weights, tmp_path):
    data = write_discs(tmp_path / "data")
    run_on(data, "method=instanseg", f"method.weights={weights('instanseg')}")
    (run,) = tmp_path.glob("runs/instanseg-*")
    receiver, slide = environment(HISTOBENCH_CACHE=str(tmp_path / "theirs")), [data / "0.png", "--mpp", "0.5"]
    for command in [
        ["predict", run, *slide, "--out", "maps"],
        [
            "run",
            "dataset=folder",
            f"dataset.root={data}",
            f"from_run={run}",
            "block_px=99",
            "metrics=[aji]",
            "out=again",
        ],
    ]:
        done = histobench(*command, cwd=tmp_path, env=receiver)
        assert done.returncode and "you have not named it" in done.stderr + done.stdout
    for model in ["instanseg", f"method.weights={run / 'model'}"], [run]:
        done = histobench("predict", model[0], *slide, *model[1:], "--out", "maps", cwd=tmp_path, env=receiver)
        assert done.returncode == 0, done.stderr
    assert [float(row["nuclei"]) for row in table_of(tmp_path / "maps/summary.csv")] == [16, 16]


def test_a_record_cannot_make_keras_build_an_object(weights, tmp_path):
    method = StarDist(weights=weights("stardist"))
    method._tool, method.threshold, method._max_overlap = method._named(), 0.5, 0.3
    method.save(tmp_path)
    settings = json.loads((tmp_path / "stardist.json").read_text())
    settings["config"]["unet_activation"] = {"module": "os", "class_name": "function", "config": "getcwd"}
    (tmp_path / "stardist.json").write_text(json.dumps(settings))
    method.load(tmp_path, None)
    assert method._tool.config.unet_activation == "relu"


@pytest.mark.parametrize("tool", TOOLS)
def test_weights_that_are_not_there_are_never_replaced_by_others(weights, tool, tmp_path):
    for folder, message in (tmp_path / "none", "there is no"), (tmp_path, "model's folder|no instanseg.pt|0 files"):
        with pytest.raises(python.UserError, match=message):
            python.load(tool, tmp_path, weights=folder)
    assert (
        "method.published must be" in histobench("run", f"method={tool}", "method.published=../a", cwd=tmp_path).stderr
    )


def test_a_part_of_a_cellpose_model_is_refused(weights, tmp_path):
    state = torch.load(weights("cellpose") / "mine")
    torch.save({name: each for name, each in state.items() if name != "out.weight"}, tmp_path / "part")
    with pytest.raises(python.UserError, match=r"lacks out\.weight"):
        python.load("cellpose", tmp_path, weights=tmp_path / "part")
