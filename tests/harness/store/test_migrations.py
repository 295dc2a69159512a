"""What earlier releases stored opens, whole. tests/format_*/make.sh made it."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import tifffile

from histobench.store import Run, runs, runs_in, total_of
from histobench.store.schema import FORMAT
from scenes import (
    ROOT,
    board_of,
    bound_by_permissions,
    call,
    command,
    edit,
    environment,
    histobench,
    records_of,
    table_of,
)

PHANTOM = "dataset.patients=13", "dataset.size_px=256", "metrics=[dice,iou,boundary]", "threads=1"
WORKED_OUT_ANEW = "variant|versus_leader|.*_low|.*_high"
BOTH = pytest.mark.parametrize("old", [1, 2], indirect=True)
FORMAT_1 = pytest.mark.parametrize("old", [1], indirect=True)
FORMAT_2 = pytest.mark.parametrize("old", [2], indirect=True)


@pytest.fixture
def old(request, tmp_path):
    subprocess.run(["tar", "-xf", ROOT / f"tests/format_{request.param}/stored.tar.xz", "-C", tmp_path], check=True)
    return tmp_path


def formats(out):
    return {json.loads(run.record.read_text())["format"] for run in runs_in(out)}


def new_board(out):
    assert call("board", out) == 0
    return table_of(max(out.glob("board*.csv"), key=lambda path: len(path.name)))


@BOTH
@pytest.mark.parametrize("folder", ["runs", "export", "transferred"])
def test_a_board_has_every_score_and_cost_that_it_had(old, folder):
    before, after = board_of(old / folder), new_board(old / folder)
    assert formats(old / folder) == {FORMAT}
    for row in (each for each in before if "name" in each):
        row["name"] = row["name"].replace("['ours', 'blob']", "[ours,blob]")
    for row in before:
        kept = {(column, value) for column, value in row.items() if value and not re.fullmatch(WORKED_OUT_ANEW, column)}
        assert any(kept <= each.items() for each in after), row


@FORMAT_1
def test_every_case_of_format_1_keeps_its_counts(old):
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


@FORMAT_2
def test_every_case_of_format_2_keeps_its_counts_and_no_other_file_changes(old):
    before = {path: path.read_bytes() for path in old.glob("runs/**/*-seed*/**/*") if path.is_file()}
    assert {"folds", "studies", "member-runs"} <= {part for path in before for part in path.parts}
    assert call("board", old / "runs") == 0
    for path, content in before.items():
        if path.parent.name == "evaluations":
            then, now = json.loads(content), json.loads(path.read_bytes())
            assert now["scores"] == then["scores"] and now["shifts"].keys() == then["shifts"].keys()
            assert all(now["shifts"][name].items() >= own.items() for name, own in then["shifts"].items())
            assert all(own.items() >= case.items() for own, case in zip(now["cases"], then["cases"], strict=True))
        elif path.name != "record.json":
            assert path.read_bytes() == content


@FORMAT_1
def test_models_of_format_1_predict_as_they_did_and_their_new_scores_replace_the_old(old):
    before = {row["run"]: row for row in board_of(old / "runs") if row["rank"] and row["split_by"] == "manifest"}
    assert histobench("runs", "drop", "darkness (rate=0.5 shift=0.0)", "--yes", cwd=old).returncode == 0
    done = histobench("run", "from_run=runs", *PHANTOM, cwd=old)
    assert done.returncode == 0 and "has no fingerprint" in done.stderr
    rows = [row for row in new_board(old / "runs") if row["run"] in before]
    scores = {
        status: {row["name"]: float(row["score"]) for row in rows if row["status"] == status}
        for status in ("complete", "replaced")
    }
    assert len(scores["complete"]) == 6 and scores["complete"] == pytest.approx(scores["replaced"], abs=0.01)


@FORMAT_2
def test_models_of_format_2_draw_the_same_maps_and_one_that_was_pointed_to_is_brought_in(old):
    def check(maps):
        run = old / maps.relative_to(old / "maps")
        assert call("predict", run, old / "image.png", "--mpp", 0.5, "--probabilities", "--out", maps / "now") == 0
        then, now = (tifffile.imread(each / "image.probabilities.tif").astype(int) for each in (maps, maps / "now"))
        assert np.abs(then - now).mean() < 0.5 < then.std()  # of 255, and another CPU may round otherwise

    assert call("board", old / "runs") == call("board", old / "transferred") == 0
    own = list(old.glob("maps/runs/*"))
    assert len(own) == 4
    for maps in own:
        check(maps)
    shutil.rmtree(old / "runs")
    check(next(old.glob("maps/transferred/*")))


@FORMAT_2
def test_a_run_whose_model_is_gone_keeps_its_scores(old, capsys):
    (before,) = board_of(old / "transferred")
    shutil.rmtree(old / "runs")
    assert [(row["rank"], row["score"]) for row in new_board(old / "transferred")] == [("1", before["score"])]
    assert not records_of(old / "transferred")[0].has_weights


@BOTH
def test_a_repeated_study_reports_the_same_scores(old):
    before = table_of((folder := old / "runs/studies/losses") / "report.csv")
    keys = "method=darkness", "budget=smoke", "method.loss=ce,dice", "augment.density=0", "augment.sharpen=0"
    done = histobench("study", "losses", *keys, *PHANTOM, cwd=old)
    assert done.returncode == 0
    after = table_of(max(folder.glob("report*.csv"), key=lambda path: len(path.name)))
    assert after == before


@BOTH
@pytest.mark.parametrize("pattern", ["runs/*seed1*", "transferred/*seed0*"])
def test_a_kill_at_any_write_of_the_migration_loses_nothing(old, pattern, monkeypatch):
    (original,) = old.glob(pattern)
    expected, write = Run(original).read(), runs.write_text
    statistics = {each.id: Run(original).statistics(each) for each in expected.evaluations}
    writes = len(list(Run(original).texts(*expected.requests, *expected.evaluations, expected.model)))
    for allowed in range(writes):
        run, left = Run(shutil.copytree(original, original.with_name(f"copy-{allowed}"))), [*range(allowed)]
        with monkeypatch.context() as patch, pytest.raises(IndexError):
            patch.setattr(runs, "write_text", lambda *given, left=left: [left.pop(), write(*given)])
            run.migrate()
        assert run.is_earlier and run.read() == expected
        run.migrate()
        assert run.read().is_whole and run.model.is_dir() and run.read().requests == expected.requests
        assert {each.id: run.statistics(each) for each in run.read().evaluations} == statistics


@BOTH
def test_a_read_only_folder_is_read_exported_and_scored_again(old):
    files = {path: path.read_bytes() for path in old.glob("runs/**/*") if path.is_file()}
    subprocess.run(["chmod", "-R", "a-w", old / "runs"], check=True)
    for arguments in ["board"], ["board", "--export", "new"], ["run", "from_run=runs/constant", "out=again", *PHANTOM]:
        done = subprocess.run(
            bound_by_permissions(command(*arguments)), cwd=old, env=environment(), capture_output=True, text=True
        )
        assert done.returncode == 0 and re.search(r"constant .* 0\.496", done.stdout), done.stderr
    assert formats(old / "new") == {FORMAT}
    assert {path: path.read_bytes() for path in old.glob("runs/**/*") if path.is_file()} == files


@FORMAT_2
def test_its_tables_are_renewed_and_the_users_are_kept(old):
    (old / "runs/patients.csv").write_text("my,own\n")
    edit(old / "runs/board.tex", "Rank", "Place")
    assert call("board", old / "runs", "--columns", "score") == 0 and "Rank" not in (old / "runs/board.md").read_text()
    assert sorted(path.name for path in old.glob("runs/*-2.*")) == ["board-2.tex", "patients-2.csv"]
