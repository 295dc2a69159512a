"""Models that were trained elsewhere: `method=onnx`, and the segmenters' checkpoints."""

import os
import re
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import ndimage

from discs import write_discs
from histobench.api import IGNORE, UserError, pooled
from histobench.contract import assert_contract
from histobench.inference.stream import predict_slide
from histobench_plugins.frameworks.imagenet import IMAGENET
from histobench_plugins.onnx_model import Onnx
from histobench_plugins.onnx_model.coverage import cropped_px
from histobench_plugins.segmenter.architectures import UNet
from histobench_plugins.segmenter.checkpoints import fill
from onnx_files import WEIGHTS, network
from scenes import SETUP, board_of, counts_of, records_of, run_on, slide_of, whole, write_dataset

STATED = {"mpp": 1, "mean": (0.5, 0.4, 0.3), "std": (0.1, 0.2, 0.3)}
KEYS = "method=onnx", "method.mpp=1", "method.mean=0.5", "method.std=0.2", "method.classes=[tumour,stroma]"


def opened(file, classes=("tumour", "stroma"), **options):
    method = Onnx(file=file, classes=list(classes), **STATED, **options)
    method.start(SETUP)
    method._open(file)
    method.threshold = 0.5
    return method


@pytest.mark.parametrize(
    ("shape", "last", "classes"),
    [
        (("n", 3, "h", "w"), None, ["tumour", "stroma"]),
        ((1, 3, 32, 32), "Softmax", ["tumour", "background"]),
        ((4, 3, 32, 48), "LogSoftmax", ["stroma", "tumour"]),
        (("n", 3, 32, 32), None, ["tumour"]),
        (("n", 3, 32, 32), "Sigmoid", ["tumour"]),
    ],
)
def test_every_kind_of_network_gives_the_probabilities_worked_out_by_hand(tmp_path, shape, last, classes):
    rgb = np.random.default_rng(0).integers(256, size=(50, 77, 3), dtype=np.uint8)
    method = opened(network(tmp_path / "own.onnx", shape, last, WEIGHTS[: len(classes)]), classes)
    prediction = predict_slide(method, slide_of(tmp_path, rgb), SETUP, 40)
    odds = np.exp((rgb / 255 - STATED["mean"]) / STATED["std"] @ WEIGHTS.T)
    expected = odds[..., classes.index("tumour")] / (odds.sum(axis=2) if classes[1:] else 1 + odds[..., 0])
    assert whole(prediction.scores, prediction) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("classes", [["tumour", "background"], ["background", "stroma", "tumour"]])
def test_a_channel_that_the_data_set_lacks_gives_no_class(tmp_path, classes):
    rgb, weights = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8), np.eye(3, dtype="f4")
    method = opened(network(tmp_path / "own.onnx", weights=weights[: len(classes)]), classes, overlap=0)
    prediction = predict_slide(method, slide_of(tmp_path, rgb), SETUP, 64)
    logits = ((rgb / 255 - STATED["mean"]) / STATED["std"])[..., : len(classes)]
    wins = (logits[..., [classes.index("background")]] > logits + 1e-4).sum(axis=2) == len(classes) - 1
    assert set(whole(prediction.labels, prediction)[wins]) == {IGNORE}


