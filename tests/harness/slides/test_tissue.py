"""Glass and ink, and that a file's format changes no number."""

import cv2
import numpy as np
import pytest

from histobench.api import IGNORE, Box, Case, Classes, OpenCase, Slide
from histobench.slides import Size
from histobench.slides.tissue import find_tissue
from scenes import (
    DESCRIPTION,
    call,
    counts_of,
    feature,
    records_of,
    run_on,
    save,
    slide_of,
    square,
    table_of,
    write_json,
    write_pyramid,
)
from slow_tile_cnn import tissue


def half_glass(side=512, seed=0):
    rgb = np.random.default_rng(seed).integers(242, 246, (side, 2 * side, 3), np.uint8)
    rgb[:, :side] = np.roll(tissue(side), 97 * seed, axis=(0, 1))
    return rgb


def both_formats(folder, name, rgb):
    return save(folder / f"{name}.png", rgb), write_pyramid(folder / f"{name}.tif", rgb, 0.5)


def test_labelled_glass_is_predicted_and_scored_alike_in_either_format(tmp_path):
    codes, counts = np.full((256, 512), 2, np.uint8), []
    codes[:100, :200] = codes[200:, 400:] = 1
    save(tmp_path / "mask.png", codes)
    for index in range(3):
        both_formats(tmp_path, index, half_glass(256, index))
    (tmp_path / "dataset.yaml").write_text(DESCRIPTION + "mpp: 0.5")
    for ending in "png", "tif":
        rows = [f"{index}.{ending},mask.png,p{index},{split}" for index, split in enumerate(["train", "val", "test"])]
        (tmp_path / "manifest.csv").write_text("\n".join(["image,annotation,patient,split", *rows]))
        run_on(tmp_path, "-m", "method=constant,darkness", "augment=none", "budget=smoke", f"out={tmp_path / ending}")
        counts.append([list(counts_of(record).values()) for record in records_of(tmp_path / ending)])
    assert counts[0] == counts[1] and counts[0][0] == [[[np.sum(codes == 1), 0, 0], [np.sum(codes == 2), 0, 0]]]


@pytest.mark.parametrize("task", ["regions", "nuclei"])
def test_on_regions_unlabelled_labels_the_tissue_and_leaves_the_glass(tmp_path, task):
    classes = Classes.of({"tumour": [], "stroma": []}, "tumour", unlabelled="stroma")
    drawn = write_json(tmp_path / "a.json", [feature("tumour", square(x, 0, 50)) for x in (0, 900)])
    png, tif = (
        OpenCase(Case("a", image, drawn, "p"), classes, 0.5, task).annotation.read(Box(0, 0, 1024, 512))
        for image in both_formats(tmp_path, "a", half_glass())
    )
    assert np.array_equal(png, tif) and np.sum(png == 0) == 2 * 50**2 and np.mean(png[50:, :500] == 1) > 0.9
    assert (png[50:, 540:] == (IGNORE if task == "regions" else 1)).all()


INKS = {
    "blue": (30, 50, 160),
    "navy": (25, 25, 110),
    "green": (40, 130, 90),
    "black": (30, 30, 35),
    "red": (205, 35, 45),
    "pale": (130, 190, 215),
}


def test_predict_finds_the_same_tissue_and_nuclei_in_either_format_and_under_any_pen(tmp_path):
    images = [*both_formats(tmp_path, "clean", half_glass())]
    for name, colour in INKS.items():
        inked = cv2.GaussianBlur(cv2.line(half_glass(), (700, 0), (900, 511), colour, 50), (0, 0), 1.5)
        inked = (inked + np.random.default_rng(0).normal(0, 3, inked.shape)).clip(0, 255).astype(np.uint8)
        inked[:, :600] = half_glass()[:, :600]
        images.append(save(tmp_path / f"{name}.png", inked))
    edged = half_glass()
    edged[:, 924:] = np.linspace(240, 20, 100)[:, None]
    assert (
        call("predict", "blob", *images, save(tmp_path / "edge.png", edged), "--mpp", 0.5, "--out", tmp_path / "maps")
        == 0
    )
    ((area, nuclei),) = {(row["tissue_mm2"], row["nuclei"]) for row in table_of(tmp_path / "maps/summary.csv")}
    assert float(area) == pytest.approx(0.256**2, rel=0.05) and int(nuclei) > 100


def test_a_grey_image_has_tissue_and_bare_glass_has_none(tmp_path):
    assert slide_of(tmp_path, half_glass()[..., 1].copy()).tissue.mean() == pytest.approx(0.5, abs=0.05)
    assert not slide_of(tmp_path, half_glass()[:20, -20:].copy()).tissue.any()


def test_the_aperio_samples_tissue_holds_little_glass_and_misses_no_stain(shared):
    slide = Slide(shared / "slides/cmu-1-small-region.svs", 0.499)
    darkest = slide.read(Box(0, 0, *slide.size), 0.499).min(axis=2)
    found = cv2.resize(slide.tissue.view(np.uint8), slide.size, interpolation=cv2.INTER_NEAREST) > 0
    assert np.mean(darkest[found] > 220) < 0.2 and np.mean(found[darkest < 200]) > 0.99


def test_tiles_find_the_tissue_that_the_whole_overview_shows(monkeypatch):
    rng = np.random.default_rng(0)
    colours = np.array([(240, 238, 242), (200, 120, 190), (20, 20, 20), (240, 238, 242)], np.uint8)
    coarse, fine = rng.integers(4, size=(15, 20)).repeat(40, 0).repeat(40, 1), rng.integers(4, size=(600, 800))
    rgb = colours[np.where(rng.random(fine.shape) < 0.02, fine, coarse)]
    whole = find_tissue(lambda box: rgb[box.slices], Size(800, 600), 8)
    monkeypatch.setattr("histobench.slides.tissue.TILE_PX", 130)
    assert np.array_equal(find_tissue(lambda box: rgb[box.slices], Size(800, 600), 8), whole)
    assert 0.2 < whole.mean() < 0.8
