"""Cells from `init` to `predict`. The answers are worked out from the description in `write_cells`."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from celled import point, write_cells
from histobench.store.colours import FIRST_ERROR
from scenes import (
    SHARED,
    board_of,
    edit,
    feature,
    histobench,
    records_of,
    run_on,
    square,
    table_of,
    write_dataset,
    write_json,
)

BIOMARKERS = """\
groups:
  all: [tumour, lymphocyte]
biomarkers:
  tumour_share: {share: [tumour]}
  lymphocytes: {density: [lymphocyte]}
  tils: {density: [lymphocyte], in: [stroma], column: TILs}
"""
LYMPHOCYTES = sum(4 + index for index in range(5, 10))
TUMOUR = 5 * 16 - LYMPHOCYTES
F1 = {"tumour": 2 * (TUMOUR - 5) / (2 * TUMOUR), "lymphocyte": 2 * (LYMPHOCYTES - 5) / (2 * LYMPHOCYTES)}


@pytest.fixture
def cells(tmp_path):
    return write_cells(tmp_path / "dots", more=BIOMARKERS)


def tool_on(cells, *keys, **options):
    return run_on(cells, "method=predictions", f"method.root={cells / 'tool'}", *keys, **options)


def numbers(row, *columns):
    return [float(row[column]) for column in columns]


def test_a_tools_cells_get_every_column_and_any_of_them_ranks(cells, tmp_path):
    tool_on(cells)
    said = run_on(cells, "method=constant").stdout
    tool, floor = board_of(tmp_path / "runs")
    assert re.search(r"Mean F1.*Tumour F1 +Lymphocyte F1", said, re.S) and tool["score_of"] == "mean_f1"
    assert numbers(tool, "score", "f1_tumour", "f1_lymphocyte", "detection_f1", "f1_all") == pytest.approx(
        [np.mean([*F1.values()]), *F1.values(), 15 / 16, 15 / 16], abs=1e-6
    )
    assert float(tool["score_low"]) < float(tool["score"]) < float(tool["score_high"])
    assert numbers(tool, "tumour_share_error", "lymphocytes_bias", "froc_tumour") == pytest.approx([0, 0, 0], abs=1e-6)
    assert tool["mpq"] == tool["tils_error"] == tool["false_positive_mm2"] == floor["f1_lymphocyte"] == ""
    assert [float(row["reference"]) for row in table_of(tmp_path / "runs/biomarkers.csv") if row["patient"] == "c5"][
        :2
    ] == [7 / 16, 9 / 0.0016]
    for column in "f1_lymphocyte", "detection_f1", "froc_lymphocyte", "lymphocytes_error":
        assert histobench("board", "--score", column, cwd=tmp_path).returncode == 0
        assert board_of(tmp_path / "runs")[0]["score"] == tool[column]
    assert histobench("compare", "predictions", "constant", cwd=tmp_path).returncode == 0
    assert histobench("board", "--export", "paper", cwd=tmp_path).returncode == 0
    assert "if their centres lay within 4 µm" in (tmp_path / "paper/methods.md").read_text()


def test_the_page_pictures_the_four_kinds_of_cells(cells, tmp_path):
    tool_on(cells)
    page = (tmp_path / "runs/index.html").read_text()
    assert all(word in page for word in ["image, truth and errors", "misclassified", "by number of cells"])
    pictures = [np.array(Image.open(path)) for path in tmp_path.glob("runs/*/**/*.png") if "prediction" in path.name]
    assert pictures and all(
        [own[y, x] - FIRST_ERROR for x, y in [(15, 5), (5, 5), (10, 10), (36, 36)]] == [0, 1, 2, 3] for own in pictures
    )


def test_the_radius_is_the_data_sets_and_a_change_makes_a_new_version(cells, tmp_path):
    tool_on(cells)
    edit(cells / "dataset.yaml", "fields:", "match_um: 0,5\nfields:")
    tool_on(cells)
    now, earlier = board_of(tmp_path / "runs")
    assert numbers(now, "detection_f1") == [14 / 16] and earlier["status"] == "replaced"


def test_another_reader_is_scored_where_both_have_fields(cells, tmp_path):
    write_json(cells / "second.geojson", [feature("Field", square(0, 0, 20)), point("Immune cells", 5, 5)])
    edit(cells / "manifest.csv", "TILs", "TILs,annotation_second")
    edit(cells / "manifest.csv", "test,9000", "test,9000,second.geojson")
    tool_on(cells)
    assert numbers(board_of(tmp_path / "runs")[-1], "f1_lymphocyte") == [2 * 1 / (4 + 1)]


def test_init_finds_tables_and_fields_and_check_draws_them(cells, tmp_path):
    for name in "manifest.csv", "dataset.yaml":
        (cells / name).unlink()
    (cells / "tool").rename(tmp_path / "tool")
    flags = "--task", "cells", "--patient", "file", "--mpp", 1, "--class", "tumour=Tumor", "--class", "til=Immune cells"
    said = histobench("init", cells, *flags, "--fields", "Field").stdout
    assert "Paired 10 images" in said and "Field: 10" in said and "TO DO" not in said
    done = histobench("check", "dataset=folder", f"dataset.root={cells}", cwd=tmp_path)
    assert done.returncode == 0 and "of no scored class" in (tmp_path / "runs/check/index.html").read_text()
    (tmp_path / "own").mkdir()
    (cells / "images").rename(tmp_path / "own/images"), (tmp_path / "tool").rename(tmp_path / "own/labels")
    assert "Paired 10 images" in histobench("init", tmp_path / "own", *flags).stdout
    assert histobench("check", "dataset=folder", "dataset.root=own", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("task: cells", "task: regions\ntarget: tumour", "`fields` has no meaning on the task 'regions'"),
        ("fields:", "unlabelled: tumour\nfields:", "`unlabelled` has no meaning"),
        ("in: [", "inside: [", "unknown key 'biomarkers.tils.inside'"),
    ],
)
def test_keys_of_another_task_are_refused(cells, old, new, message):
    edit(cells / "dataset.yaml", old, new)
    assert message in tool_on(cells, succeeds=False).stderr


@pytest.fixture
def members(cells, tmp_path):
    """A model of regions that calls the dark left 20 µm tumour, and a model of cells that knows the lattice."""
    run_on(write_dataset(tmp_path / "regions"), "method=shades", "method.shift=-42", "augment=none", "name=tissue")
    run_on(cells, "method=lattice", "augment=none")
    return "method=cells_in_regions", "method.of=[tissue,lattice]"


def test_cells_are_counted_in_each_region_and_compared_with_the_sheet(cells, members, tmp_path):
    run_on(cells, *members)
    rows = {row["method"]: row for row in board_of(tmp_path / "runs") if row["dataset"] == "dots"}
    assert rows["cells_in_regions"]["score"] == rows["lattice"]["score"] and not rows["lattice"]["tils_error"]
    tils = [row for row in table_of(tmp_path / "runs/biomarkers.csv") if row["biomarker"] == "tils"]
    assert [float(row["reference"]) for row in tils] == [5000, 6000, 7000, 8000, 9000]
    assert [float(row["predicted"]) for row in tils] == pytest.approx([4 / (20 * 40e-6)] * 5, rel=0.06)
    assert float(rows["cells_in_regions"]["tils_bias"]) == pytest.approx(-2000, abs=300)


def test_a_slide_with_only_the_sheets_number_is_counted_over_all_its_tissue(cells, members, tmp_path):
    edit(cells / "manifest.csv", "cells/c9.geojson", "")
    run_on(cells, *members)
    tils = [row for row in table_of(tmp_path / "runs/biomarkers.csv") if row["biomarker"] == "tils"]
    assert float(tils[-1]["predicted"]) == pytest.approx(2 * 4 / (44 * 48e-6), rel=0.06)


def test_members_must_be_in_order_know_the_regions_and_have_seen_no_scored_patient(cells, members):
    assert (
        "must be regions, then cells" in run_on(cells, members[0], "method.of=[lattice,tissue]", succeeds=False).stderr
    )
    edit(cells / "dataset.yaml", "in: [stroma]", "in: [stromma]")
    assert "which is no class of 'tissue'" in run_on(cells, *members, succeeds=False).stderr
    edit(cells / "dataset.yaml", "in: [stromma]", "in: [stroma]")
    edit(cells / "manifest.csv", ",c9,", ",p0,")
    assert "'tissue' cannot be a member. Patient 'p0'" in run_on(cells, *members, succeeds=False).stderr


def test_predict_writes_cells_that_score_as_the_run_did(cells, members, tmp_path):
    run_on(cells, *members)
    (run,), images = tmp_path.glob("runs/cells_in_regions*"), sorted(cells.glob("images/*"))
    bed = write_json(tmp_path / "bed.geojson", [feature("bed", square(0, 0, 30))])
    assert histobench("predict", run, *images, "--mpp", 1, "--out", "maps", cwd=tmp_path).returncode == 0
    done = histobench("predict", run, images[0], "--mpp", 1, "--out", "maps", "--within", bed, cwd=tmp_path)
    assert done.returncode == 0 and "already done" in done.stderr
    row, table = table_of(tmp_path / "maps/summary.csv")[0], table_of(tmp_path / "maps/c0.cells.csv")
    counts = (
        "lymphocyte_cells",
        "lymphocyte_cells_in_stroma",
        "tumour_cells_in_tumour",
        "within_lymphocyte_cells_in_stroma",
    )
    assert numbers(row, *counts) == [12, 8, 6, 2] and len(table) == 30
    assert numbers(row, "tils", "within_tils") == pytest.approx([8 / (44 * 48e-6), 2 / (10 * 30e-6)], rel=0.1)
    assert numbers(row, "lymphocytes", "tumour_share") == pytest.approx([12 / (64 * 48e-6), 18 / 30])
    assert list(table[0].values()) == ["5.000", "5.000", "lymphocyte", "0.600000", "tumour"]
    first = json.loads((tmp_path / "maps/c0.geojson").read_text())["features"][0]
    assert (
        first["geometry"] == {"type": "Point", "coordinates": [5, 5]}
        and first["properties"]["objectType"] == "detection"
    )
    assert (
        Image.open(tmp_path / "maps/c0.density.png").width > 1000 and (tmp_path / "maps/c0.regions.mask.tif").exists()
    )
    run_on(cells, "method=predictions", "method.root=maps")
    assert len({row["score"] for row in board_of(tmp_path / "runs") if row["dataset"] == "dots"}) == 1


def test_the_threshold_is_chosen_on_val_and_a_score_also_weighs_the_classes(cells, tmp_path):
    """The one val case has three rows of lymphocytes, and the model leans that way in only two."""
    edit(cells / "manifest.csv", "val,3000", "test,3000")
    edit(cells / "manifest.csv", "val,4000", "train,4000")
    edit(cells / "manifest.csv", "test,8000", "val,8000")
    run_on(cells, "method=lattice", "augment=none", "method.extra=0.3")
    (plain,) = (each.model.fit for each in records_of(tmp_path / "runs"))
    assert 0.3 < plain.threshold <= 0.9 and numbers(board_of(tmp_path / "runs")[0], "detection_f1") == [1]
    run_on(cells, "from_run=runs", "score=f1_lymphocyte", "out=weighed")
    (weighed,) = (each.model.fit for each in records_of(tmp_path / "weighed"))
    assert weighed.class_weights[1] > weighed.class_weights[0] and weighed.threshold == plain.threshold
    assert numbers(board_of(tmp_path / "weighed")[0], "val_score") == [1]


def test_a_model_serves_a_cohort_with_only_one_of_its_classes_and_under_shifts(cells, tmp_path):
    run_on(cells, "method=lattice", "augment=none")
    other = write_cells(tmp_path / "other", ["test"] * 10)
    for number in range(5):
        edit(
            other / "manifest.csv",
            f"images/c{number}.png,cells/c{number}.geojson,c{number},{'AB'[number % 2]},1.0,test,{1000 * number}\n",
            "",
        )
    edit(other / "dataset.yaml", "name: dots", "name: tils")
    edit(other / "dataset.yaml", "  tumour: [Tumor]\n", "")
    edit(other / "dataset.yaml", "[unsure]", "[Tumor]")
    run_on(other, "from_run=runs", "out=tils", "shifts=true")
    assert numbers(board_of(tmp_path / "tils")[0], "score", "shift_worst") == pytest.approx(
        [80 / (40 + LYMPHOCYTES)] * 2, abs=1e-6
    )


@pytest.mark.skipif(not (SHARED / "nucls").is_dir(), reason="needs the NuCLS sample")
def test_the_truth_given_as_predictions_scores_1_on_nucls(tmp_path):
    (tool := tmp_path / "tool").mkdir()
    rows = [row for row in table_of(SHARED / "nucls/manifest.csv") if row["split"] == "test"]
    for row in rows:
        (tool / (SHARED / row["image"]).with_suffix(".geojson").name).symlink_to(SHARED / "nucls" / row["annotation"])
    keys = "dataset=folder", f"dataset.root={SHARED / 'nucls'}", "method=predictions", "method.root=tool"
    assert histobench("run", *keys, cwd=tmp_path).returncode == 0
    assert numbers(board_of(tmp_path / "runs")[0], "score", "detection_f1", "froc_stromal") == [1, 1, 1]
