"""No table passes over a damaged run, or over a folder of runs."""

import shutil

import pytest

from histobench import read_board
from scenes import board_of, call, histobench, run_on, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget=smoke"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("damage") / "data")
    run_on(data, "-m", "method=constant,darkness", *DARKNESS[1:])
    run_on(data, "method=darkness", *DARKNESS[1:], "method.shift=30", "name=other", "method.rate=0.5")
    return data


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished.parent / "runs", tmp_path / "runs")


def best(out):
    return out / next(row["run"] for row in board_of(out) if row["name"].startswith("darkness"))


@pytest.mark.parametrize("lost", ["record.json", "evaluations", "model/level.json", "evaluations requests"])
def test_a_damaged_run_is_named_wherever_a_table_appears(finished, out, tmp_path, lost):
    run = best(out)
    for path in (run / name for name in lost.split()):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for arguments in ["board", out], ["runs", "list", "--out", out], ["compare", "other", "constant", "--out", out]:
        done = histobench(*arguments)
        assert run.name in done.stdout + done.stderr, arguments
    histobench("board", out, "--export", paper := tmp_path / "paper")
    for table in "board.csv", "board.md", "board.tex", "index.html":
        assert run.name in (out / table).read_text() and run.name in (paper / table).read_text(), table
    assert run.name in (paper / "methods.md").read_text()
    with pytest.warns(match=run.name):
        assert read_board(out).status.tolist() == ["complete", "complete", "damaged"]
    run_on(finished, *DARKNESS, f"out={out}", succeeds=True)
    assert len([row for row in board_of(out) if row["rank"]]) == 3


def test_a_folder_of_runs_inside_out_is_named(out, capsys):
    (out / "a colleague/runs").mkdir(parents=True)
    shutil.move(best(out), out / "a colleague/runs")
    call("board", out)
    assert "'a colleague/runs' holds runs" in capsys.readouterr().out
    assert "a colleague/runs" in (out / "index.html").read_text()


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[1, 2]\n7\nnull\n[[], {}]", b'["../board.csv", "a"]'])
def test_an_edited_list_of_our_files_stops_nothing(out, content):
    (out / ".histobench-files").write_bytes(content)
    assert call("board", out) == 0 and len(board_of(out)) == 3
