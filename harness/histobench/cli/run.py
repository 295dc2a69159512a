"""`histobench run`: the Hydra app."""

import os
import sys
from unittest import mock

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from histobench.board.publish import refresh
from histobench.cli import board
from histobench.cli.compose import CONFIG_MODULE, as_job, compose_jobs
from histobench.cli.overrides import for_hydra
from histobench.discovery.groups import register
from histobench.errors import UserError
from histobench.runner.execution import execute
from histobench.runner.plan import check_all, make_plan


class JobFailed(Exception):
    """Tells Hydra, and so the exit code, of a job whose reason has been printed and recorded."""


def main(arguments: list[str], multirun: bool) -> int:
    first_flag = next((index for index, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    overrides = [for_hydra(argument, multirun) for argument in arguments[:first_flag]]
    if flags := arguments[first_flag:]:  # Hydra's own, such as --cfg, which run nothing
        if flags[0].partition("=")[0] not in ("--cfg", "-c", "--info", "-i"):
            raise UserError(f"Unknown flag {flags[0]}. Settings are KEY=VALUE; see `histobench run --help`.")
        return _call_hydra([*overrides, *flags])
    jobs = compose_jobs(overrides, multirun)
    check_all(jobs)
    code = _call_hydra(["--multirun"] * multirun + overrides)
    return max([code, *(board.main(out) for out in dict.fromkeys(job.out for job in jobs))])


def _call_hydra(arguments: list[str]) -> int:
    register()
    app = hydra.main(config_path=f"pkg://{CONFIG_MODULE}", config_name="config", version_base="1.3")(_run_job)
    with mock.patch.object(sys, "argv", ["histobench", *arguments]), mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        try:
            app()
        except JobFailed:
            return 1
        except HydraException as error:
            raise UserError(str(error)) from None
    return 0


def _run_job(config: DictConfig) -> None:
    job = as_job(config)
    outcome = execute(make_plan(job))
    if not outcome.skipped:
        refresh(job.out)
    if outcome.status != "complete":
        raise JobFailed
