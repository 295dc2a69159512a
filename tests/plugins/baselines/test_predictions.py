"""Another tool's output. A right prediction is never ranked at 0."""

import re
import shlex
import shutil

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from histobench.api import OpenCase, Partners, Setup, UserError, read_folder
from histobench.inference.stream import predict_slide
from histobench.scoring import counting
from histobench_plugins.baselines.predictions import Predictions
from scenes import board_of, call, edit, feature, load, records_of, run_on, save, square, write_dataset, write_json

CELLS = [square(x, y, 6) for x in range(4, 60, 12) for y in range(4, 44, 12)]
NUMBERED = np.zeros((48, 64), np.uint16)
for number, ((x, y), *_) in enumerate(CELLS, 1):
    NUMBERED[y : y + 6, x : x + 6] = number
NUCLEI = "task: nuclei\ntarget: nucleus\nclasses: {background: [0], nucleus: [%s]}\n"
TUMOUR = [[0, 0], [10, 0], [10, 48], [0, 48]]


@pytest.fixture
def only_test(tmp_path):
    (tmp_path / "theirs").mkdir()
    return write_dataset(tmp_path / "data", ["test"])


def score_of(data, **options):
    cohort, method = read_folder(data), Predictions(data.parent / "theirs", **options)
    setup, case = Setup(cohort.task, cohort.classes, "cpu"), OpenCase(cohort.cases[0], cohort.classes, 1, cohort.task)
    method.start(setup)
    method.load(data, setup)
    tally = counting.tally(case, predict_slide(method, case.slide, setup, 2048, case.annotation), {})
    method.review(tally.confusion)
    return tally.numerator / tally.denominator


@pytest.mark.parametrize(
    "objects",
    [
        [feature("Tumour", TUMOUR, objectType="tile"), feature(None, square(0, 0, 48))],
        [feature("Tumour", TUMOUR, objectType="detection"), feature("Region*", square(0, 0, 48))],
        [feature("Tumour", TUMOUR), feature("Positive", square(30, 9, 4), objectType="cell")],
        [feature(None, TUMOUR, type="tumour")],
        [feature(None, TUMOUR, label=1.0)],
    ],
)
def test_tiles_detections_and_classes_under_other_keys_are_read(only_test, tmp_path, objects):
    write_json(tmp_path / "theirs/0.geojson", objects)
    assert score_of(only_test) == 1


def test_outlines_without_a_class_need_to_be_named(only_test, tmp_path):
    write_json(tmp_path / "theirs/0.geojson", [feature(None, TUMOUR)])
    with pytest.raises(UserError, match=re.escape("method.classes={tumour:[unclassified]}")):
        score_of(only_test)
    assert score_of(only_test, classes={"tumour": ["unclassified"]}) == 1
    assert score_of(only_test, ignore=("unclassified",)) == 0


@pytest.mark.parametrize(
    "name", ["0_pred.png", "0_seg.tif", "0_cp_masks.png", "0/0_seg.png", "pred_0.png", "0.png.tif", "0/mask.png"]
)
def test_a_prediction_is_found_as_tools_name_it(only_test, tmp_path, name):
    (tmp_path / "theirs" / name).parent.mkdir(exist_ok=True)
    save(tmp_path / "theirs" / name, load(only_test / "masks/0.png"))
    save(tmp_path / "theirs/10.png", np.zeros((48, 64), np.uint8))
    np.save(tmp_path / "theirs/0_seg.npy", {"a pickle": 1})
    assert score_of(only_test) == 1


def test_two_predictions_for_an_image_and_a_padded_one_are_refused_and_a_smaller_one_is_scaled(only_test, tmp_path):
    truth = load(only_test / "masks/0.png")
    save(tmp_path / "theirs/0_pred.png", truth[::2, ::2])
    assert score_of(only_test) == 1
    save(tmp_path / "theirs/0_pred.png", np.pad(truth, [(0, 24), (0, 32)]))
    with pytest.raises(UserError, match=r"96 × 72 px.*padded"):
        score_of(only_test)
    save(tmp_path / "theirs/0.png", truth)
    with pytest.raises(UserError, match="both predictions"):
        score_of(only_test)


@pytest.mark.parametrize("codes", [[1, 0, 1], [0, 2, 1], [0, 255, 0]], ids=["from 0", "swapped", "255"])
def test_codes_that_fit_otherwise_stop_the_run_with_keys_that_settle_it(only_test, tmp_path, codes):
    save(tmp_path / "theirs/0.png", np.array(codes, np.uint8)[load(only_test / "masks/0.png")])
    keys = "method=predictions", "method.root=theirs"
    *as_read, fitting = re.findall(
        r"'method\.classes=\S+'", run_on(only_test, *keys, succeeds=False).stderr.split("Its log")[0]
    )
    for typed, score in [(fitting, "1.000"), *((each, "0.000") for each in as_read[:1])]:
        assert f"test {score}" in run_on(only_test, *keys, *shlex.split(typed)).stderr