@pytest.mark.parametrize(
    ("made", "options", "message"),
    [
        ({}, {"classes": ["cancer", "stroma"]}, "must name the target, 'tumour'"),
        ({}, {"classes": ["tumour", "stroma", "fat"]}, "names 3 channels"),
        ({"shape": (1, 3, 32, 32)}, {"window_px": 64}, "windows of 32 px only"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(tmp_path, made, options, message):
    with pytest.raises(UserError, match=message):
        opened(network(tmp_path / "own.onnx", **made), **options)


@pytest.mark.parametrize(
    ("task", "classes", "split_by"),
    [
        ("regions", ["tumour", "x"], None),
        ("nuclei", ["nucleus", "x"], None),
        ("nuclei", ["background", "centre", "rim"], "distance"),
        ("cells", ["tumour", "lymphocyte", "background"], None),
    ],
)
def test_onnx_keeps_the_contract(tmp_path, task, classes, split_by):
    weights = np.float32([[1, 0, 2], [-1, -2, -1], [0, 0, 0]] if split_by else [[-1, -2, -1], [1, 0, 2], [1, 1, 1]])
    file = network(tmp_path / "own.onnx", weights=weights[: len(classes)] / 9, kernel=3)
    assert_contract("method", "onnx", task=task, file=file, classes=classes, split_by=split_by, window_px=66, **STATED)


def test_a_network_from_elsewhere_finds_nuclei_and_must_say_what_it_takes(tmp_path):
    data, file = (
        write_discs(tmp_path / "data", mpp=1),
        network(tmp_path / "own.onnx", weights=np.float32([[-9, -9, -9]])),
    )
    said = run_on(data, *KEYS[:2], f"method.file={file}", succeeds=False).stderr
    assert "needs method.mean=… method.std=… method.classes=…" in said and not list(tmp_path.glob("runs/onnx*"))
    run_on(data, *KEYS[:4], f"method.file={file}", "method.classes=[nucleus]", "block_px=50")
    assert float(board_of(tmp_path / "runs")[0]["score"]) > 0.99


def test_the_threshold_is_tuned_on_val_and_the_board_says_that_the_patients_are_unknown(data, tmp_path):
    file = network(tmp_path / "own.onnx", weights=WEIGHTS / 20, bias=-2)  # it scores everything below a half
    run_on(data, *KEYS, f"method.file={file}")
    run_on(write_dataset(tmp_path / "only/data", ["test"] * 2), *KEYS, f"method.file={file}")
    (tuned,), (untuned,) = board_of(tmp_path / "runs"), board_of(tmp_path / "only/runs")
    assert float(untuned["score"]) == 0 and float(tuned["score"]) > 0.8
    assert "training patients of these are unknown" in (tmp_path / "runs/board.md").read_text()


def test_from_run_keeps_a_drawn_split_though_the_model_used_no_training_patient(data, tmp_path):
    manifest = data / "manifest.csv"
    manifest.write_text(re.sub(r",(split|train|val|test)\b", "", manifest.read_text()))
    run_on(data, *KEYS, f"method.file={network(tmp_path / 'own.onnx')}")
    run_on(data, "from_run=onnx")
    assert len({row["board"] for row in board_of(tmp_path / "runs")}) == 1


def test_weights_beside_the_file_are_kept_with_the_model_and_count_in_its_identity(data, tmp_path):
    (own := tmp_path / "own").mkdir()
    for weights in WEIGHTS, -WEIGHTS:
        (own / "weights.data").unlink(missing_ok=True)
        network(own / "a.onnx", weights=weights, save_as_external_data=True, location="weights.data", size_threshold=0)
        run_on(data, *KEYS, f"method.file={own / 'a.onnx'}")
    shutil.rmtree(own)
    current, replaced = board_of(tmp_path / "runs")
    assert float(current["score"]) < 0.8 < float(replaced["score"])
    run_on(data, f"from_run=runs/{replaced['run']}", "out=again")
    assert board_of(tmp_path / "again")[0]["score"] == replaced["score"]


@pytest.fixture(scope="module")
def unet(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("unet") / "data")
    keys = "method=unet", "pretrained=false", "method.mpp=1", "method.window_px=64", "method.mixed_precision=false"
    keys += ("method.small_share=0",)  # so that its windows lie where those of a network from elsewhere do
    run_on(data, *keys, "method.batch=2", "method.validations=1", "budget.steps=15", "augment=none")
    (weights,) = data.parent.glob("runs/*/model/weights.safetensors")
    return data, keys, load_file(weights), records_of(data.parent / "runs")[0]


@pytest.mark.filterwarnings("ignore")
def test_our_unet_scores_alike_through_onnx(unet, tmp_path):
    data, _, weights, record = unet
    exported = UNet().network(2).eval()
    exported.load_state_dict(weights)
    torch.onnx.export(exported, (torch.zeros(1, 3, 64, 64),), tmp_path / "unet.onnx", dynamo=False)
    mean, std = (list(each) for each in IMAGENET)
    stated = f"method.file={tmp_path / 'unet.onnx'}", f"method.mean={mean}", f"method.std={std}", f"out={tmp_path}"
    run_on(data, *KEYS[:2], KEYS[-1], *stated)
    assert 0.5 < pooled(record.evaluations[-1].cases) == pytest.approx(float(board_of(tmp_path)[0]["score"]), abs=0.002)


def test_a_checkpoint_scores_as_its_training_did_once_its_channels_are_stated(unet, tmp_path):
    data, keys, weights, record = unet
    swapped = {f"model.{name}": each.flip(0) if "segmentation_head" in name else each for name, each in weights.items()}
    torch.save({"state_dict": swapped, "epoch": 3}, tmp_path / "own.pt")
    keys = *keys, f"method.checkpoint={tmp_path / 'own.pt'}"
    only_test = write_dataset(tmp_path / "only/data", ["test"] * 2)
    assert "checkpoint_classes=[stroma,tumour]' it is" in run_on(only_test, *keys, succeeds=False).stderr
    run_on(data, *keys, "method.checkpoint_classes=[stroma,tumour]", f"out={tmp_path / 'runs'}")
    (own,) = records_of(tmp_path / "runs")
    assert counts_of(own) == counts_of(record) and own.model.trained_elsewhere and not own.model.train


def test_a_checkpoint_runs_no_code_and_must_fit(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"weight": Maker()}, tmp_path / "code.pt")
    with pytest.raises(UserError, match="weights alone"):
        fill(torch.nn.Linear(2, 2), tmp_path / "code.pt")
    assert not (tmp_path / "made").exists()
    torch.save(torch.nn.Linear(2, 3).state_dict(), tmp_path / "other.pt")
    with pytest.raises(UserError, match=r"bias is \(3,\) in the file, and \(2,\) here"):
        fill(torch.nn.Linear(2, 2), tmp_path / "other.pt")


def test_a_map_of_the_windows_centre_is_placed_there(tmp_path):
    rgb, kernel = np.random.default_rng(0).integers(256, size=(50, 77, 3), dtype=np.uint8), 9
    method = opened(network(tmp_path / "own.onnx", weights=WEIGHTS / kernel**2, kernel=kernel), window_px=40)
    prediction = predict_slide(method, slide_of(tmp_path, rgb), SETUP, 40)
    odds = np.exp(ndimage.uniform_filter((rgb / 255 - STATED["mean"]) / STATED["std"], (kernel, kernel, 1)) @ WEIGHTS.T)
    expected = odds[..., 0] / odds.sum(axis=2)
    assert whole(prediction.scores, prediction)[4:-4, 4:-4] == pytest.approx(expected[4:-4, 4:-4], abs=2e-3)


@pytest.mark.parametrize(("stride", "crop_px"), [(1, 32), (2, 0), (4, 0), (2, 32)])
def test_a_coarse_map_is_told_from_a_cropped_one(stride, crop_px):
    kept = slice(crop_px, 128 - crop_px, stride)
    assert cropped_px(lambda rgb: rgb[None, kept, kept, 0] / 255, 128, 128) == crop_px
    with pytest.raises(UserError, match=r"method\.crop_px"):
        cropped_px(lambda rgb: 0 * rgb[None, kept, kept, 0], 128, 128)


@pytest.mark.parametrize(
    "placed",
    [
        lambda grey: np.pad(grey, 16),
        lambda grey: grey[8:-8],
        lambda grey: grey[:-16, :-16],
        lambda grey: grey[16:, 16:],
    ],
    ids=["padded", "cropped in rows", "a corner", "the other corner"],
)
def test_a_map_that_is_neither_the_window_nor_its_centre_is_refused(placed):
    with pytest.raises(UserError, match="No other map can be placed"):
        cropped_px(lambda rgb: placed(rgb[..., 0] / 255)[None], 64, 64)


def test_weights_are_found_under_any_key_and_two_networks_need_a_choice(tmp_path):
    one, other, filled = (torch.nn.Linear(2, 2) for _ in range(3))
    torch.save({"best": np.float64(0.8), "network_weights": one.state_dict()}, tmp_path / "one.pt")
    fill(filled, tmp_path / "one.pt")
    assert torch.equal(filled.weight, one.weight)
    torch.save({"state": {"model": one.state_dict(), "ema": other.state_dict()}}, tmp_path / "two.pt")
    with pytest.raises(UserError, match=r"checkpoint_key=state\.model or method\.checkpoint_key=state\.ema"):
        fill(filled, tmp_path / "two.pt")
    fill(filled, tmp_path / "two.pt", "ema")
    assert torch.equal(filled.weight, other.weight)
