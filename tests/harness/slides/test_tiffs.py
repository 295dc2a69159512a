"""Pixels and pixel sizes, as cameras, ImageJ and Bio-Formats save them."""

import imagecodecs
import numpy as np
import pytest
import tifffile

from histobench.api import Box, Slide, UserError, read_header
from histobench.slides import read_rgb, slide
from scenes import call, edit
from slow_tile_cnn import tissue

RGB = tissue(256)[:150, :200]
PLANES = RGB.transpose(2, 0, 1)


def written(path, pixels, **options):
    tifffile.imwrite(path, pixels, **options)
    return path


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("kind", ["png", "grey png", "strips", "tiles", "pages"])
def test_any_depth_in_16_bits_gives_the_8_bit_image(tmp_path, monkeypatch, bits, kind):
    monkeypatch.setattr(slide, "WHOLE_PIXELS", 0)
    expected = RGB.copy() if kind != "grey png" else RGB[..., :1].repeat(3, axis=2)
    expected[:64, :64] //= 8  # a dark tile has the depth of the others
    deep, path = expected.astype(np.uint16) << (bits - 8), tmp_path / ("a.png" if "png" in kind else "a.tif")
    deep[70, 70], expected[70, 70] = 65535, 255  # a stuck pixel
    if "png" in kind:
        path.write_bytes(imagecodecs.png_encode(deep[..., 0].copy() if "grey" in kind else deep))
    elif kind == "pages":
        written(path, deep.transpose(2, 0, 1), imagej=True)
    else:
        written(path, deep, tile=(64, 64) if kind == "tiles" else None)
    assert np.array_equal(Slide(path, 1).read(Box(0, 0, 200, 150), 1), expected)


def test_three_pages_are_red_green_and_blue_however_they_were_written(tmp_path):
    with tifffile.TiffWriter(tmp_path / "apart.tif") as tiff:
        for plane in PLANES:
            tiff.write(plane)
    written(tmp_path / "imagej.tif", PLANES, imagej=True, metadata={"axes": "CYX", "mode": "composite"})
    written(tmp_path / "bare.tif", PLANES, photometric="minisblack", metadata=None)
    named = {"axes": "CYX", "Channel": {"Name": ["Blue", "Green", "Red"]}}
    written(tmp_path / "named.ome.tif", PLANES[::-1], photometric="minisblack", metadata=named)
    assert [np.array_equal(read_rgb(path), RGB) for path in tmp_path.glob("*.tif")] == [True] * 4


@pytest.mark.parametrize(("stack", "axes"), [(PLANES, "ZYX"), (PLANES[:2], "CYX"), (np.stack([RGB] * 3), "TYXS")])
@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_any_other_stack_is_refused(tmp_path, stack, axes, kind):
    colours = {"photometric": "rgb" if "S" in axes else "minisblack", kind: True}
    with pytest.raises(UserError, match="several pages"):
        read_header(written(tmp_path / "a.tif", stack, metadata={"axes": axes}, **colours))


@pytest.mark.parametrize(("unit", "per_unit"), [("micron", 2), ("\\u00B5m", 2), ("um", 2), ("nm", 0.002), ("mm", 2000)])
@pytest.mark.parametrize("pixels", [RGB, PLANES], ids=["rgb", "pages"])
def test_imagejs_calibration_is_the_pixel_size(tmp_path, pixels, unit, per_unit):
    path = written(tmp_path / "a.tif", pixels, imagej=True, resolution=(per_unit,) * 2, metadata={"unit": unit})
    assert read_header(path).mpp == pytest.approx(0.5)


@pytest.mark.parametrize(("unit", "size"), [("µm", 0.5), ("nm", 500), ("mm", 5e-4), ("cm", 5e-5)])
def test_an_ome_tiff_gives_its_slide_and_not_its_label_in_any_unit(tmp_path, unit, size):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(np.zeros((300, 300, 3), np.uint8), metadata={"Name": "label"})
        tiff.write(RGB[::4, ::4], metadata={"PhysicalSizeX": 2})
        tiff.write(RGB, tile=(64, 64), metadata={"PhysicalSizeX": size, "PhysicalSizeXUnit": unit})
    assert read_header(tmp_path / "a.ome.tif").mpp == 0.5 and np.array_equal(read_rgb(tmp_path / "a.ome.tif"), RGB)


def test_several_scans_in_one_file_are_refused(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for scan in RGB[:100], RGB:
            tiff.write(scan, metadata={"PhysicalSizeX": 0.5})
    with pytest.raises(UserError, match="several scans"):
        read_header(tmp_path / "a.ome.tif")


def tiles(rgb, but):
    boxes = Box(0, 0, *rgb.shape[1::-1]).tiles(64)
    return (None if index == but else rgb[box.slices].copy() for index, box in enumerate(boxes))


def test_a_tile_that_was_never_written_is_glass(tmp_path):
    found = read_rgb(written(tmp_path / "a.tif", tiles(RGB, 1), shape=RGB.shape, dtype="u1", tile=(64, 64)))
    assert found[:64, 64:128].min() == 255 and np.array_equal(found[64:], RGB[64:])


def test_an_empty_tile_in_an_aperio_slides_coarse_level_is_filled_from_the_finer(tmp_path, monkeypatch):
    monkeypatch.setattr(slide, "WHOLE_PIXELS", 0)
    rgb, options = (
        np.full((512, 512, 3), (200, 100, 180), np.uint8),
        {"dtype": "u1", "tile": (64, 64), "metadata": None},
    )
    options |= {"compression": "jpeg", "description": "Aperio Image Library v12\n512x512 JPEG/RGB Q=90|MPP = 0.5"}
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        tiff.write(tiles(rgb, None), shape=rgb.shape, **options)
        tiff.write(rgb[:32, :32], metadata=None, description="Aperio Image Library v12")
        tiff.write(tiles(rgb[:128, :128], 1), shape=(128, 128, 3), **options)
    found = Slide(tmp_path / "a.svs", 0.5).read(Box(0, 0, 128, 128), 2)
    assert np.abs(found - np.array([200, 100, 180])).max() < 8


def test_dicom_without_its_image_type_is_refused_by_name(shared, tmp_path):
    content = (shared / "slides/sm_image.dcm").read_bytes()
    (tmp_path / "a.dcm").write_bytes(content.replace(b"\x08\x00\x08\x00CS", b"\x08\x00\x07\x00CS", 1))
    with pytest.raises(UserError, match=r"a\.dcm cannot be read"):
        read_header(tmp_path / "a.dcm")


def test_a_pixel_size_that_contradicts_the_header_is_told(data, tmp_path, capsys):
    path = written(
        data / "images/0.tif", read_rgb(data / "images/0.png"), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    edit(data / "manifest.csv", "images/0.png", "images/0.tif")
    assert call("check", "dataset=folder", f"dataset.root={data}", f"out={tmp_path}") == 0
    assert "states 0.5 µm/px, but the manifest's 1 is used" in capsys.readouterr().out
    assert call("predict", "blob", path, "--mpp", 1, "--out", tmp_path / "maps") == 0
    assert "states 0.5 µm/px, but --mpp 1.0 is used" in capsys.readouterr().err