def test_numbers_for_classes_in_polygons_may_count_from_0_too(only_test, tmp_path):
    objects = [feature(None, TUMOUR, label=0), feature(None, [[10, 0], [64, 0], [64, 48], [10, 48]], label=1)]
    write_json(tmp_path / "theirs/0.geojson", objects)
    with pytest.raises(UserError, match=re.escape("{tumour:[0],stroma:[1]}")):
        score_of(only_test)


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["images/0_cp_masks.png", "labels/0.png"], 2),
        (["gt/0.png", "pred/0_seg.png"], 1),
        (["0_gt.png", "1_pred.png"], 0),
        (["0.geojson", "0.mask.tif", "0.heatmap.png", ".slides/0.json"], 1),
        (["0.geojson", "0-0123abcd.geojson", ".slides/0.json"], 2),
    ],
)
def test_neither_the_truth_nor_another_models_maps_pass_for_the_prediction(tmp_path, names, found):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    files = Partners(tmp_path).of(tmp_path / "images/0.png")
    assert len(files) == found and tmp_path / "gt/0.png" not in files


def test_a_poor_prediction_is_scored_and_not_refused(only_test, tmp_path):
    noise = np.random.default_rng(0).integers(0, 3, (48, 64), np.uint8)
    for codes in noise, 0 * noise, 0 * noise + 2:
        save(tmp_path / "theirs/0.png", codes)
        assert score_of(only_test) < 0.3


WAYS = {
    "0.png": lambda path: save(path, (NUMBERED > 0).astype(np.uint8) * 255),
    "0_mask.png": lambda path: save(path, NUMBERED > 0),
    "0_pred.png": lambda path: save(path, (NUMBERED % 3 + 1).astype(np.uint8) * (NUMBERED > 0)),
    "0.tif": lambda path: tifffile.imwrite(path, NUMBERED.astype(np.int64) << 40),
    "0.npy": lambda path: np.save(path, NUMBERED.astype(np.float32)),
    "0.mat": lambda path: savemat(path, {"inst_map": NUMBERED, "inst_type": np.ones((20, 1))}),
    "0.json": lambda path: write_json(path, [feature("nucleus", *([each] for each in CELLS), kind="MultiPolygon")]),
    "0.geojson": lambda path: write_json(path, [feature(None, each) for each in CELLS]),
}


@pytest.mark.parametrize("name", WAYS)
@pytest.mark.parametrize("code", ["instances", "255"])
def test_nuclei_score_1_in_every_form_against_either_kind_of_truth(only_test, tmp_path, name, code):
    (only_test / "dataset.yaml").write_text(NUCLEI % code + "ignore: [255]" * (code == "instances"))
    save(only_test / "masks/0.png", NUMBERED if code == "instances" else (NUMBERED > 0).astype(np.uint8) * 255)
    WAYS[name](tmp_path / "theirs" / name)
    assert score_of(only_test) == 1


def test_a_map_of_scores_is_no_mask_of_nuclei(only_test, tmp_path):
    (only_test / "dataset.yaml").write_text(NUCLEI % "instances")
    shutil.copy(only_test / "images/0.png", tmp_path / "theirs")
    with pytest.raises(UserError, match="scores or a photograph"):
        score_of(only_test)


def test_whatever_needs_no_training_runs_on_test_cases_alone(only_test, tmp_path, capsys):
    assert call("check", "dataset=folder", f"dataset.root={only_test}", f"out={tmp_path}") == 0
    assert "from_run" in run_on(only_test, "method=blob", succeeds=False).stderr
    (only_test / "dataset.yaml").write_text(NUCLEI % "instances")
    save(only_test / "masks/0.png", NUMBERED)
    run_on(only_test, "-m", "method=constant,blob,predictions", "methods.predictions.root=data/masks")
    rows = board_of(tmp_path / "runs")
    assert [row["rank"] != "" for row in rows] == [True] * 3 and (rows[0]["method"], float(rows[0]["score"])) == (
        "predictions",
        1,
    )


def test_a_run_prints_and_records_how_its_files_were_read(data, tmp_path):
    save(data / "masks/0.png", load(data / "masks/0.png")[::2, ::2])
    write_json(data / "3.json", [feature("tumour", TUMOUR), feature("stroma", square(30, 0, 9)), feature(None, TUMOUR)])
    edit(data / "manifest.csv", "masks/3.png", "3.json")
    save(shutil.copytree(data / "masks", tmp_path / "theirs") / "4.png", load(data / "masks/4.png")[::2, ::2])
    said = run_on(data, "method=predictions", "method.root=theirs").stderr
    assert all(
        each in said for each in ("images/0.png: Its mask is placed", "unclassified: 1", "note: 4.png: It is placed")
    )
    (record,) = records_of(tmp_path / "runs")
    noted = [case.name for case in record.model.train + record.evaluations[-1].cases if case.notes]
    assert noted == ["images/0.png", "images/3.png"] and len(record.evaluations[-1].notes) == 1


@pytest.mark.parametrize("name", ["tnbc", "monuseg"])
def test_real_nuclei_score_1_against_themselves(shared, tmp_path, name):
    run_on(shared / name, "method=predictions", f"method.root={shared / name}", f"out={tmp_path}")
    assert float(board_of(tmp_path)[0]["score"]) == 1


def test_of_a_tools_several_channels_one_is_chosen(only_test, tmp_path):
    codes = load(only_test / "masks/0.png")
    tifffile.imwrite(tmp_path / "theirs/0_instanseg_prediction.tiff", np.stack([codes * 0 + 1, codes]))
    with pytest.raises(UserError, match=r"method\.channel=0"):
        score_of(only_test)
    assert score_of(only_test, channel=0) < 0.3 and score_of(only_test, channel=1) == 1
