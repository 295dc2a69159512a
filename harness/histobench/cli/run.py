"""`histobench run`."""

import yaml

from histobench.cli import board
from histobench.errors import UserError
from histobench.sweep.compose import compose_jobs
from histobench.sweep.launch import call_hydra, run_sweep
from histobench.sweep.overrides import for_hydra


def main(arguments: list[str], multirun: bool, cfg: str | None = None) -> int:
    for flag in (argument for argument in arguments if argument.startswith("-")):
        raise UserError(f"Unknown flag {flag}. Settings are KEY=VALUE; see `histobench run --help`.")
    if cfg == "job":
        jobs, _ = compose_jobs(for_hydra(arguments, multirun), multirun)
        print(yaml.safe_dump_all([job.as_config() for job in jobs], sort_keys=False, allow_unicode=True), end="")
        return 0
    if cfg:
        return int(not call_hydra([*for_hydra(arguments, multirun), "--cfg", cfg]))
    complete, outs = run_sweep(arguments, multirun)
    return max([int(not complete), *map(board.main, outs)])
