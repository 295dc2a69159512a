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


def with_slurm(folder, **scripts):
    """An environment in which Slurm's commands are these lines of shell. `scontrol` notes what it was asked."""
    scripts = {"sbatch": "echo Submitted batch job 7", "srun": "", "sacct": "", "squeue": "", "scontrol": ""} | scripts
    scripts["scontrol"] = f'echo "$@" >> {folder}/asked; {scripts["scontrol"]}'
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return environment(PATH=f"{folder}/bin:{os.environ['PATH']}")


def submit_and_leave(data, *arguments, env):
    """Returns the folder that a node's job is started with."""
    submitter = start(data, *arguments, env=env)
    try:
        wait_for(lambda: any(data.parent.glob("runs/.sweeps/*/.submitit/7/7_submitted.pkl")))
    finally:
        submitter.kill()
        submitter.communicate()
    return next(data.parent.glob("runs/.sweeps/*/.submitit")) / "%j"


@needs_proc
@pytest.mark.parametrize(
    ("sent", "scontrol", "requeued"),
    [
        (signal.SIGTERM, "echo JobState=COMPLETING PreemptTime=2027-01-01T10:00:00", True),
        (signal.SIGTERM, "[ $1 = show ] && echo JobState=PENDING Reason=BeginTime PreemptTime=None", True),
        (signal.SIGUSR2, "echo JobState=RUNNING PreemptTime=None", True),
        (signal.SIGTERM, "echo JobState=COMPLETING PreemptTime=None", False),
    ],
    ids=["preempted", "requeued by Slurm itself", "out of time", "cancelled"],
)
def test_slurm_queues_a_stopped_job_again_and_it_ends_in_the_same_model(data, tmp_path, sent, scontrol, requeued):
    env = with_slurm(tmp_path, scontrol=scontrol)
    folder = submit_and_leave(data, *SLOW, "hydra/launcher=slurm_cpu", env=env)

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


def test_a_command_submits_nothing_while_slurm_still_has_its_jobs(data, tmp_path):
    keys, refusing = (*SLOW, "hydra/launcher=slurm_cpu"), "echo 'sbatch: error: invalid partition' >&2; exit 1"
    submit_and_leave(data, *keys, env=with_slurm(tmp_path))
    env = with_slurm(tmp_path, sbatch=refusing, squeue="echo 5; echo 7")
    assert "`scancel 7`" in run_on(data, "-m", *keys, "threads=3", env=env, succeeds=False).stderr
    env = with_slurm(tmp_path, sbatch=refusing, squeue="echo Socket timed out >&2; exit 1")
    assert "Socket timed out" in run_on(data, "-m", *keys, env=env, succeeds=False).stderr
    for queue, more in ("echo 7", ["seed=1"]), ("echo 5", []):  # other runs, or the jobs have left the queue
        env = with_slurm(tmp_path, sbatch=refusing, squeue=queue)
        said = run_on(data, "-m", *keys, *more, env=env, succeeds=False).stderr
        assert "Slurm did not accept the jobs: sbatch: error: invalid partition" in said and "lost" not in said


def test_under_slurm_gpu_a_job_on_a_node_without_a_usable_card_stops(data, tmp_path):
    env = with_slurm(tmp_path)
    folder = submit_and_leave(data, *SLOW, "hydra/launcher=slurm_gpu", env=env)
    command = [sys.executable, "-P", "-m", "submitit.core._submit", folder]
    subprocess.run(command, cwd=tmp_path, env=env | {"SLURM_JOB_ID": "7", "SUBMITIT_EXECUTOR": "slurm"})
    assert b"no NVIDIA GPU that can be used" in next(folder.parent.glob("7/*result.pkl")).read_bytes()
    assert not records_of(tmp_path / "runs")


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
