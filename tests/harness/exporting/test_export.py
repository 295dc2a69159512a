"""An exported model against the model that it was made from."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

import histobench as python
from celled import write_cells
from discs import write_discs
from histobench.api import Design
from histobench_plugins.segmenter.export import graph_of
from scenes import ROOT, board_of, edit, environment, histobench, load, run_on, save, viewing, write_dataset
from viewed import listed, whole

TORCH = "pretrained=false method.batch=2 method.validations=1 method.mixed_precision=false budget.steps=12"
UNET = f"method=unet {TORCH} method.window_px=64"
MODELS = {
    "unet": (write_dataset, f"{UNET} method.window_px=96 method.mpp=0.5 score=dice_stroma"),
    "vit": (
        write_dataset,
        f"method=vit {TORCH} method.depth=1 method.window_px=56 method.mpp=1 method.flip_average=true",
    ),
    "probe": (write_dataset, f"method=probe {TORCH} method.depth=1 method.window_px=56 method.mpp=0.5"),
    "tile_cnn": (write_dataset, "method=tile_cnn budget.steps=12 method.batch=4 method.mpp=0.2 method.step_px=16"),
    "nuclei": (write_discs, f"{UNET} method.mpp=0.5 budget.steps=25"),
    "cells": (write_cells, f"{UNET} method.mpp=1 score=mean_f1"),
}


def exported(folder, kind):
    write, keys = MODELS[kind]
    data = write(folder / "data")
    own = dict(key.split("=") for key in keys.split())
    run_on(data, *(f"{key}={value}" for key, value in own.items()), "augment=none", "name=mine")
    done = histobench("export", "mine", "out/mine.onnx", cwd=folder)
    assert done.returncode == 0, done.stderr
    return data, folder / "out/mine.onnx"


@pytest.mark.parametrize("kind", MODELS)
def test_an_exported_model_scores_and_predicts_as_itself(tmp_path, kind):
    data, file = exported(tmp_path, kind)
    run_on(data, "method=onnx", f"method.file={file}", "block_px=40")
    scores = {row["name"]: float(row["score"]) for row in board_of(tmp_path / "runs")}
    assert scores["mine"] > 0 and scores["onnx"] == pytest.approx(scores["mine"], abs=0.002)
    image = np.tile(load(next(data.glob("**/*0.png"))), (5, 5, 1))[:233, :251]
    mine, theirs = (python.load(name, tmp_path / "runs").predict(image, mpp=1) for name in ("mine", "onnx"))
    assert np.mean(mine.labels != theirs.labels) < 0.002 and np.abs(mine.scores - theirs.scores).mean() < 0.001
    for private in str(ROOT), str(tmp_path), "site-packages":
        assert private.encode() not in file.read_bytes()
    if kind not in ("nuclei", "cells"):
        assert np.mean(by_the_docs(tmp_path, file, image[:112, :112])) > 0.5


def by_the_docs(folder, file, rgb):
    """Where the manual's lines agree with histobench, on a window of the model's own size and resolution."""
    (lines,) = re.findall(r"```python\n(import json.*?)```", (ROOT / "docs/export.md").read_text(), re.S)
    assert len([line for line in lines.splitlines() if line]) <= 10
    stated = {each.key: json.loads(each.value) for each in onnx.load(file).metadata_props}
    side = min(stated["window_px"], 320)
    rgb = np.pad(rgb, [(0, 320), (0, 320), (0, 0)], "symmetric")[:side, :side]
    script = f"import numpy; rgb = numpy.load('rgb.npy')\n{lines}\nnumpy.save('is_target.npy', is_target)"
    np.save(file.with_name("rgb.npy"), rgb)
    hidden = "import sys; sys.modules.update(dict.fromkeys(['histobench', 'torch', 'onnx', 'keras']))\n"
    subprocess.run(
        [sys.executable, "-c", hidden + script.replace("model.onnx", file.name)], cwd=file.parent, check=True
    )
    own, crop = python.load("mine", folder / "runs").predict(rgb, mpp=stated["mpp"]), stated["crop_px"]
    return np.load(file.with_name("is_target.npy")) == (own.labels == 0)[crop : side - crop, crop : side - crop]


def test_a_network_that_is_traced_wrongly_at_other_sizes_takes_whole_windows():
    class Pooled(torch.nn.Module):
        def forward(self, pixels):
            return pixels + torch.nn.functional.adaptive_avg_pool2d(pixels, 3).amax((2, 3), keepdim=True)

    wanted = Design(mpp=1, classes=["a", "b", "c"], window_px=16, least_px=4, step_px=4)
    graph, design = graph_of(Pooled(), wanted, flip_average=False)
    assert design.least_px == 16 == graph.graph.input[0].type.tensor_type.shape.dim[2].dim_value


@pytest.fixture(scope="module")
def tile_cnn(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("exported"), "tile_cnn")


def test_the_card_has_the_training_and_the_scores_and_no_patient(tile_cnn):
    data, file = tile_cnn
    card, (row, *_) = file.with_suffix(".md").read_text(), board_of(data.parent / "runs")
    assert "2 images from 2 patients" in card and "0.2 µm per pixel" in card and "not a medical device" in card
    assert f"| {float(row['score']):.3f} | {float(row['score_low']):.3f} to" in card
    assert not re.search(r"\bp\d\b|\.png", card) and str(data.parent) not in card


def test_an_export_replaces_only_its_own_files(tile_cnn, tmp_path):
    runs = tile_cnn[0].parent / "runs"
    (tmp_path / "a.md").write_text("my notes")
    (tmp_path / "b.onnx").write_text("my network")
    for _ in range(2):
        assert histobench("export", runs / "mine", "a.onnx", cwd=tmp_path).returncode == 0
    assert "is there already" in histobench("export", "mine", "b.onnx", "--out", runs, cwd=tmp_path).stderr
    assert sorted(each.name for each in tmp_path.glob("[ab]*")) == ["a-2.md", "a.md", "a.onnx", "b.onnx"]
    assert ((tmp_path / "a.md").read_text(), (tmp_path / "b.onnx").read_text()) == ("my notes", "my network")


def test_an_exported_file_takes_other_names_for_its_classes_and_no_other_normalisation(tile_cnn, tmp_path):
    keys, data = ("method=onnx", f"method.file={tile_cnn[1]}"), write_dataset(tmp_path / "data")
    assert "Leave out method.mean" in run_on(data, *keys, "method.mean=0.5", succeeds=False).stderr
    edit(data / "dataset.yaml", "tumour", "cancer")
    run_on(data, *keys, "method.classes=[cancer]")
    own = board_of(tile_cnn[0].parent / "runs")[0]
    assert float(board_of(tmp_path / "runs")[0]["score"]) == pytest.approx(float(own["score"]), abs=0.002)
    said = run_on(write_cells(tmp_path / "cells/data"), *keys, succeeds=False)
    assert "is a model of regions" in said.stderr + said.stdout


def test_a_method_without_a_network_says_so(data, tmp_path):
    run_on(data, "method=constant")
    done = histobench("export", "constant", "a.onnx", cwd=tmp_path)
    assert (
        done.returncode == 1 and "'constant' cannot be exported" in done.stderr and not (tmp_path / "a.onnx").exists()
    )


def test_a_light_install_scores_files_and_exported_models_and_shows_them(tile_cnn, tmp_path):
    hidden = "torch", "torchvision", "timm", "transformers", "tensorflow", "keras", "wandb", "stardist", "onnxscript"
    hidden += ("sklearn",)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({hidden}))")
    light, data = environment(tmp_path / "site"), write_dataset(tmp_path / "data")
    keys = f"methods.onnx.file={tile_cnn[1]}", f"methods.predictions.root={data / 'masks'}"
    run_on(data, "-m", "method=onnx,predictions", *keys, env=light, real=True)
    assert [row["status"] for row in board_of(tmp_path / "runs")] == ["complete"] * 2
    assert "onnx" in histobench("compare", "onnx", "predictions", cwd=tmp_path, env=light, real=True).stdout
    trained, slide = tile_cnn[0].parent / "runs/mine", save(tmp_path / "slide.png", load(data / "images/0.png"))
    done = histobench("predict", trained, slide, "--mpp=1", "--out=maps", cwd=tmp_path, env=light, real=True)
    assert done.returncode == 0, done.stderr
    with viewing(tmp_path / "runs", env=light) as (_, address):
        cases, entries = listed(address)
        assert all(whole(f"{next(iter(cases.values()))}/errors/{entry}", 64, 48).any() for entry in entries)

    said = run_on(data, "-m", "method=constant,unet", "out=none", env=light, real=True, succeeds=False).stderr
    assert "pip install 'histobench[torch]'" in said and not (tmp_path / "none").exists()
    table = histobench("plugins", "list", env=light, real=True).stdout
    needs = dict(re.findall(r"^\w+ +(\w+) +histobench .*needs: pip install 'histobench\[(\w+)\]'", table, re.M))
    wanted = {"vit": "torch", "probe": "torch", "tile_cnn": "keras", "blob": "keras", "wandb": "wandb"}
    assert needs.items() >= (wanted | {"stardist": "stardist"}).items() and "onnx" not in needs
