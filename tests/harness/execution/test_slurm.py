"""Jobs under a scheduler. Slurm's commands and NVIDIA's driver are stand-ins here."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import pytest

from histobench.machine import hardware as machine
from histobench.settings import jobs_and_launcher, read_arguments
from histobench.settings.compose import composed, hydra_context
from histobench.store import Hardware
from histobench.training.checkpoints import Checkpoints, Spent
from scenes import environment, install, outcome_of, records_of, run_on, start, wait_for

SLOW = "method=darkness", "augment=flips", "budget.steps=30", "method.pause_s=0.05", "checkpoint_s=999", "workers=1"


def family_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family_of(int(child)))]


def wait_for_training(pid):
    """The job's process forks its worker just before the loop, and then catches SIGTERM."""

    def is_training():
        family = family_of(pid)
        status = Path(f"/proc/{family[-2]}/status").read_text() if len(family) >= 3 else "SigCgt: 0"
        return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1

    wait_for(is_training)


needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@needs_proc
def test_sigterm_leaves_a_checkpoint_and_no_failure(data, tmp_path):
    process = start(data, *SLOW)
    wait_for_training(process.pid)
    process.terminate()
    assert "Interrupted" in process.communicate()[1] and process.returncode == 143
    assert len(list(tmp_path.glob("runs/*/checkpoints/step-*"))) == 1
    assert {each.status for each in records_of(tmp_path / "runs")[0].evaluations} == {"running"}


@needs_proc
@pytest.mark.parametrize(
    ("sent", "shown", "requeued"),
    [
        (signal.SIGTERM, "JobState=COMPLETING PreemptTime=2027-01-01T10:00:00", True),
        (signal.SIGUSR2, "JobState=RUNNING PreemptTime=None", True),
        (signal.SIGTERM, "JobState=COMPLETING PreemptTime=None", False),
    ],
    ids=["preempted", "out of time", "cancelled"],
)
def test_slurm_queues_a_stopped_job_again_and_it_ends_in_the_same_model(data, tmp_path, sent, shown, requeued):
    scripts = {"sbatch": "echo Submitted batch job 7", "srun": "", "sacct": ""}
    scripts["scontrol"] = f'echo "$@" >> {tmp_path}/asked; echo {shown}'
    (tmp_path / "bin").mkdir()
    for name, script in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    env = environment(PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    submitter = start(data, *SLOW, "hydra/launcher=slurm_cpu", env=env)
    try:
        wait_for(lambda: any(tmp_path.glob("runs/.sweeps/*/.submitit/7/7_submitted.pkl")))
    finally:
        submitter.kill()
        submitter.communicate()
    folder = next(tmp_path.glob("runs/.sweeps/*/.submitit")) / "%j"

    def on_a_node():
        command = [sys.executable, "-P", "-m", "submitit.core._submit", folder]
        return subprocess.Popen(command, cwd=tmp_path, env=env | {"SLURM_JOB_ID": "7", "SUBMITIT_EXECUTOR": "slurm"})

    job = on_a_node()
    wait_for_training(job.pid)
    for pid in reversed(family_of(job.pid)):  # Slurm signals every process of the job
        os.kill(pid, sent)
    assert job.wait() and ("requeue 7" in (tmp_path / "asked").read_text()) == requeued
    assert any(tmp_path.glob("runs/*/checkpoints/step-*")) and not any(folder.parent.glob("7/*result.pkl"))
    if sent == signal.SIGTERM and requeued:
        assert on_a_node().wait() == 0 and "Resuming" in next(tmp_path.glob("runs/*/log.txt")).read_text()
        run_on(data, *SLOW, "out=unbroken")
        assert outcome_of(tmp_path / "runs") == outcome_of(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["method=blob,vit,constant", "hydra/launcher=slurm_gpu"], [(["blob", "constant"], None), (["vit"], 1)]),
        (["method=vit", "device=cpu", "hydra/launcher=slurm_gpu"], [(["vit"], None)]),
        (["method=blob", "hydra/launcher=slurm_gpu", "hydra.launcher.gpus_per_node=2"], [(["blob"], None)]),
        (["method=blob,vit", "hydra/launcher=slurm_cpu"], [(["blob", "vit"], None)]),
    ],
)
def test_only_jobs_that_can_use_a_gpu_ask_slurm_for_one(arguments, expected):
    jobs, launcher = jobs_and_launcher(read_arguments(arguments, multirun=True))
    with hydra_context():
        launches = [
            ([jobs[number].method.name for number in numbers], composed([*launcher.overrides, *more]).hydra.launcher)
            for numbers, more in launcher.groups([job.can_use_gpu for job in jobs])
        ]
    assert [(methods, asked.gpus_per_node) for methods, asked in launches] == expected
    assert all(asked.max_num_timeout == 20 for _, asked in launches)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("0,1,2", [f"GPU-{UUID(int=1)}", f"MIG-{UUID(int=3)}", f"MIG-{UUID(int=4)}"]),
        ("MIG-a,MIG-b", ["MIG-a", "MIG-b"]),
    ],
)
def test_the_slices_of_one_card_are_told_apart(monkeypatch, visible, expected):
    def giving(*numbers):
        return lambda name, index: setattr(name, "raw", UUID(int=numbers[index]).bytes)

    driver = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda count: setattr(count._obj, "value", 3),
        cuDeviceGetUuid=giving(1, 2, 2),
        cuDeviceGetUuid_v2=giving(1, 3, 4),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert list(machine.gpus.__wrapped__()) == expected


