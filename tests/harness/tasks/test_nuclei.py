"""The task `nuclei`, from truth to the board and QuPath."""

import dataclasses
import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from histobench.api import IGNORE, Box, Case, Classes, Method, Nuclei, OpenCase, Setup, Size, UserError, open_annotation
from histobench.inference.stream import predict_slide
from histobench.scoring.counting import tally
from histobench.slides import Header
from histobench_datasets.phantom import Phantom
from histobench_plugins.blob import Blob
from histobench_plugins.segmenter import borders
from scenes import board_of, call, histobench, load, save, slide_of, table_of, whole
from slow_tile_cnn import tissue

BINARY = Classes.of({"background": [0], "nucleus": [255]}, "nucleus")
NUMBERED = Classes.of({"background": [0], "nucleus": ["instances"]}, "nucleus")
SETUP = Setup("nuclei", BINARY, "cpu", training=False)


def count_in(path, classes):
    return len(np.unique(open_annotation(path, Header(Size(4, 2), 1), classes, "nuclei").nuclei(Box(0, 0, 4, 2)))) - 1


def test_a_binary_mask_has_4_connected_nuclei_and_an_instance_mask_its_own(tmp_path):
    assert count_in(save(tmp_path / "a.png", np.array([[255, 0, 255, 255], [0, 255, 0, 0]], np.uint8)), BINARY) == 3
    assert count_in(save(tmp_path / "b.png", np.array([[7, 900, 900, 0], [7, 0, 0, 900]], np.uint16)), NUMBERED) == 2


def test_a_nucleus_on_a_blocks_border_is_found_once(tmp_path):
    method, slide = Blob(), slide_of(tmp_path, tissue(384), 0.5)
    method.start(SETUP)
    method.load(tmp_path / "no model", SETUP)
    small, large = (
        whole(each.nuclei, each) for each in (predict_slide(method, slide, SETUP, side) for side in (90, 2048))
    )
    pairs = np.unique(np.stack([small, large]).reshape(2, -1), axis=1)
    assert pairs.shape[1] == len(np.unique(small)) == len(np.unique(large)) > 100


class Dark(Method):
    target_only, tasks, threshold = True, ("nuclei",), 0.5

    def predict(self, block):
        return 1 - block.rgb[..., 0] / 255


def test_a_map_of_scores_with_no_margin_gives_the_connected_patches_at_any_block_size(tmp_path):
    is_dark = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 170)), 2) > 0.08
    slide, (expected, count) = slide_of(tmp_path, np.dstack([np.uint8(255) * ~is_dark] * 3)), ndimage.label(is_dark)
    for block_px in 16, 37, 2048:
        found = whole((prediction := predict_slide(Dark(), slide, SETUP, block_px)).nuclei, prediction)
        assert np.unique(np.stack([found, expected]).reshape(2, -1), axis=1).shape[1] == count + 1 > 30
        assert len(np.unique(found)) == count + 1


@pytest.mark.parametrize(("left", "pq"), [(59, 1), (52, 2 / 3)], ids=["mostly outside", "mostly inside"])
def test_a_false_nucleus_counts_only_if_it_lies_mostly_in_the_annotated_rectangle(tmp_path, left, pq):
    truth, rgb = np.zeros((200, 200), np.uint8), np.full((200, 200, 3), 255, np.uint8)
    truth[20:60, 20:60], truth[30:40, 30:40] = 1, 2
    rgb[30:40, 30:40] = rgb[30:40, left : left + 10] = 0
    classes = Classes.of({"background": [1], "nucleus": [2]}, "nucleus", [0])
    files = save(tmp_path / "a.png", rgb), save(tmp_path / "b.png", truth)
    case = OpenCase(Case("a", *files, "p"), classes, 1.0, "nuclei")
    prediction = predict_slide(Dark(), case.slide, Setup("nuclei", classes, "cpu"), 2048, case.annotation)
    counted = tally(case, prediction, {})
    assert counted.numerator / counted.denominator == pytest.approx(pq)


def test_borders_keep_touching_nuclei_apart_and_give_them_back():
    y, x = np.indices((40, 60))
    marks = np.select([np.hypot(x - 20, y - 20) < 11, np.hypot(x - 39, y - 20) < 11, x > 55], [9, 4, IGNORE]).astype(
        np.uint8
    )
    (labels,) = borders.with_borders(marks[None], 0.25)
    assert ndimage.label(labels == borders.INSIDE)[1] == 2 and (labels[:, 52:56] == borders.BACKGROUND).all()
    found = borders.nuclei_of((labels[..., None] == np.arange(3)).astype(np.float32), 0.25)
    assert len(found.scores) == 2 and np.mean(found.ids == np.select([marks == 9, marks == 4], [1, 2])) > 0.99


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ({"scores": np.ones(0)}, "whole numbers from 0 to 0"),
        ({"scores": np.array([7.0])}, "not logits"),
        ({"measurements": {"a": []}}, "unlike lengths"),
    ],
)
def test_wrong_nuclei_are_refused(tmp_path, spoil, message):
    method = Blob()
    method.predict = lambda block: dataclasses.replace(Nuclei(np.ones(block.rgb.shape[:2], int), np.ones(1)), **spoil)
    with pytest.raises(UserError, match=message):
        predict_slide(method, slide_of(tmp_path, tissue(64)), SETUP, 2048)


def test_without_labels_blob_writes_detections_that_score_on_a_board_of_their_own(tmp_path):
    options = {"patients": 3, "size_px": 256, "task": "nuclei"}
    (case,) = Phantom(**options).load().of("test")
    assert call("predict", "blob", case.image, "--mpp", 0.5, "--out", tmp_path / "found") == 0
    features, (row,) = (
        json.loads(next(tmp_path.glob("found/*.geojson")).read_text())["features"],
        table_of(tmp_path / "found/summary.csv"),
    )
    assert int(row["nuclei"]) == len(features) == pytest.approx(len(np.unique(load(case.annotation))), rel=0.3)
    first = features[0]["properties"]
    assert (first["objectType"], first["classification"]["name"]) == ("detection", "nucleus")
    assert {"probability", "area_um2", "blobness_max"} <= first["measurements"].keys()
    assert np.sum(tifffile.imread(next(tmp_path.glob("found/*.tif"))) == 2) * 0.25 / 1e6 == pytest.approx(
        float(row["nucleus_mm2"]), abs=1e-6
    )

    data = [f"dataset.{key}={value}" for key, value in options.items()]
    methods = "method=predictions,constant", f"methods.predictions.root={tmp_path / 'found'}"
    assert "nucleus PQ" in histobench("run", "-m", *data, *methods, f"out={tmp_path}").stdout
    found, floor = board_of(tmp_path)
    assert (
        found["score"] == found["pq"]
        and 0.4 < float(found["pq"]) < float(found["detection_f1"])
        and float(found["aji"]) > 0.4
    )
    assert float(floor["score"]) == 0 < float(floor["dice_nucleus"])
    assert "does not serve" in histobench("run", *data, "method=tile_cnn", f"out={tmp_path}").stderr
