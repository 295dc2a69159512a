"""Hydra in, typed jobs out. No other package sees Hydra or reads an override string."""

import os
from datetime import datetime

from histobench.errors import UserError
from histobench.execution.sweep import Launcher
from histobench.planning.job import Job
from histobench.settings.arguments import Sweep, read_arguments, read_options
from histobench.settings.compose import jobs_of
from histobench.settings.launchers import hydra_yaml, launcher_of


def jobs_and_launcher(sweep: Sweep) -> tuple[list[Job], Launcher | None]:
    # Threads are read here, because joblib sets them anew in its workers, and their number changes a model's rounding.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    usual = {"sweep": f"{datetime.now():%Y-%m-%d_%H-%M-%S}"}
    if threads.isdecimal():
        usual["threads"] = threads
    combinations = Sweep(usual | sweep.fixed, sweep.swept).combinations()
    if for_hydra := [key for key in sweep.swept if key.lstrip("+").startswith("hydra")]:
        raise UserError(f"{for_hydra[0]} takes one value, for the whole sweep.")
    jobs = jobs_of(combinations)
    return jobs, launcher_of(combinations[0], jobs[0].out)
