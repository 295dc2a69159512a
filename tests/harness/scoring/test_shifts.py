import re

import numpy as np
import pytest
from skimage import color

from histobench.slides import SHIFTS
from scenes import board_of, edit, histobench, load, records_of, run_on, save, write_dataset
from slow_tile_cnn import tissue

DARKNESS = "method=darkness", "augment=none", "budget=smoke"


@pytest.mark.parametrize("name", SHIFTS)
def test_a_shift_changes_tissue_visibly_and_keeps_it_recognisable(name):
    rgb = tissue(128)
    shifted = SHIFTS[name](rgb, 0.5)
    assert (shifted.shape, shifted.dtype) == (rgb.shape, np.uint8)
    assert 2 < np.abs(shifted - rgb.astype(int)).mean() < (70 if name.endswith(("dense", "pale")) else 35)


@pytest.mark.parametrize(("name", "factors"), [("haematoxylin_strong", [1.4, 1]), ("eosin_weak", [1, 0.7])])
def test_a_stain_shift_scales_that_stain_alone(name, factors):
    rgb = (255 * color.hed2rgb(np.array([[[0.05, 0.04, 0]]]))).round().astype(np.uint8)
    before, after = (color.rgb2hed(each)[0, 0, :2] for each in (rgb, SHIFTS[name](rgb, 0.5)))
    assert after / before == pytest.approx(factors, abs=0.03)


def test_hue_turns_the_way_that_its_name_says():
    purple = np.array([[[180, 100, 180]]], np.uint8)
    hues = [360 * color.rgb2hsv(SHIFTS[name](purple, 0.5))[0, 0, 0] for name in ("hue_bluer", "hue_redder")]
    assert hues == pytest.approx([285, 315], abs=2)


def test_robustness_trains_nothing_and_equals_a_run_on_shifted_files(data, tmp_path):
    run_on(data, *DARKNESS, "evaluate=val")
    (trained,) = records_of(tmp_path / "runs")
    run_on(data, *DARKNESS, "evaluate=val", "metrics=robustness")
    assert float((row := board_of(tmp_path / "runs")[0])["val_shift_worst"]) < float(row["val_shift_mean"])
    run_on(data, *DARKNESS, "metrics=robustness")
    run_on(data, *DARKNESS, "metrics=[iou]")
    (record,), (row,) = records_of(tmp_path / "runs"), board_of(tmp_path / "runs")
    shifts = {name: sum(each.numerator) / sum(each.denominator) for name, each in record.evaluations[2].shifts.items()}
    assert record.model.fit == trained.model.fit and list(shifts) == list(SHIFTS)
    expected = np.mean([*shifts.values()]), min(shifts.values())
    assert (float(row["shift_mean"]), float(row["shift_worst"])) == pytest.approx(expected, abs=1e-6)

    for index in range(3, 8):
        save(data / f"images/{index}.png", SHIFTS["darker"](load(data / f"images/{index}.png"), 1.0))
    run_on(data, *DARKNESS, "out=darker")
    assert float(board_of(tmp_path / "darker")[0]["score"]) == pytest.approx(shifts["darker"], abs=1e-6)


def test_predictions_from_files_are_not_called_robust(data, tmp_path):
    run_on(data, "method=predictions", f"method.root={data / 'masks'}", "metrics=robustness")
    (row,) = board_of(tmp_path / "runs")
    assert (row["score"], row["shift_worst"], row["auroc"]) == ("1.000000", "", "")


def test_check_sets_a_cohorts_stain_beside_that_which_the_models_were_trained_on(data, tmp_path):
    run_on(data, *DARKNESS)
    other = write_dataset(tmp_path / "other", ["test"] * 3)
    edit(other / "dataset.yaml", "toy", "pale")
    edit(other / "manifest.csv", "1.0", "1.1")
    for image in other.glob("images/*"):
        save(image, SHIFTS["stain_pale"](load(image), 1))
    said = histobench("check", "dataset=folder", f"dataset.root={other}", cwd=tmp_path).stdout
    assert re.search(r"toy, train +1\.\d\d .* 1 *\npale, test +0\.5\d .* 1\.1", said)
    assert re.search(
        r"pale, test is 0\.(3[5-9]|4[0-5]?) times as dense", (tmp_path / "runs/check/index.html").read_text()
    )
