"""Whole slides with sparse annotations: trained on, scored and predicted."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from histobench.api import IGNORE, Box, Geometry, Method, OpenCase, Size, Slide, open_annotation, read_folder
from histobench.cohort import Partners
from histobench.inference.stream import predict_slide, stream
from histobench.labels import Piece, Prediction
from histobench.labels.writers import files as writing
from histobench.labels.writers import outlines, regions
from histobench.slides import Header
from scenes import (
    CLASSES,
    DESCRIPTION,
    SETUP,
    call,
    command,
    counts_of,
    edit,
    environment,
    feature,
    histobench,
    records_of,
    run_on,
    save,
    square,
    table_of,
    wait_for,
    whole,
    write_json,
    write_pyramid,
)

SIZE = Size(1500, 700)


def write_slides(root):
    """Tumour is dark, on the left; right of 900 px is glass. Two squares are annotated, as polygons and masks."""
    root.mkdir()
    rows = ["image,annotation,patient,split"]
    for index, split in enumerate(["train", "val", "test"]):
        rgb = np.full((SIZE.height, SIZE.width, 3), 243, np.uint8)
        noise = np.kron(np.random.default_rng(index).normal(0, 30, (70, 90)), np.ones((10, 10)))[..., None]
        rgb[:, :900] = (np.where(np.arange(900)[:, None] < 400, 110, 170) + noise + [15, -15, 15]).clip(0, 255)
        write_pyramid(root / f"{index}.tif", rgb, compression="zlib")
        squares = {"Tumour": (200 + index, 100, 150), "Stroma": (850, 400, 120)}
        write_json(root / f"{index}.geojson", [feature(name, square(*each)) for name, each in squares.items()])
        codes = np.zeros(SIZE[::-1], np.uint8)
        for code, (x, y, side) in enumerate(squares.values(), 1):
            codes[y : y + side, x : x + side] = code
        save(root / f"{index}.png", codes)
        rows.append(f"{index}.tif,{index}.geojson,p{index},{split}")
    (root / "manifest.csv").write_text("\n".join(rows))
    (root / "dataset.yaml").write_text(DESCRIPTION)
    return root


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = write_slides(tmp_path_factory.mktemp("slides") / "data")
    run_on(data, "method=darkness", "augment=flips", "budget=smoke")
    return data, next(data.parent.glob("runs/darkness*"))


def test_polygons_give_the_counts_of_the_same_labels_as_masks(trained, tmp_path):
    data = shutil.copytree(trained[0], tmp_path / "data")
    edit(data / "manifest.csv", ".geojson", ".png")
    run_on(data, "method=darkness", "augment=flips", "budget=smoke", "block_px=100")
    (from_masks,), (from_polygons,) = records_of(tmp_path / "runs"), records_of(trained[1].parent)
    assert counts_of(from_masks) == counts_of(from_polygons)
    assert np.sum(counts_of(from_masks)["2.tif"], axis=1).tolist() == [150**2, 120**2]


class Everything(Method):
    target_only, geometry = True, Geometry()

    def predict(self, block):
        self.seen.append(block.box)
        return np.ones(block.rgb.shape[:2])


def test_scoring_reads_only_what_is_annotated_and_predicts_glass_too(trained):
    case, method = OpenCase(read_folder(trained[0]).cases[0], CLASSES, 1.0), Everything()
    method.seen = []
    prediction = predict_slide(method, case.slide, SETUP, 128, case.annotation)
    assert sum(box.area for box in method.seen) < 800 * 430
    assert (whole(prediction.labels, prediction)[400:520, 850:970] == 0).all()


def test_for_files_glass_is_not_read_and_has_no_class(trained):
    slide, method, prediction = Slide(trained[0] / "0.tif", 1), Everything(), Prediction(SIZE)
    method.seen = []
    stream(method, slide, SETUP, 128, prediction.add, for_files=True)
    labels = whole(prediction.labels, prediction)
    assert (
        max(box.x for box in method.seen) < 1000 and (labels[:, :890] == 0).all() and (labels[:, 910:] == IGNORE).all()
    )


def test_predict_writes_files_that_viewers_open_and_that_read_back_alike(trained, tmp_path):
    data, run = trained
    assert histobench("predict", run, data / "2.tif", "--out", tmp_path, "--colours", "jet").returncode == 0
    mask, (row,) = tifffile.imread(tmp_path / "2.mask.tif"), table_of(tmp_path / "summary.csv")
    viewer = openslide.OpenSlide(tmp_path / "2.mask.tif")
    assert viewer.dimensions == SIZE and viewer.level_count > 1 and Slide(tmp_path / "2.mask.tif", 1).header.mpp == 1
    assert (row["status"], float(row["tumour_mm2"])) == ("done", pytest.approx(np.sum(mask == 1) / 1e6, abs=1e-6))
    assert (
        float(row["tissue_mm2"]) == pytest.approx(0.63, rel=0.05) and mask[:, :400].mean() > 0.6 > mask[:, 400:].mean()
    )
    for name in "2.geojson", "2.mask.tif":
        labels = open_annotation(tmp_path / name, Header(SIZE, 1), CLASSES).read(Box(0, 0, *SIZE))
        assert np.array_equal(labels + np.uint8(1), mask)
    for each in json.loads((tmp_path / "2.geojson").read_text())["features"]:
        assert each["properties"] == {
            "objectType": "annotation",
            "classification": {"name": "tumour", "color": [213, 94, 0]},
        }
        assert each["geometry"]["type"] == "Polygon" and shapely.geometry.shape(each["geometry"]).is_valid
    assert Image.open(tmp_path / "2.heatmap.png").width > 1000

    run_on(data, "method=predictions", f"method.root={tmp_path}", f"out={tmp_path / 'again'}")
    assert counts_of(records_of(tmp_path / "again")[0]) == counts_of(records_of(run.parent)[0])


def test_predict_goes_on_past_trouble_skips_what_is_done_and_overwrites_nothing(trained, tmp_path):
    data, run = trained
    for folder in "a", "b", "out":
        (tmp_path / folder).mkdir()
    twins = [shutil.copy(data / f"{index}.tif", tmp_path / folder / "same.tif") for index, folder in enumerate("ab")]
    (tmp_path / "broken.svs").write_bytes((data / "0.tif").read_bytes()[:300])
    blank = write_pyramid(tmp_path / "=blank.tif", np.full((300, 300, 3), 240, np.uint8))
    own = write_json(tmp_path / "out/=blank.geojson", "the user's own")
    sizeless = save(tmp_path / "sizeless.png", np.zeros((9, 9, 3), np.uint8))
    arguments = "predict", run, tmp_path / "broken.svs", blank, sizeless, *twins, "--out", tmp_path / "out"
    first, again = histobench(*arguments), histobench(*arguments)
    assert (first.returncode, again.returncode, again.stderr.count("already done")) == (1, 1, 3)
    assert "Traceback" not in first.stderr and "--mpp" in first.stderr and "the user's own" in own.read_text()
    rows = table_of(tmp_path / "out/summary.csv")
    assert sorted(row["status"] for row in rows) == ["blank", "done", "done", "failed", "failed"]
    assert len(list(tmp_path.glob("out/same*.mask.tif"))) == 2 and rows[0]["name"].startswith("'=blank-")
    assert (
        "already done" not in histobench("predict", run, twins[0], "method.shift=9", "--out", tmp_path / "out").stderr
    )


@given(
    arrays(np.uint8, (7, 9), elements=st.sampled_from([0, 0, 1, IGNORE]), fill=st.nothing()),
    st.sampled_from([(9, 7), (40, 31), (6, 5)]),
    st.sampled_from([1, 2, 3, 4, 100]),
)
def test_outlines_are_valid_whole_across_blocks_and_read_back_as_the_mask(tmp_path_factory, labels, size, block_cells):
    from skimage.measure import label

    prediction, size, path = Prediction(Size(9, 7)), Size(*size), tmp_path_factory.getbasetemp() / "own.geojson"
    prediction.add(Piece(Box(0, 0, 9, 7), 1, labels, None))
    properties = [writing.properties_of("annotation", name, (0, 0, 0)) for name in CLASSES.names]
    with pytest.MonkeyPatch.context() as patch, writing.geojson(path, (30, 20)) as features:
        patch.setattr(regions, "BLOCK_CELLS", block_cells)
        areas = outlines.write_prediction(features, prediction, size, properties)
    found = [shapely.geometry.shape(each["geometry"]) for each in json.loads(path.read_text())["features"]]
    expected = prediction.labels(Box(0, 0, *size), size)
    assert all(area.is_valid for area in found) and len(found) == label(expected, IGNORE, connectivity=1).max()
    assert areas.tolist() == [np.sum(expected == index) for index in (0, 1)]
    assert all(len(area.simplify(0).wkb) >= len(area.wkb) - 16 * (1 + len(area.interiors)) for area in found)
    assert np.array_equal(
        open_annotation(path, Header(size, 1, origin=(30, 20)), CLASSES).read(Box(0, 0, *size)), expected
    )


def test_a_method_that_must_be_trained_is_no_run(tmp_path, capsys):
    assert call("predict", "tile_cnn", "a.svs", "--out", tmp_path) == 1 and "trained first" in capsys.readouterr().err


def test_a_failure_or_a_new_prediction_loses_no_earlier_result_or_edit(trained, tmp_path):
    image = save(tmp_path / "a.png", tifffile.imread(trained[0] / "2.tif"))
    arguments, outlines = ("predict", trained[1], image, "--out", tmp_path / "out"), tmp_path / "out/a.geojson"
    assert histobench(*arguments, "--mpp", 1).returncode == 0 and histobench(*arguments).returncode == 1
    outlines.write_text(edited := outlines.read_text() + " ")
    assert histobench(*arguments, "--mpp", 2).returncode == 0
    assert outlines.read_text() == edited and len(list(tmp_path.glob("out/a*.geojson"))) == 2


def test_two_jobs_write_the_same_files_as_one_and_finish_them_after_a_kill(trained, tmp_path):
    data, run = trained
    for number in range(8):  # each folder has a slide of each name
        (tmp_path / f"slides{number // 4}").mkdir(exist_ok=True)
        shutil.copy(data / f"{number % 3}.tif", tmp_path / f"slides{number // 4}/{number % 4}.tif")
    arguments = ["predict", run, *sorted(tmp_path.glob("slides*/*")), "--probabilities", "--out"]
    assert histobench(*arguments, tmp_path / "one").returncode == 0
    arguments += [tmp_path / "two", "--launcher", "joblib", "--jobs", 2]
    with subprocess.Popen(command(*arguments), env=environment(), process_group=0, stderr=subprocess.DEVNULL) as killed:
        wait_for(lambda: list(tmp_path.glob("two/[!.]*.mask.tif")) and list(tmp_path.glob("two/.draft-*")))
        os.killpg(killed.pid, signal.SIGKILL)
    assert len(list(tmp_path.glob("two/[!.]*.mask.tif"))) < 8
    assert histobench(*arguments).returncode == 0
    one, two = (
        {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.*") if path.suffix not in ("", ".csv")}
        for name in ("one", "two")
    )
    assert len(one) == 8 * 4 and one == two
    one, two = ([row | {"seconds": 0} for row in table_of(tmp_path / name / "summary.csv")] for name in ("one", "two"))
    assert len(one) == 8 and one == two


def test_probabilities_are_the_scores_and_never_outlive_their_prediction(trained, tmp_path):
    data, run = trained
    slide = shutil.copy(data / "2.tif", tmp_path)
    arguments, maps = ("predict", run, slide, "--out", tmp_path / "maps"), tmp_path / "maps"
    assert histobench(*arguments).returncode == 0 and histobench(*arguments, "--probabilities").returncode == 0
    level = json.loads((run / "model/level.json").read_text())
    expected = 255 / (1 + np.exp((tifffile.imread(slide).mean(axis=2) - level) / 20))
    assert np.abs(tifffile.imread(maps / "2.probabilities.tif") - expected)[50:-50, 50:850].max() <= 0.51
    assert [path.name for path in Partners(maps).of(data / "2.tif")] == ["2.geojson"]
    assert "already done" in histobench(*arguments).stderr
    shutil.copy(data / "1.tif", slide)
    assert histobench(*arguments).returncode == 0 and not (maps / "2.probabilities.tif").exists()
