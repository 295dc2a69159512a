import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from histobench.api import IGNORE, Box, Classes, Size, UserError, open_annotation
from histobench.labels import codes_in, masks
from histobench.slides import Header
from scenes import CLASSES, save

CODES = np.array([[0, 1], [2, 1]], np.uint8)
LABELS = [[IGNORE, 0], [1, 0]]


def labels_of(path, classes=CLASSES, size=(2, 2)):
    return open_annotation(path, Header(Size(*size), 1), classes).read(Box(0, 0, *size), Size(*size)).tolist()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_grey_mask_gives_its_codes(tmp_path, mode):
    Image.fromarray(CODES).convert(mode).save(tmp_path / "mask.png")
    assert labels_of(tmp_path / "mask.png") == LABELS


def test_a_palette_mask_gives_its_indices_unless_the_classes_are_colours(tmp_path):
    mask = Image.fromarray(CODES).convert("P")
    mask.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    mask.save(tmp_path / "mask.png")
    assert labels_of(tmp_path / "mask.png") == LABELS
    colours = Classes.of({"tumour": ["#FF0000"], "stroma": ["#00ff00"]}, "tumour", ["#000000"])
    assert labels_of(tmp_path / "mask.png", colours) == LABELS
    mask.convert("RGB").save(tmp_path / "mask.png")
    assert labels_of(tmp_path / "mask.png", colours) == LABELS


@pytest.mark.parametrize(("code", "dtype"), [(1, bool), (255, np.uint8), (700, np.uint16)])
def test_codes_are_exact_at_any_depth_and_none_is_ignored_unasked(tmp_path, code, dtype):
    path = save(tmp_path / "mask.png", (np.eye(2) * code).astype(dtype))
    assert labels_of(path, Classes.of({"a": [0], "b": [code]}, "b")) == [[1, 0], [0, 1]]


WRITERS = {
    "a.tif": tifffile.imwrite,
    "tiled.tif": lambda path, codes: tifffile.imwrite(path, codes, tile=(16, 16)),
    "a.npy": lambda path, codes: np.save(path, codes[..., None]),
    "a.mat": lambda path, codes: savemat(path, {"inst_map": codes, "inst_centroid": np.ones((3, 2))}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("code", "dtype"),
    [(2**24 + 1, "u4"), (-1, "i1"), (-7, "i4"), (2**60 + 1, "i8"), (2**63 + 1, "u8"), (2**24 + 1, "f8"), (3, "f4")],
)
def test_wide_signed_and_float_masks_give_their_exact_codes(tmp_path, monkeypatch, name, code, dtype):
    monkeypatch.setattr(masks, "WHOLE_PIXELS", 0)
    WRITERS[name](tmp_path / name, np.array([[0, code], [code - 1, code]], dtype))
    assert labels_of(tmp_path / name, Classes.of({"a": [code], "b": [code - 1]}, "a", [0])) == LABELS


@pytest.mark.parametrize(
    ("array", "message"),
    [(CODES / 3, "fractions"), (np.ones((2, 2, 2)), "shape"), (CODES.astype(object), "cannot be read")],
)
def test_scores_channels_and_pickles_are_no_masks(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=message):
        labels_of(tmp_path / "a.npy")


def test_a_channel_for_each_class_is_no_mask(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.eye(2, dtype="f4")[CODES % 2], photometric="minisblack", planarconfig="contig"
    )
    with pytest.raises(UserError, match="2 channels"):
        labels_of(tmp_path / "a.tif")


def test_a_large_colour_mask_reads_as_a_grey_one(tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "WHOLE_PIXELS", 0)
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, 0, 0], [255, 0, 0], [255, 9, 0]], "u1")[CODES], tile=(16, 16))
    assert labels_of(tmp_path / "a.tif", Classes.of({"a": ["#ff0000"], "b": ["#ff0900"]}, "a", ["#000000"])) == LABELS
    assert codes_in(tmp_path / "a.tif", Header(Size(2, 2), 1)) == {"#000000": 1, "#ff0000": 2, "#ff0900": 1}


def test_unknown_codes_are_listed_with_their_counts(tmp_path):
    with pytest.raises(UserError, match=r"mask\.png .* 9 \(2 px\), 7 \(1 px\)"):
        labels_of(save(tmp_path / "mask.png", np.array([[9, 9], [7, 1]], np.uint8)))


def test_a_jpeg_mask_is_blamed_on_its_compression(tmp_path):
    path = save(tmp_path / "mask.jpg", np.eye(16, dtype=np.uint8) * 255)
    with pytest.raises(UserError, match="lossy compression"):
        labels_of(path, Classes.of({"a": [0], "b": [255]}, "b"), (16, 16))


