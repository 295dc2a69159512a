"""Whole slides."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from histobench.api import Box, Slide, UserError
from histobench.slides import checked_mpp, read_header, scanners
from histobench.slides import slide as slides
from scenes import load, slide_of, write_pyramid
from slow_tile_cnn import tissue

RGB = tissue(384)[:301, :383]


@pytest.fixture(autouse=True)
def tile_by_tile(monkeypatch):
    monkeypatch.setattr(slides, "WHOLE_PIXELS", 0)


@pytest.mark.parametrize("mpp", [0.25, 0.5, 0.8, 2.0, 5.0])
def test_a_pyramid_reads_as_the_plain_image_does_in_any_box(tmp_path, mpp):
    slide, plain = Slide(write_pyramid(tmp_path / "slide.tif", RGB, 0.5), 0.5), slide_of(tmp_path, RGB, 0.5)
    box = Box(0, 0, *slide.size_at(mpp)).grown(9)
    whole = slide.read(box, mpp)
    assert np.abs(whole - plain.read(box, mpp).astype(int)).mean() < (1e-9 if mpp == 0.5 else 7)
    assert all(np.array_equal(slide.read(part, mpp), whole[part.within(box).slices]) for part in box.tiles(200))


def test_an_uneven_downsample_uses_its_level_and_keeps_the_far_corner_in_place(tmp_path, monkeypatch):
    rgb = np.full((1203, 2003, 3), 255, np.uint8)
    rgb[1160:1180, 1960:1980] = 0
    slide = Slide(write_pyramid(tmp_path / "slide.tif", rgb, 0.25), 0.25)
    pyramid, levels = scanners.open_pyramid(slide.path), set()
    monkeypatch.setattr(pyramid, "read", lambda level, box, read=pyramid.read: levels.add(level) or read(level, box))
    dark = np.argwhere(slide.read(Box(0, 0, *slide.size_at(1.0)), 1.0)[..., 0] < 128)
    assert levels == {1} and np.abs(dark.mean(axis=0) + 0.5 - [1170 / 4, 1970 / 4]).max() < 1


@pytest.mark.parametrize("layout", ["contig", "separate", "pages"])
def test_ome_tiff_gives_its_pixels_and_pixel_size(tmp_path, layout):
    planes = RGB if layout == "contig" else RGB.transpose(2, 0, 1)
    stated = {
        "PhysicalSizeX": 250,
        "PhysicalSizeXUnit": "nm",
        "axes": {"contig": "YXS", "separate": "SYX", "pages": "CYX"}[layout],
    }
    options = {"photometric": "minisblack"} if layout == "pages" else {"photometric": "rgb", "planarconfig": layout}
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, tile=(64, 64), metadata=stated, **options)
    assert read_header(tmp_path / "a.ome.tif").mpp == 0.25
    assert np.array_equal(Slide(tmp_path / "a.ome.tif", 0.25).read(Box(0, 0, 383, 301), 0.25), RGB)


@pytest.mark.parametrize(
    ("name", "mpp"), [("cmu-1-small-region.svs", 0.499), ("tcga-cr-7395-01a-01-ts1.svs", None), ("sm_image.dcm", 0.499)]
)
def test_real_slides_read_as_openslide_reads_them(shared, name, mpp):
    path = shared / "slides" / name
    header = read_header(path)
    box = Box(header.size.width // 3, header.size.height // 3, 600, 500).clipped(Box(0, 0, *header.size))
    expected = np.asarray(openslide.OpenSlide(path).read_region((box.x, box.y), 0, (box.width, box.height)))[..., :3]
    assert header.mpp == pytest.approx(mpp) and np.abs(Slide(path, 1).read(box, 1) - expected.astype(int)).mean() < 0.5


@pytest.mark.parametrize(("mpp", "message"), [(None, "no pixel size"), (25_400 / 72, "no scanner gives")])
def test_a_missing_or_absurd_pixel_size_is_refused(tmp_path, mpp, message):
    path = write_pyramid(tmp_path / "slide.tif", RGB, mpp)
    with pytest.raises(UserError, match=f"{message}.*--mpp"):
        checked_mpp(path, read_header(path).mpp, "with --mpp")


def test_a_cut_off_slide_is_named(tmp_path):
    path = write_pyramid(tmp_path / "cut.tif", RGB, shrinks=[1])
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(UserError, match=r"cut\.tif.*cut off"):
        read_header(path)


def test_other_processes_read_the_same_bytes(tmp_path):
    slide, boxes = Slide(write_pyramid(tmp_path / "slide.tif", RGB), 1), list(Box(0, 0, 383, 301).tiles(70))
    slide.read(boxes[0], 1)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as workers:
        found = list(workers.map(slide.read, boxes, [1] * len(boxes)))
    assert all(np.array_equal(each, RGB[box.slices]) for each, box in zip(found, boxes, strict=True))


@pytest.mark.parametrize("glass", [(244, 244, 244), (232, 226, 233)], ids=["grey", "tinted"])
def test_fat_is_tissue_and_glass_and_what_was_not_scanned_are_not(tmp_path, glass):
    rgba = np.full((1024, 4096, 4), (*glass, 255), np.uint8)
    rgba[..., :3] += np.random.default_rng(0).integers(0, 3, (1024, 4096, 3), np.uint8)
    y, x = np.indices((1024, 1024))
    rgba[:, :1024, :3][(y % 120 < 2) | (x % 120 < 2)] = 215, 170, 205
    rgba[:, 3072:] = 0
    tifffile.imwrite(tmp_path / "slide.tif", rgba, tile=(256, 256), extrasamples=["unassalpha"])
    slide = Slide(tmp_path / "slide.tif", 1.0)
    assert slide.tissue[:120, :120].all() and not slide.tissue[:, 132:].any()
    assert slide.read(Box(4000, 0, 9, 9), 1.0).min() == 255


def test_nearly_all_labelled_real_tissue_is_found(shared):
    found = []
    for path in sorted((shared / "tiger/images").iterdir())[::4]:
        found.append(Slide(path, 0.5).tissue.mean() / np.mean(load(shared / "tiger/masks" / f"{path.stem}.png") > 0))
    assert np.mean(np.minimum(found, 1)) > 0.98
    assert Slide(shared / "slides/sm_image.dcm", 0.499).tissue.any()
    assert 0.25 < Slide(shared / "slides/cmu-1-small-region.svs", 0.499).tissue.mean() < 0.7


def test_pale_tissue_on_pure_white_glass_is_tissue(tmp_path):
    rgb = np.full((512, 1536, 3), 255, np.uint8)
    rgb[:, :512] = 238, 227, 236
    assert slide_of(tmp_path, rgb).tissue.mean() == pytest.approx(1 / 3)


@pytest.mark.parametrize(("mode", "photometric"), [("CMYK", "separated"), ("YCbCr", "ycbcr")])
def test_tiles_in_other_colours_become_rgb(tmp_path, mode, photometric):
    tifffile.imwrite(
        tmp_path / "a.tif", np.asarray(Image.fromarray(RGB).convert(mode)), tile=(64, 64), photometric=photometric
    )
    assert np.abs(Slide(tmp_path / "a.tif", 1).read(Box(0, 0, 383, 301), 1) - RGB.astype(int)).max() <= 3
