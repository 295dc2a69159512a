"""The Hydra app."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from submitit.core.utils import UncompletedJobError

from histobench.board.publish import write_csv
from histobench.errors import UserError
from histobench.progress import console
from histobench.runner.job import Job
from histobench.runner.machine import require_gpu
from histobench.runner.plan import check_all, make_plan
from histobench.sweep.compose import CONFIG_MODULE, as_job, compose_jobs
from histobench.sweep.groups import register
from histobench.sweep.overrides import for_hydra
from histobench.sweep.slurm import by_device, requeued_if_stopped
from histobench.sweep.tracking import execute_tracked


class JobFailed(Exception):
    """Tells Hydra, and so the exit code, of a job whose reason has been printed and recorded."""


def run_sweep(arguments: Sequence[str], multirun: bool) -> tuple[bool, list[Path]]:
    """Check every job, then run them all. Returns whether all are complete, and the folders that hold their runs."""
    sweeps, jobs = checked_jobs(arguments, multirun)
    check_all(jobs)
    complete = [call_hydra(["--multirun"] * multirun + overrides) for overrides in sweeps]
    return all(complete), list(dict.fromkeys(job.out for job in jobs))


def checked_jobs(arguments: Sequence[str], multirun: bool) -> tuple[list[list[str]], list[Job]]:
    """The overrides of each call of Hydra, and the jobs of them all."""
    overrides = for_hydra([f"sweep={datetime.now():%Y-%m-%d_%H-%M-%S}", *arguments], multirun)
    # Read here, because joblib sets it anew in its workers, and the number of threads changes a model's rounding.
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        overrides.insert(0, f"++threads={threads}")
    jobs, launcher = compose_jobs(overrides, multirun)
    if not multirun and not launcher._target_.endswith("BasicLauncher"):
        raise UserError("Hydra uses a launcher only in a sweep. Add -m.")
    if launcher._target_.endswith("SlurmLauncher"):
        return by_device(overrides, jobs, launcher), jobs
    if any(job.device == "cuda" for job in jobs):
        require_gpu()
    return [overrides], jobs


def call_hydra(arguments: Sequence[str]) -> bool:
    register()
    app = hydra.main(config_path=f"pkg://{CONFIG_MODULE}", config_name="config", version_base="1.3")(_run_job)
    with mock.patch.object(sys, "argv", ["histobench", *arguments]), mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        try:
            app()
        except JobFailed:
            return False
        except UncompletedJobError as error:
            console.print(f"A job was lost. The same command carries it on.\n{str(error).splitlines()[0]}")
            return False
        except HydraException as error:
            raise UserError(str(error)) from None
    return True


def _run_job(config: DictConfig) -> None:
    if not HydraConfig.get().launcher._target_.endswith("BasicLauncher"):
        console.is_interactive = False  # the bars of several jobs would overwrite each other
    job = as_job(config)
    if job.device == "cuda" and job.can_use_gpu:
        require_gpu()
    with requeued_if_stopped():
        outcome = execute_tracked(make_plan(job))
    if not outcome.skipped and HydraConfig.get().mode == RunMode.MULTIRUN:
        write_csv(job.out)
    if outcome.status != "complete":
        raise JobFailed
