"""A patient's role sticks."""

import re
import shutil

import pytest

from scenes import call, edit, load, records_of, run_on, save, table_of, write_dataset


@pytest.fixture
def drawn(tmp_path):
    """Lists so many patients in a manifest that has no splits."""
    data = write_dataset(tmp_path / "data", ["train"] * 20)
    lines = re.sub(r",\w+$", "", (data / "manifest.csv").read_text(), flags=re.M).splitlines(keepends=True)

    def with_patients(count):
        (data / "manifest.csv").write_text("".join(lines[: count + 1]))
        return data

    return with_patients


def roles_in(out):
    record = max(records_of(out), key=lambda each: each.model.started)
    splits = {"train": record.model.train, "val": record.model.val, "test": record.evaluations[-1].cases}
    return {case.patient: split for split, cases in splits.items() for case in cases}


def test_new_patients_are_placed_around_the_drawn_split_even_when_its_runs_are_gone(drawn, tmp_path):
    run_on(drawn(10), "method=darkness", "budget=smoke")
    before = roles_in(tmp_path / "runs")
    assert call("runs", "drop", "darkness", "--yes", "--out", tmp_path / "runs") == 0
    run_on(drawn(20), "method=darkness", "budget=smoke")
    run_on(drawn(20), "method=darkness", "budget=smoke", "out=fresh")
    after = roles_in(tmp_path / "runs")
    assert after.items() >= before.items() and not roles_in(tmp_path / "fresh").items() >= before.items()
    assert [list(after.values()).count(split) for split in ("train", "val", "test")] == [12, 4, 4]


def test_runs_that_were_copied_without_the_history_still_keep_their_patients_roles(drawn, tmp_path):
    run_on(drawn(10), "method=darkness", "budget=smoke")
    before = roles_in(tmp_path / "runs")
    shutil.rmtree(tmp_path / "runs/history")
    run_on(drawn(20), "method=darkness", "budget=smoke")
    assert roles_in(tmp_path / "runs").items() >= before.items()


def test_a_patient_whom_the_user_moves_from_tuning_into_test_is_told(data, tmp_path):
    run_on(data, "method=constant", "evaluate=val")
    edit(data / "manifest.csv", "p2,A,1.0,val", "p2,A,1.0,test")
    edit(data / "manifest.csv", "p3,B,1.0,test", "p3,B,1.0,val")
    assert "tuned on 1 of these patients" in run_on(data, "method=constant").stdout
    assert call("board", tmp_path / "runs", "--export", tmp_path / "paper") == 0
    assert "tuned on 1 of these patients" in (tmp_path / "paper/methods.md").read_text()
    assert len(table_of(tmp_path / "paper/patients.csv")) == 5


def test_roles_stick_when_the_images_are_exported_again_and_val_is_refilled_from_train(drawn, tmp_path):
    run_on(data := drawn(7), "method=darkness", "budget=smoke")
    before = roles_in(tmp_path / "runs")
    for image in data.glob("images/*"):
        save(image, load(image) // 2 + 60)
    (gone,) = (patient for patient, split in before.items() if split == "val")
    (data / "manifest.csv").write_text(re.sub(f".*,{gone},.*\n", "", (data / "manifest.csv").read_text()))
    run_on(data, "method=darkness", "budget=smoke")
    moves = [(before[patient], split) for patient, split in roles_in(tmp_path / "runs").items()]
    assert [(then, now) for then, now in moves if then != now] == [("train", "val")]
