"""histobench replaces or deletes only what it wrote, and nobody has edited since."""

import os
import shutil

import pytest

from histobench.api import Report, UserError
from histobench.ownership import LIST, OwnFiles
from histobench.studies.report import write_report
from scenes import board_of, call, histobench, records_of, run_on, save, table_of, write_dataset
from slow_tile_cnn import tissue

MINE = "my,own\n1,2\n"
BOARD = ["board.csv", "board.md", "board.tex", "pairs.csv", "patients.csv", "index.html"]


def planted(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(MINE)
    return lambda: all((folder / name).read_text() == MINE for name in names)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("own") / "data")
    run_on(data, "-m", "method=constant,darkness", "augment=none", "budget=smoke")
    return data.parent / "runs"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "runs")


def test_only_unedited_files_of_our_own_are_replaced_or_removed(tmp_path):
    assert [OwnFiles(tmp_path).write("a.txt", text).name for text in "12"] == ["a.txt"] * 2
    (tmp_path / "a.txt").write_text("edited")
    (tmp_path / "link.txt").symlink_to("nowhere")
    with (tmp_path / LIST).open("a") as listing:
        listing.write('\n["cut of')
    files = OwnFiles(tmp_path)
    assert [files.write(name, "3").name for name in ("a.txt", "link.txt", "a.txt")] == [
        "a-2.txt",
        "link-2.txt",
        "a-2.txt",
    ]
    with pytest.raises(UserError, match="changed meanwhile"), files.writing("a-2.txt") as draft:
        draft.write_text("4")
        (tmp_path / "a-2.txt").write_text("edited too")
    for name in files.names():
        files.remove(name)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a-2.txt", "a.txt", "link.txt"]


def test_a_sweep_leaves_the_users_tables_and_says_where_its_own_are(data, tmp_path):
    untouched = planted(tmp_path / "runs", *BOARD)
    said = run_on(data, "-m", "method=constant", "seed=0,1")
    assert untouched() and table_of(tmp_path / "runs/board-2.csv")[0]["seeds"] == "2"
    assert "patients-2.csv" in said.stderr and "index-2.html" in said.stdout and not list(tmp_path.glob("runs/*-3.*"))


def test_an_export_can_be_repeated_and_leaves_the_users_files(out, tmp_path):
    untouched = planted(paper := tmp_path / "paper", "plot.pdf", "notes/a.txt")
    OwnFiles(paper).write("a.geojson", "another command's")
    assert call("board", out, "--export", paper) == 0
    shutil.rmtree(next(out.glob("darkness*")))
    assert call("board", out, "--export", paper) == 0
    assert untouched() and len(board_of(paper)) == len(records_of(paper)) == len(list(paper.glob("*seed0*"))) == 1
    assert (paper / "a.geojson").exists() and (paper / "plot-2.pdf").read_bytes().startswith(b"%PDF")
    assert call("board", paper, "--export", out) == 1 and records_of(out)[0].model.train[0].patient.startswith("p")


def test_check_and_a_report_leave_the_users_files(data, tmp_path):
    untouched = planted(
        tmp_path / "check", "index.html", "augment.png", "overlays/0.jpg", "overlays/mine.jpg", "report.csv"
    )
    for _ in range(2):
        assert call("check", "dataset=folder", f"dataset.root={data}", f"out={tmp_path}") == 0
    page = (tmp_path / "check/index-2.html").read_text()
    write_report(tmp_path / "check", Report("A title", [], {"A table": [{"a": 1}]}))
    assert untouched() and 'src="overlays/0-2.jpg"' in page and 'src="augment-2.png"' in page


def test_predict_and_run_rename_nothing_in_a_project(finished, data, tmp_path):
    untouched = planted(project := tmp_path / "project", "report.html", "report.csv", "overlays/0.jpg")
    run = next(finished.glob("darkness*"))
    assert call("predict", run, data / "images/0.png", "--mpp", 1, "--out", project) == 0
    run_on(data, "method=constant", f"out={project}")
    assert untouched()


def test_predict_keeps_the_users_table_and_another_models_maps(finished, tmp_path):
    image, untouched = save(tmp_path / "a.png", tissue(128)), planted(maps := tmp_path / "maps", "summary.csv")
    first, second = sorted(finished.glob("*seed0*"))
    assert histobench("predict", first, image, "--mpp", 1, "--out", maps).returncode == 0
    before = {path: path.read_bytes() for path in maps.glob("a.*")}
    for run in second, first, second:
        assert histobench("predict", run, image, "--mpp", 1, "--out", maps).returncode == 0
    assert untouched() and all(path.read_bytes() == content for path, content in before.items())
    assert sorted(row["model"] for row in table_of(maps / "summary-2.csv")) == [first.name, second.name]
    assert len(before) == 3 and len(list(maps.glob("a*"))) == 6


def test_an_edited_slide_of_the_same_size_and_time_is_predicted_again(finished, tmp_path):
    rgb, areas = tissue(128).copy(), []
    for _ in range(2):
        os.utime(save(tmp_path / "a.bmp", rgb), (1e9, 1e9))
        assert (
            call(
                "predict", next(finished.glob("constant*")), tmp_path / "a.bmp", "--mpp", 1, "--out", tmp_path / "maps"
            )
            == 0
        )
        areas += [float(row["tissue_mm2"]) for row in table_of(tmp_path / "maps/summary.csv")]
        rgb[:, 64:] = 245
    assert areas == pytest.approx([0.128**2, 0.128**2 / 2], rel=0.2)