def test_a_training_that_moved_to_another_card_names_both():
    def on(name, precision):
        hardware = Hardware(device="cuda", name=name, cores=8, backend="torch", precision=precision)
        return Spent(work_s=2, shared=name == "T4", hardware=hardware)

    total = on("A100", "bfloat16").after(on("T4", "float16").after(on("A100", "bfloat16")))
    assert total == on("A100 + T4", "bfloat16 + float16").model_copy(update={"work_s": 6, "shared": True})


def test_a_checkpoint_that_names_no_hardware_resumes(tmp_path):
    (tmp_path / "step-7").mkdir()
    (tmp_path / "step-7/progress.json").write_text('{"step": 7, "work_s": 3, "shared": true, "curves": {}}')
    here = Spent(work_s=2, shared=False, hardware=Hardware(device="cpu", name="", cores=1, backend="", precision=""))
    checkpoints = Checkpoints(tmp_path, 30, lambda: here)
    assert checkpoints.resume(lambda folder: None).step == 7
    assert checkpoints.spent() == Spent(work_s=5, shared=True, hardware=here.hardware)


def test_the_record_holds_what_the_model_used_and_times_downloads_as_start_up(data, tmp_path):
    plugin = """
import time
from histobench.api import Device
from toys import Darkness
class Boastful(Darkness):
    def start(self, setup):
        return Device("cuda", "A card", "torch", "bfloat16")
    def device_used(self):
        return Device("cpu", "", "numpy", "float64")
    def fit(self, train, val, context):
        began = time.perf_counter()
        with context.starting_up():
            time.sleep(1)
        super().fit(train, val, context)
        context.report(1, whole_s=time.perf_counter() - began)
"""
    site = install(tmp_path / "site", "boast", "[histobench.methods]\nboast = boast:Boastful", boast=plugin)
    run_on(data, "method=boast", "augment=none", "budget=smoke", env=environment(site))
    (record,) = records_of(tmp_path / "runs")
    for cost in record.model.fit.cost, record.evaluations[-1].cost:
        assert (cost.hardware.device, cost.hardware.backend, cost.hardware.precision) == ("cpu", "numpy", "float64")
    assert (
        record.model.fit.cost.startup_s >= 1 and record.model.fit.cost.work_s < record.model.fit.curves["whole_s"][0][1]
    )
