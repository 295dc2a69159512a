"""One image under two patients."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from histobench.api import read_folder
from histobench.cohort import SPLITS, checks, copies, examine, with_splits
from histobench.slides import Slide
from scenes import edit, load, run_on, save, write_dataset, write_pyramid
from slow_tile_cnn import tissue

CHANGES = {
    "jpeg": lambda image: image,
    "half": lambda image: image.resize((128, 128), Image.BICUBIC),
    "paler": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    **{turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose},
}
TISSUE = tissue(1024)


def problems_with(data, *images):
    """The images take the place of the first cases', and are of as many patients."""
    for index, path in enumerate(images):
        edit(data / "manifest.csv", f"images/{index}.png", str(path))
        codes = np.ones(Slide(path, 1).size[::-1], np.uint8)
        codes[9:] = 2
        save(data / f"masks/{index}.png", codes)
    return examine(read_folder(data), SPLITS)[1]


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_refused_with_both_names(data, tmp_path, change):
    CHANGES[change](Image.fromarray(TISSUE[:256, :256])).save(tmp_path / "copy.jpg", quality=60)
    (problem,) = problems_with(data, write_pyramid(tmp_path / "first.tif", TISSUE[:256, :256]), tmp_path / "copy.jpg")
    assert "first.tif (patient 'p0')" in problem and "copy.jpg (patient 'p1')" in problem


def test_blank_images_and_neighbouring_tiles_are_no_copies(data, tmp_path):
    glass = np.random.default_rng(0).integers(240, 246, (256, 256, 3), np.uint8)
    pictures = (
        [np.full_like(glass, 255)] * 2 + [glass, glass[::-1]] + [TISSUE[:256, x : x + 256] for x in (0, 32, 128, 256)]
    )
    assert not problems_with(data, *(save(tmp_path / f"{index}.png", each) for index, each in enumerate(pictures)))


def test_images_that_look_alike_from_afar_are_told_apart_by_their_pixels(data, tmp_path):
    outline = np.asarray(Image.fromarray(TISSUE[:256:16, :256:16]).resize((512, 512), Image.BICUBIC))
    noises = np.random.default_rng(0).normal(0, 8, (2, 512, 512, 1))
    paths = [
        save(tmp_path / f"{index}.png", (outline + each).clip(0, 255).astype(np.uint8))
        for index, each in enumerate(noises)
    ]
    index = copies.HashIndex()
    index.add(copies.perceptual_hashes(Slide(paths[0], 1))[0], "first")
    assert index.near(copies.perceptual_hashes(Slide(paths[1], 1))) == ["first"] and not problems_with(data, *paths)


def test_one_patient_may_have_an_images_flips(data):
    save(data / "images/1.png", load(data / "images/0.png")[::-1])
    assert examine(read_folder(data), SPLITS)[1]
    edit(data / "manifest.csv", "p1", "P0")
    assert not examine(read_folder(data), SPLITS)[1]


def test_the_index_finds_what_comparing_all_pairs_finds():
    rng = np.random.default_rng(0)
    bits = rng.random((200, 256)) < 0.5
    bits = np.concatenate([bits, bits ^ (rng.permuted(np.tile(np.arange(256), (200, 1)), axis=1) < 15)])
    hashes, index = [row.tobytes().hex() for row in np.packbits(bits, axis=1)], copies.HashIndex()
    for number, each in enumerate(hashes):
        near = np.flatnonzero((bits[:number] != bits[number]).sum(axis=1) <= copies.MAX_DISTANCE)
        assert index.near([each]) == near.tolist()
        index.add(each, number)


def test_look_alikes_cost_a_few_comparisons_each(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr("histobench.cohort.facts.perceptual_hashes", lambda slide: ["f" * 64])
    monkeypatch.setattr(checks, "is_copy", lambda *pair: compared.append(pair))
    examine(read_folder(write_dataset(tmp_path / "data", ["train"] * 60)), ["train"])
    assert 60 < len(compared) <= 60 * copies.MAX_CANDIDATES


def test_a_flipped_copy_of_what_a_model_was_trained_on_is_refused_elsewhere(data, tmp_path):
    run_on(data, "method=darkness", "augment=none", "budget=smoke")
    other = write_dataset(tmp_path / "other", ["test"] * 2, seed=1)
    for index in "01":
        edit(other / "manifest.csv", f"p{index}", f"q{index}")
    save(other / "images/1.png", load(data / "images/0.png")[:, ::-1])
    done = run_on(other, f"from_run={next(tmp_path.glob('runs/darkness*'))}", succeeds=False)
    assert "'q1'" in done.stderr and "'q0'" not in done.stderr


@pytest.mark.parametrize("name", ["tiger", "tiger-tcga", "tnbc", "monuseg"])
def test_no_real_image_is_refused(shared, name):
    cohort = with_splits(read_folder(shared / name), 0)
    assert not examine(cohort, [split for split in SPLITS if cohort.of(split)])[1]