def test_a_scaled_mask_is_placed_by_its_scale(tmp_path):
    assert labels_of(save(tmp_path / "mask.png", CODES), size=(4, 4)) == np.kron(LABELS, np.ones((2, 2))).tolist()


@pytest.mark.parametrize("slide_size", [(60, 100), (100, 59), (101, 61), (200, 150)])
def test_a_mask_of_another_shape_is_refused(tmp_path, slide_size):
    with pytest.raises(UserError, match="100 × 60 px"):
        labels_of(save(tmp_path / "mask.png", np.ones((60, 100), np.uint8)), size=slide_size)


def test_outside_the_slide_is_ignored(tmp_path):
    annotation = open_annotation(save(tmp_path / "mask.png", CODES), Header(Size(2, 2), 1), CLASSES)
    assert annotation.read(Box(1, 1, 2, 2)).tolist() == [[0, IGNORE], [IGNORE, IGNORE]]


def test_a_code_belongs_to_one_class():
    with pytest.raises(UserError, match="code 1 is under both 'a' and 'ignore'"):
        Classes.of({"a": [1]}, "a", ["1"])


@pytest.mark.parametrize("grid", [(100, 70), (33, 23), (250, 175)])
def test_a_large_tiled_mask_reads_as_a_whole_one(tmp_path, monkeypatch, grid):
    codes, header = np.random.default_rng(0).integers(0, 3, (70, 100), np.uint8), Header(Size(100, 70), 1)
    tifffile.imwrite(tmp_path / "mask.tif", codes, tile=(32, 32), compression="zlib")
    monkeypatch.setattr(masks, "WHOLE_PIXELS", 100)
    tiled, plain = (
        open_annotation(path, header, CLASSES) for path in (tmp_path / "mask.tif", save(tmp_path / "mask.png", codes))
    )
    assert isinstance(tiled, masks.TiledMask)
    assert np.array_equal(*(each.read(Box(-3, 5, *grid), Size(*grid)) for each in (tiled, plain)))


@pytest.mark.parametrize(("code", "dtype"), [(1, bool), (255, np.uint8)])
def test_a_tiff_that_shows_0_as_white_gives_what_it_holds(tmp_path, code, dtype):
    tifffile.imwrite(tmp_path / "mask.tif", (np.eye(2) * code).astype(dtype), photometric="miniswhite")
    assert labels_of(tmp_path / "mask.tif", Classes.of({"a": [0], "b": [code]}, "b")) == [[1, 0], [0, 1]]


def test_a_16_bit_mask_of_three_equal_channels_keeps_its_codes(tmp_path):
    cv2.imwrite(tmp_path / "mask.png", np.dstack([np.array([[0, 1], [300, 1]], np.uint16)] * 3))
    assert labels_of(tmp_path / "mask.png", Classes.of({"a": [1], "b": [300]}, "a", [0])) == LABELS


def test_a_jpeg_whose_invented_values_are_classes_and_a_stack_of_pages_are_refused(tmp_path):
    path = save(tmp_path / "mask.jpg", np.uint8(20) + np.tri(16, dtype=np.uint8) * 9)
    with pytest.raises(UserError, match="lossy compression"):
        labels_of(path, Classes.of({"a": range(25), "b": range(25, 50)}, "b"), (16, 16))
    with pytest.raises(UserError, match="several pages"):
        labels_of(save(tmp_path / "mask.tif", CODES, save_all=True, append_images=[Image.fromarray(CODES)]))


@pytest.mark.parametrize("shrink", [1, 2])
def test_a_mask_of_the_scanned_area_is_placed_there(tmp_path, shrink):
    header = Header(Size(400, 600), 1, origin=(100, 200), scanned_size=Size(120, 80))
    codes = np.random.default_rng(0).integers(1, 3, (80 // shrink, 120 // shrink), np.uint8)
    expected = np.full((600 // shrink, 400 // shrink), IGNORE)
    expected[200 // shrink : 280 // shrink, 100 // shrink : 220 // shrink] = codes - 1
    found = open_annotation(save(tmp_path / "a.png", codes), header, CLASSES)
    assert np.array_equal(found.read(Box(0, 0, *found.size)), expected)


def test_a_small_mask_that_fits_the_slide_and_its_scanned_area_is_refused(tmp_path):
    header = Header(Size(400, 600), 1, origin=(100, 200), scanned_size=Size(200, 300))
    with pytest.raises(UserError, match="could show the whole slide, or its scanned area"):
        open_annotation(save(tmp_path / "a.png", np.ones((150, 100), np.uint8)), header, CLASSES)
