"""Sweeps that meet failures, kills, other jobs and full disks."""

import errno
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

import histobench
from histobench.machine.sharing import claim
from scenes import board_of, counts_of, environment, outcome_of, records_of, run_on, start, wait_for

DARKNESS = "method=darkness", "augment=none"


def test_each_kind_of_failure_leaves_a_row_and_the_others_finish(data):
    reasons = {
        "raise": "RuntimeError: no luck",
        "exit": "sys.exit(0)",
        "kill": "want of memory",
        "diverge": "diverged",
        "blank": "returned NaN",
        "none": "",
    }
    sweep = "-m", "method=faulty", "augment=none", "budget=smoke", f"method.fault={','.join(reasons)}"
    run_on(data, *sweep, succeeds=False, real=True)
    rows = {row["variant"].removeprefix("fault="): row for row in board_of(data.parent / "runs")}
    for fault, reason in reasons.items():
        assert (rows[fault]["status"], rows[fault]["rank"]) == (("failed", "") if reason else ("complete", "1"))
        assert reason in rows[fault]["reason"] and bool(rows[fault]["score"]) == (not reason)
        assert "about to go wrong" in (data.parent / "runs" / rows[fault]["log"]).read_text()


def test_repeating_skips_the_finished_and_retries_the_failed(data):
    sweep = "-m", "method=faulty", "augment=none", "budget=smoke", "method.fault=none,raise"
    run_on(data, *sweep, succeeds=False)
    assert run_on(data, *sweep, env=environment(MENDED="1")).stderr.count("already done") == 1
    assert [row["status"] for row in board_of(data.parent / "runs")] == ["complete"] * 2


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_training_resumes_from_its_checkpoint(data, tmp_path, interruption):
    arguments = *DARKNESS, "budget.steps=40", "method.pause_s=0.03", "checkpoint_s=0"
    process = start(data, *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: any(tmp_path.glob("runs/*/checkpoints/step-*")))
    process.send_signal(interruption)
    assert "Traceback" not in process.communicate()[1] and process.returncode
    run_on(data, *arguments)
    run_on(data, *arguments, "out=unbroken")
    (log,) = tmp_path.glob("runs/*/log.txt")
    assert "Resuming after step" in log.read_text() and not (log.parent / "checkpoints").exists()
    assert outcome_of(tmp_path / "runs") == outcome_of(tmp_path / "unbroken")


def test_20_kills_at_random_moments_end_in_the_counts_of_an_unbroken_sweep(data, tmp_path):
    arguments = *DARKNESS, "budget.steps=30", "method.pause_s=0.02", "checkpoint_s=0", "seed=range(5)", "metrics=[dice]"
    run_on(data, "-m", *arguments, "out=unbroken")
    rng, out = random.Random(0), tmp_path / "runs"
    for kill in range(20):
        # Every other kill waits for a checkpoint. The rest also fall before the training and between the jobs.
        sign = "*/checkpoints/step-*" if kill % 2 else "*/requests/*"
        before, process = set(out.glob(sign)), start(data, *arguments)
        wait_for(lambda s=sign, b=before, p=process: set(out.glob(s)) - b or p.poll() is not None)
        time.sleep(rng.uniform(0, 0.5))
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL and not any(record.damage for record in records_of(out))
    run_on(data, "-m", *arguments)
    assert outcome_of(out) == outcome_of(tmp_path / "unbroken") and len(records_of(out)) == 5
    assert any("Resuming" in log.read_text() for log in out.glob("*/log.txt"))
    assert not list(out.glob("**/.draft-*"))


def test_commands_that_share_a_folder_lose_nothing_and_train_each_model_once(data, tmp_path):
    processes = [start(data, *DARKNESS, "budget=smoke", f"seed={seeds}") for seeds in ("0,1,2", "0,2,3", "3,1,4")]
    said = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert said.count("already done") == 4
    assert [row["seeds"] for row in board_of(tmp_path / "runs")] == ["5"]


def test_a_write_that_finds_no_room_loses_nothing_finished(data, tmp_path):
    run_on(data, *DARKNESS, "budget=smoke")
    before = {path: path.read_bytes() for path in tmp_path.glob("runs/darkness*/**/*.json")}
    board = board_of(tmp_path / "runs")
    more = *DARKNESS, "budget=smoke", "seed=0,1", "metrics=[dice]"
    limit = min(path.stat().st_size for path in tmp_path.glob("runs/*/requests/*.json")) // 2
    process = start(data, *more, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    said = process.communicate()[1]
    assert process.returncode == 1 and os.strerror(errno.EFBIG) in said and "Traceback" not in said
    assert {path: path.read_bytes() for path in before} == before and board_of(tmp_path / "runs") == board
    run_on(data, "-m", *more)
    assert [(row["status"], row["seeds"]) for row in board_of(tmp_path / "runs")] == [("complete", "2")]


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_launchers_run_jobs_side_by_side_and_their_times_are_marked(data, tmp_path, launcher):
    arguments = "-m", "method=faulty", "augment=none", "budget.steps=30", "method.pause_s=0.1"
    done = run_on(data, *arguments, "seed=0,1", "method.fault=none,raise", *launcher, succeeds=False, real=True)
    complete, *failed = board_of(tmp_path / "runs")
    assert (complete["seeds"], complete["shared"], [row["status"] for row in failed]) == ("2", "true", ["failed"] * 2)
    assert "shared the device" in done.stdout
    run_on(data, *arguments, "out=alone")
    assert board_of(tmp_path / "alone")[0]["shared"] == "false"
    assert counts_of(records_of(tmp_path / "alone")[0]) in [counts_of(each) for each in records_of(tmp_path / "runs")]


def test_jobs_take_a_gpu_each_until_there_are_too_few():
    gpus = ["GPU-a", "GPU-b"]
    with claim([0], gpus) as first:
        with claim([1], gpus) as second:
            assert (first.gpu, second.gpu) == ("GPU-a", "GPU-b")
            assert not any(each.was_shared(device) for each in (first, second) for device in ("cpu", "cuda"))
            with claim([1], gpus) as third:
                assert third.was_shared("cuda")
            assert [each.was_shared("cuda") for each in (first, second)] == [True, False]
            assert [each.was_shared("cpu") for each in (first, second)] == [False, True]
        with claim([1], gpus) as later:
            assert later.gpu == "GPU-b" and not later.was_shared("cuda")


def test_python_runs_the_same_job_and_returns_the_board(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    board = histobench.run(
        dataset="folder", method="constant", seed=[0, 1], out=Path("a, b"), options={"dataset.root": data}
    )
    assert (board.method.tolist(), board.seeds.tolist(), board["rank"].tolist()) == (["constant"], [2], [1])
    assert board.score[0] == pytest.approx(float(board_of(tmp_path / "a, b")[0]["score"]), abs=1e-6)
    assert "already done" in run_on(data, "method=constant", "out=a, b").stderr
    assert histobench.read_board("a, b").equals(board)
    with pytest.raises(histobench.UserError, match="Did you mean 'constant'"):
        histobench.run(method="konstant")
