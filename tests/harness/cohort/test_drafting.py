"""From a bare folder to a board."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from histobench.api import read_folder
from histobench.cohort.pairing import pair_files
from scenes import board_of, call, edit, histobench, load, save, table_of, write_json


@pytest.fixture
def bare(data):
    for name in "manifest.csv", "dataset.yaml":
        (data / name).unlink()
    return data


def test_three_commands_lead_to_a_board(bare, tmp_path, capsys):
    assert (
        call("init", bare, "--patient", "file", "--mpp", 1, "--class", "tumour=1", "--class", "stroma=2", "--ignore", 0)
        == 0
    )
    assert "of 8 patients" in capsys.readouterr().out
    where = "dataset=folder", f"dataset.root={bare}", f"out={tmp_path / 'runs'}"
    assert (
        call("check", *where, "augment=randaugment") == 0
        and histobench("run", *where, "method=constant").returncode == 0
    )
    assert board_of(tmp_path / "runs")[0]["rank"] == "1" and len(list(tmp_path.glob("runs/check/overlays/*.jpg"))) == 8
    assert Image.open(tmp_path / "runs/check/augment.png").size == (6 * 262, 6 * 262)


def test_a_draft_lists_the_codes_guesses_no_pixel_size_and_overwrites_nothing(bare, tmp_path, capsys):
    assert call("init", bare, "--patient", "file") == 0
    said, draft = capsys.readouterr().out, (bare / "dataset.yaml").read_text()
    assert "0: 1,024 pixels or objects, in 8 files" in draft and "8 images state no valid pixel size" in said
    where = "dataset=folder", f"dataset.root={bare}", f"out={tmp_path / 'runs'}"
    assert call("check", *where) == 1 and "no codes yet" in capsys.readouterr().err
    for old, new in ("tumour: []", "tumour: [1]"), ("other: []", "other: [0, 2]"):
        edit(bare / "dataset.yaml", old, new)
    assert call("check", *where) == 1 and capsys.readouterr().err.count("no pixel size") == 8
    edit(bare / "dataset.yaml", "mpp: ", "mpp: 0.5")
    (bare / "manifest.csv").unlink()
    assert call("init", bare, "--patient", "file") == 0 and call("init", bare) == 1 and read_folder(bare).mpp == 0.5


def test_patients_and_sites_come_from_barcodes_or_a_pattern(bare, capsys):
    for index in range(8):
        for part in "images", "masks":
            (bare / part / f"{index}.png").rename(bare / part / f"TCGA-A{index % 2}-000{index % 4}-DX{index}.png")
    assert call("init", bare) == 0 and "of 4 patients" in capsys.readouterr().out
    assert {(row["patient"], row["site"]) for row in table_of(bare / "manifest.csv")} == {
        (f"TCGA-A{n % 2}-000{n}", f"A{n % 2}") for n in range(4)
    }
    (bare / "manifest.csv").unlink()
    assert call("init", bare, "--site", "X-") == 1 and "finds nothing" in capsys.readouterr().err
    assert call("init", bare, "--patient", r"DX(\d)", "--site", "TCGA") == 0
    assert "WARNING: the images of 'TCGA-A0-0000'" in capsys.readouterr().out
    assert {(row["patient"], row["site"]) for row in table_of(bare / "manifest.csv")} == {
        (str(n), "TCGA") for n in range(8)
    }


@pytest.mark.parametrize(
    "pairs",
    [
        {"a.png": "a_mask.png", "ab.png": "ab-labels.tif"},
        {"Slide_01/01_1.png": "GT_01/01_1.png"},
        {"x/a b.svs": "qupath/a b.geojson.gz", "c.ome.tif": "c.xml", "d.jpg": "d.png"},
        {"train/images/1.png": "train/masks/1.png", "test/images/1.png": "test/masks/1.png"},
        {"p1/image.tif": "p1/mask.tif", "p2/image.tif": "p2/mask.tif", "img_7.png": "mask_7.png"},
        {"imagesTr/c_1_0000.png": "labelsTr/c_1.png", "imagesTs/c_1_0000.png": "labelsTs/c_1.png"},
        {"img_dir/train/1.png": "ann_dir/train/1.png", "img_dir/val/1.png": "ann_dir/val/1.png"},
        {"a.tif": "a.tif.geojson", "b.ome.tif": "b.ome.tif.annotations", "c.png": "Labels/c.mat", "d.png": "d.npy"},
    ],
)
def test_files_are_paired_as_people_name_them(tmp_path, pairs):
    for name in *pairs, *pairs.values(), "alone.png", "._a.png", "notes.txt":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    paired, left = pair_files(tmp_path)
    assert paired == {Path(image): Path(mask) for image, mask in pairs.items()}
    assert left == [Path("alone.png"), Path("notes.txt")]


@pytest.mark.parametrize(("task", "folder"), [("regions", "SegmentationClass"), ("nuclei", "SegmentationObject")])
def test_of_vocs_two_masks_that_of_the_task_is_taken(tmp_path, task, folder):
    for name in "JPEGImages/a.jpg", "SegmentationClass/a.png", "SegmentationObject/a.png":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert pair_files(tmp_path, task)[0] == {Path("JPEGImages/a.jpg"): Path(folder, "a.png")}


def test_a_prediction_is_never_taken_for_the_truth(tmp_path):
    for name in (
        "images/a.jpg",
        "masks/a.png",
        "predictions/a.png",
        "images/b.jpg",
        "results/b.png",
        "c.jpg",
        "c_pred.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert pair_files(tmp_path)[0] == {Path("images/a.jpg"): Path("masks/a.png")}


def test_coco_gives_no_image_the_objects_of_its_namesake(tmp_path):
    for folder in "P1", "P2", "train", "test":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.png").touch()
    listings = {"all.json": "P1/1.png", "train/own.json": "1.png", "test/own.json": "1.png"}
    for name, image in listings.items():
        write_json(tmp_path / name, {"images": [{"id": 0, "file_name": image}], "annotations": [], "categories": []})
    paired = {image.parts[0]: str(file) for image, file in pair_files(tmp_path)[0].items()}
    assert paired == {"P1": "all.json", "train": "train/own.json", "test": "test/own.json"}


def test_one_coco_file_serves_the_images_that_it_lists(bare):
    shutil.rmtree(bare / "masks")
    images = [{"id": index, "file_name": f"{index}.png"} for index in range(5)]
    write_json(bare / "instances.json", {"images": images, "annotations": [], "categories": []})
    assert call("init", bare, "--patient", "file") == 0
    assert [row["annotation"] for row in table_of(bare / "manifest.csv")] == ["instances.json"] * 5


def test_no_mask_is_taken_for_an_image_and_every_file_left_out_is_listed(bare, capsys):
    (bare / "images/0.png").unlink()
    (bare / "images/1.png").rename(bare / "1.ndpa")
    write_json(bare / "masks/0.geojson", [])
    for index in range(50):
        (bare / f"{index}.txt").touch()
    assert call("init", bare, "--patient", "file") == 0 and len(table_of(bare / "manifest.csv")) == 6
    said = capsys.readouterr().out
    assert said.count(".txt") == 50 and all(each in said for each in ("masks/0.png", "masks/1.png", "NDP.view"))


def test_check_tells_every_problem_and_note_and_keeps_names_as_text(data, tmp_path, capsys):
    edit(data / "manifest.csv", "p0", "<script>")
    edit(data / "manifest.csv", "p7,B,1.0", "p7,B,")
    (data / "images/6.png").unlink()
    save(data / "masks/1.png", load(data / "masks/1.png")[::2, ::2])
    exif = Image.Exif()
    exif[274] = 3
    save(data / "images/2.png", np.array(load(data / "images/2.png")), exif=exif)
    assert call("check", "dataset=folder", f"dataset.root={data}", f"out={tmp_path}") == 1
    said, page = capsys.readouterr(), (tmp_path / "check/index.html").read_text()
    assert said.err.count("error: ") == 2 and "placed by its scale" in said.out and "EXIF orientation, 3" in said.out
    assert "&lt;script&gt;" in page and page.count("<script>") == 1 and page.count("overlays/") == 6


def test_folders_named_after_splits_give_them_even_through_links(bare, tmp_path):
    for split in "Train", "test":
        (tmp_path / "linked" / split).mkdir(parents=True)
        for part in "images", "masks":
            (tmp_path / "linked" / split / part).symlink_to(bare / part)
    assert call("init", tmp_path / "linked", "--patient", "file") == 0
    assert [row["split"] for row in table_of(tmp_path / "linked/manifest.csv")] == ["train"] * 8 + ["test"] * 8


def test_two_readers_masks_are_said_to_be_two(bare, capsys):
    shutil.copytree((bare / "masks").rename(bare / "masks_reader1"), bare / "masks_reader2")
    assert call("init", bare, "--patient", "file") == 1
    assert "several annotations" in capsys.readouterr().err and not (bare / "manifest.csv").exists()


def test_a_preview_or_a_zarr_folder_is_left_out_with_how_to_convert_it(bare, capsys):
    save(bare / "images/9.vsi", load(bare / "images/0.png"), format="TIFF")
    (bare / "images/10.ome.zarr/0").mkdir(parents=True)
    write_json(bare / "images/10.ome.zarr/.zgroup", {"zarr_format": 2})
    for number in 9, 10:
        shutil.copy(bare / "masks/0.png", bare / f"masks/{number}.png")
    assert call("init", bare, "--patient", "file") == 0 and len(table_of(bare / "manifest.csv")) == 8
    said = " ".join(capsys.readouterr().out.split())
    assert "holds only its preview. Convert it" in said and "an OME-Zarr folder. Convert it" in said


def test_several_readers_tables_of_cells_are_found_and_read(tmp_path):
    for folder in "images", "reader_anna", "reader_ben":
        (tmp_path / folder).mkdir()
    save(tmp_path / "images/a.png", np.random.default_rng(0).integers(100, 200, (48, 64, 3), np.uint8))
    for reader in "reader_anna", "reader_ben":
        (tmp_path / reader / "a.csv").write_text("x,y,class\n10,20,Tumor\n")
    flags = "--task", "cells", "--mpp", 1, "--patient", "file", "--class", "tumour=Tumor", "--truth", "reader_anna"
    assert call("init", tmp_path, *flags) == 0
    (case,) = read_folder(tmp_path).cases
    assert case.annotation == tmp_path / "reader_anna/a.csv"
    assert case.readers == (("reader_ben", tmp_path / "reader_ben/a.csv"),)
