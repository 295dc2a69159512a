"""`histobench.load`, the tables as DataFrames, and the names that stand for a model."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import histobench as python
from celled import write_cells
from discs import write_discs
from scenes import edit, histobench, load, run_on, save, write_dataset, write_pyramid

TOY = "method=darkness", "augment=none", "budget.steps=5"


def predicted_by_command(folder, entry, slide, *more):
    done = histobench("predict", entry, slide, "--out", "maps", "--probabilities", *more, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(("write", "method"), [(write_dataset, "shades"), (write_discs, "darkness")])
def test_an_array_and_a_path_get_the_labels_of_the_command(tmp_path, write, method):
    data = write(tmp_path / "data")
    run_on(data, *TOY[1:], f"method={method}", "method.shift=7", "name=mine")
    rgb = np.tile(load(next(data.glob("**/images/0.png"), data / "0.png")), (9, 7, 1))[:401, :333]
    rgb[:, 200:] = 250
    slide = write_pyramid(tmp_path / "slide.tif", rgb, mpp=0.7)
    predicted_by_command(tmp_path, "mine", slide)
    model = python.load("mine", out=tmp_path / "runs")
    for result in model.predict(rgb, mpp=0.7), model.predict(slide):
        assert np.array_equal(result.labels + np.uint8(1), tifffile.imread(tmp_path / "maps/slide.mask.tif"))
        assert np.array_equal(np.rint(255 * result.scores), tifffile.imread(tmp_path / "maps/slide.probabilities.tif"))
    assert result.classes == model.classes and len(np.unique(result.labels)) > 1
    assert result.labels_at(1.4).shape == (200, 166)
    if write is write_dataset:
        assert result.cells is None
    else:
        assert len(result.cells) == pd.read_csv(tmp_path / "maps/summary.csv").nuclei[0] == result.nuclei.max()
        assert result.nuclei[result.cells.y.astype(int), result.cells.x.astype(int)].all()
    usual = python.load(next(tmp_path.glob("runs/*-seed0-*"))).predict(rgb, mpp=0.7)
    assert np.array_equal(python.load("mine", tmp_path / "runs", shift=0).predict(slide).scores, usual.scores)
    assert not np.array_equal(usual.scores, result.scores)  # the entry has options of its own


def test_the_cells_are_those_of_the_commands_table(tmp_path):
    regions, cells = write_dataset(tmp_path / "regions"), write_cells(tmp_path / "data")
    run_on(regions, *TOY[1:], "method=shades")
    run_on(cells, "method=constant")
    run_on(cells, "method=cells_in_regions", "method.of=[shades,constant]")
    predicted_by_command(tmp_path, "cells_in_regions", cells / "images/c0.png", "--mpp", "0.8")
    result = python.load("cells_in_regions", tmp_path / "runs").predict(cells / "images/c0.png", mpp=0.8)
    table = pd.read_csv(tmp_path / "maps/c0.cells.csv")
    assert table.region.nunique() == 2 and set(np.unique(result.labels)) == {0, 255}
    pd.testing.assert_frame_equal(result.cells, table, atol=1e-3)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("named") / "data")
    edit(data / "dataset.yaml", "ignore", "biomarkers: {load: {share: [tumour]}}\nignore")
    run_on(data, "-m", *TOY, "seed=2,1")

    return data.parent / "runs"


def test_the_tables_come_as_their_files_have_them(runs):
    for read, name in (python.read_patients, "patients"), (python.read_biomarkers, "biomarkers"):
        table, saved = read(runs), pd.read_csv(runs / f"{name}.csv", dtype={"board": str}, keep_default_na=False)
        assert len(table) == 5
        pd.testing.assert_frame_equal(table, saved, atol=1e-6)
    assert not python.read_patients(runs, "load_error").score.equals(python.read_patients(runs).score)


def test_an_entry_stands_for_its_lowest_seed_wherever_its_folder_is(runs, tmp_path):
    slide = save(tmp_path / "a.png", load(runs.parent / "data/images/0.png"))
    for entry, *flags in ["darkness", "--runs", runs], [runs / "darkness"]:
        assert "This is that of seed 1" in predicted_by_command(tmp_path, entry, slide, "--mpp=1", *flags)
    assert "has no runs" in histobench("predict", "darkness", slide, "--out=maps", cwd=tmp_path).stderr
    assert "no entry 'dark'" in histobench("predict", "dark", slide, "--out=maps", cwd=runs.parent).stderr


@pytest.mark.parametrize("key", ["threads=1", "device=cpu", "+seed=3", "hydra/launcher=joblib"])
def test_a_key_is_never_taken_for_a_slide(runs, tmp_path, key):
    done = histobench("predict", runs / "darkness", runs.parent / "data/images/0.png", key, "--out=maps", cwd=tmp_path)
    assert f"{key} is neither a file nor a setting" in done.stderr and not (tmp_path / "maps").exists()


@pytest.mark.parametrize(
    ("image", "mpp", "message"),
    [
        (np.zeros((8, 8, 3), np.uint8), None, "no pixel size"),
        (np.zeros((8, 8, 3)), 1, "float64"),
        (np.zeros((3, 8, 8), np.uint8), 1, r"\(height, width, 3\)"),
        ("none.svs", 1, "no file"),
    ],
)
def test_what_is_no_image_is_refused(runs, image, mpp, message):
    with pytest.raises(python.UserError, match=message):
        python.load("darkness", runs).predict(image, mpp=mpp)
