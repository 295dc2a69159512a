"""What release 0.1.0 stored opens, whole. tests/format_1/make.sh made it."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from histobench.store import Run, runs, runs_in, total_of
from scenes import ROOT, board_of, call, edit, environment, table_of
from scenes import command as line
from scenes import histobench as command

PHANTOM = "dataset.patients=13", "dataset.size_px=256", "metrics=[dice,iou,boundary]", "threads=1"
WORKED_OUT_ANEW = "variant|versus_leader|.*_low|.*_high"
FOLDERS = "runs", "export", "transferred"


@pytest.fixture
def old(tmp_path):
    subprocess.run(["tar", "-xf", ROOT / "tests/format_1/stored.tar.xz", "-C", tmp_path], check=True)
    return tmp_path


def formats(out):
    return {json.loads(run.record.read_text())["format"] for run in runs_in(out)}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_board_has_every_score_and_cost_that_it_had(old, folder):
    before = board_of(old / folder)
    assert call("board", old / folder) == 0 and formats(old / folder) == {2}
    after = board_of(old / folder)
    for row in before:
        kept = {(column, value) for column, value in row.items() if value and not re.fullmatch(WORKED_OUT_ANEW, column)}
        assert any(kept <= each.items() for each in after), row


def test_every_case_of_runs_folds_and_studies_keeps_its_counts(old):
    paths = list(old.glob("runs/**/record.json"))
    assert {"folds", "studies"} <= {part for path in paths for part in path.parts}
    for path in paths:
        before, run = json.loads(path.read_text()), Run(path.parent)
        run.migrate()
        after = {each.id: each for each in run.read().evaluations}
        for scored in before["evaluations"]:
            own = after[scored["id"]]
            assert own.columns == scored["scores"]
            assert [(c.name, c.numerator, c.denominator, c.confusion, c.fold) for c in own.cases] == [
                (c["name"], c["earned"], c["possible"], c["confusion"], c["fold"]) for c in scored["cases"]
            ]
            for name in ("dice", "boundary") if own.cases else ():
                expected = np.sum([case["statistics"][name] for case in scored["cases"]], axis=0)
                assert np.array_equal(total_of(run.statistics(own)[name]), expected)
            assert all(file.exists() for index in own.pictures for file in run.picture(own, index))


def test_old_models_predict_as_they_did_and_their_new_scores_replace_the_old(old):
    before = {row["run"]: row for row in board_of(old / "runs") if row["rank"] and row["split_by"] == "manifest"}
    assert command("runs", "drop", "darkness (rate=0.5 shift=0.0)", "--yes", cwd=old).returncode == 0
    done = command("run", "from_run=runs", *PHANTOM, cwd=old)
    assert done.returncode == 0 and "has no fingerprint" in done.stderr
    rows = [row for row in board_of(old / "runs") if row["run"] in before]
    scores = {
        status: {row["name"]: float(row["score"]) for row in rows if row["status"] == status}
        for status in ("complete", "replaced")
    }
    assert len(scores["complete"]) == 6 and scores["complete"] == pytest.approx(scores["replaced"], abs=0.01)


def test_a_repeated_study_reports_the_same_scores(old):
    before = table_of(report := old / "runs/studies/losses/report.csv")
    done = command("study", "losses", "method=darkness", "budget=smoke", "method.loss=ce,dice", *PHANTOM, cwd=old)
    assert done.returncode == 0 and table_of(report) == before and report.with_name(".earlier-report.csv").exists()


def test_a_kill_at_any_write_of_the_migration_loses_nothing(old, monkeypatch):
    (original,) = (path.parent for path in old.glob("runs/*seed1*/record.json"))
    expected, write = Run(original).read(), runs.write_text
    for allowed in range(2 * len(expected.evaluations) + 1):
        run, left = Run(shutil.copytree(original, old / f"copy-{allowed}")), [*range(allowed)]
        with monkeypatch.context() as patch, pytest.raises(IndexError):
            patch.setattr(runs, "write_text", lambda *given, left=left: [left.pop(), write(*given)])
            run.migrate()
        assert run.read() == expected
        run.migrate()
        assert {each.id: run.statistics(each) for each in run.read().evaluations} == {
            each.id: each.statistics for each in expected.evaluations
        }


def test_a_read_only_folder_is_read_exported_and_scored_again(old):
    files = {path: path.read_bytes() for path in old.glob("runs/**/*") if path.is_file()}
    subprocess.run(["chmod", "-R", "a-w", old / "runs"], check=True)
    bound = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)  # else permissions do not bind root
    for arguments in ["board"], ["board", "--export", "new"], ["run", "from_run=runs/constant", "out=again", *PHANTOM]:
        done = subprocess.run([*bound, *line(*arguments)], cwd=old, env=environment(), capture_output=True, text=True)
        assert done.returncode == 0 and re.search(r"constant .* 0\.496", done.stdout), done.stderr
    assert formats(old / "new") == {2}
    assert {path: path.read_bytes() for path in old.glob("runs/**/*") if path.is_file()} == files


def test_its_tables_are_renewed_and_the_users_are_kept(old):
    (old / "runs/patients.csv").write_text("my,own\n")
    edit(old / "runs/board.tex", "Rank", "Place")
    os.utime(old / "runs/board.tex", (2**32, 2**32))
    earlier = (old / "runs/board.csv").read_text()
    assert call("board", old / "runs") == 0 and "name" in board_of(old / "runs")[0]
    assert sorted(path.name for path in old.glob("runs/*-2.*")) == ["board-2.tex", "patients-2.csv"]
    assert (old / "runs/.earlier-board.csv").read_text() == earlier
