"""`name=` and `histobench runs`."""

import shutil

import pytest

from histobench.store import Run
from made_up import case, store
from scenes import board_of, call, records_of, run_on, write_dataset


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("runs") / "data")
    run_on(data, "-m", "method=darkness", "augment=none", "budget=smoke", "seed=0,1", "method.shift=0,20")
    run_on(data, "method=constant", "name=Zoë's floor, v2")
    return data


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished.parent / "runs", tmp_path / "runs")


def names(out):
    return sorted(row["name"] for row in board_of(out))


def test_a_name_is_in_every_table_and_changes_no_identity(finished, out, capsys):
    assert names(out) == ["Zoë's floor, v2", "darkness (shift=0.0)", "darkness (shift=20.0)"]
    assert "already done" in run_on(finished, "method=constant", "name=floor", f"out={out}").stderr
    assert names(out)[::3] == ["Zoë's floor, v2", "floor"] and "same trained model" in (out / "board.md").read_text()
    assert call("runs", "drop", "Zoë's floor, v2", "--yes", "--out", out) == 0
    assert call("runs", "rename", "darkness (shift=20.0)", "brighter", "--out", out) == 0
    run_on(finished, "method=darkness", "augment=none", "budget=smoke", "seed=2", "method.shift=20", f"out={out}")
    assert names(out) == ["brighter", "darkness (shift=0.0)", "floor"]
    for table in "board.md", "board.tex", "pairs.csv", "patients.csv", "index.html":
        assert "brighter" in (out / table).read_text()
    assert call("runs", "list", "--out", out) == 0 and "0,1,2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["drop", "darkness", "--yes"], "could be several entries"),
        (["drop", "dorkness", "--yes"], "darkness (shift=20.0)"),
        (["drop", "constant"], "Add --yes"),
        (["rename", "constant", "darkness (shift=0.0)"], "already named"),
    ],
)
def test_nothing_changes_on_a_doubt(out, capsys, arguments, message):
    before = records_of(out)
    assert call("runs", *arguments, "--out", out) == 1
    assert message in capsys.readouterr().err and records_of(out) == before


def test_drop_keeps_a_model_that_another_entry_uses_and_the_users_files(out, capsys):
    (notes := next(out.glob("darkness*")) / "notes.txt").write_text("mine")
    assert call("runs", "drop", "darkness (shift=0.0)", "--yes", "--out", out) == 0
    assert "frees" in capsys.readouterr().out and len(list(out.glob("darkness*/model"))) == 2
    with Run(notes.parent).locked():
        assert call("runs", "drop", "darkness", "--yes", "--out", out) == 1
    assert call("runs", "drop", notes.parent, "--yes", "--out", out) == 0
    assert len(list(out.glob("darkness*/model"))) == 1  # that of the other seed
    assert call("runs", "drop", "darkness", "--yes", "--out", out) == 0
    assert list(out.glob("darkness*/*")) == [notes] and names(out) == ["Zoë's floor, v2"]
    assert call("runs", "drop", "constant", "--yes", "--out", out) == 0 and not (out / "board.csv").exists()


def test_prune_deletes_what_was_replaced_and_nothing_else(tmp_path):
    cases = [case("a", 9, 1, 1)]
    store(tmp_path, "m", cases, code="old")
    kept = [
        store(tmp_path, "m", cases, code="new", minute=1),
        store(tmp_path, "m", cases, data="another cohort", code="old"),
        store(tmp_path, "interrupted", [], status="running"),
    ]
    assert call("runs", "prune", "--yes", "--out", tmp_path) == 0
    assert sorted(tmp_path.glob("run*")) == [run.folder for run in kept]
