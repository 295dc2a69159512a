import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from histobench.api import Box, Size, Slide, UserError
from histobench.slides import images, pixel_cache, read_header, read_mirrored, read_rgb
from scenes import save, slide_of
from slow_tile_cnn import tissue

RGB = np.random.default_rng(0).integers(0, 256, (9, 13, 3), np.uint8)


@given(st.integers(-40, 40), st.integers(-40, 40), st.integers(1, 50), st.integers(1, 50))
def test_reading_beyond_the_edges_mirrors_as_numpy_does(x, y, width, height):
    padded = np.pad(RGB, ((100, 100), (100, 100), (0, 0)), "symmetric")
    found = read_mirrored(lambda box: RGB[box.slices], Box(x, y, width, height), Size(13, 9))
    assert np.array_equal(found, padded[Box(x + 100, y + 100, width, height).slices])


def test_a_coarser_resolution_averages_pixels(tmp_path):
    slide = slide_of(tmp_path, RGB[:8, :12], mpp=0.5)
    assert slide.size_at(1.0) == (6, 4)
    means = RGB[:8, :12].reshape(4, 2, 6, 2, 3).mean(axis=(1, 3))
    assert np.abs(slide.read(Box(0, 0, 6, 4), 1.0) - means).max() <= 0.5


def test_changing_what_was_read_does_not_change_the_slide(tmp_path):
    slide = slide_of(tmp_path, RGB)
    slide.read(Box(0, 0, 13, 9), 1.0)[:] = 0
    assert np.array_equal(slide.read(Box(0, 0, 13, 9), 1.0), RGB)


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (np.array([[[10, 20, 30, 255], [10, 20, 30, 0]]], np.uint8), [[10, 20, 30], [255, 255, 255]]),
        (np.array([[7, 200]], np.uint8), [[7, 7, 7], [200, 200, 200]]),
        (np.array([[256, 65535]], np.uint16), [[1, 1, 1], [255, 255, 255]]),
    ],
    ids=["transparent", "grey", "16-bit"],
)
def test_images_become_8_bit_rgb(tmp_path, pixels, expected):
    assert read_rgb(save(tmp_path / "image.png", pixels)).tolist() == [expected]


def test_cmyk_becomes_rgb(tmp_path):
    Image.new("CMYK", (1, 1), (0, 255, 255, 0)).save(tmp_path / "image.tif")
    assert read_rgb(tmp_path / "image.tif").tolist() == [[[255, 0, 0]]]


def test_a_cut_off_image_is_named(tmp_path):
    path = save(tmp_path / "cut.png", RGB)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(UserError, match=r"cut\.png cannot be read"):
        read_rgb(path)


def test_an_image_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="over the limit"):
        read_rgb(save(tmp_path / "large.png", RGB))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation_is_reported_and_not_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    path = save(tmp_path / f"turned{suffix}", RGB, exif=exif)
    assert read_rgb(path).shape == RGB.shape and (read_header(path).size, read_header(path).orientation) == ((13, 9), 6)
    assert suffix == ".jpg" or np.array_equal(read_rgb(path), RGB)


@pytest.mark.filterwarnings("error")
def test_a_png_of_126_mpx_is_decoded_once_even_with_no_room_in_memory(tmp_path, monkeypatch):
    image = Image.new("1", (14_000, 9000))
    image.putpixel((13_999, 8999), 1)
    image.save(tmp_path / "large.png")
    monkeypatch.setattr(pixel_cache, "MEMORY_BYTES", 0)
    slide = Slide(tmp_path / "large.png", 0.25)
    assert not slide.read(Box(0, 0, 8, 8), 0.5).any()
    (tmp_path / "large.png").unlink()
    assert slide.read(Box(6998, 4499, 2, 1), 0.5)[0, :, 0].tolist() == [0, 64]


def test_arrays_beyond_the_memorys_share_come_back_from_disk(monkeypatch):
    monkeypatch.setattr(pixel_cache, "MEMORY_BYTES", 0)
    arrays = [RGB, RGB[::2].astype(np.float32), RGB.T]
    assert all(
        np.array_equal(each.view(), array)
        for each, array in zip(list(map(pixel_cache.PixelCache, arrays)), arrays, strict=True)
    )


def test_the_stains_density_does_not_depend_on_the_glass_around_the_tissue(tmp_path):
    rgb = tissue(300)
    on_glass = np.pad(rgb, [(900, 900), (900, 900), (0, 0)], constant_values=240)
    alone, placed = (Slide(save(tmp_path / f"{len(each)}.png", each), 2).density for each in (rgb, on_glass))
    assert placed == pytest.approx(alone, rel=0.1) and alone > 0.5
