"""`histobench run`."""

import yaml

from histobench.cli import board
from histobench.errors import UserError
from histobench.execution.sweep import run_sweep
from histobench.settings import hydra_yaml, jobs_and_launcher, read_arguments


def main(arguments: list[str], multirun: bool, cfg: str | None = None) -> int:
    if flags := [argument for argument in arguments if argument.startswith("-")]:
        raise UserError(f"Unknown flag {flags[0]}. Settings are KEY=VALUE; see `histobench run --help`.")
    sweep = read_arguments(arguments, multirun)
    if cfg == "hydra":
        print(hydra_yaml(sweep.fixed), end="")
        return 0
    jobs, launcher = jobs_and_launcher(sweep)
    if cfg:
        print(yaml.safe_dump_all([job.as_config() for job in jobs], sort_keys=False, allow_unicode=True), end="")
        return 0
    if launcher and not multirun:
        raise UserError("hydra/launcher= takes effect only in a sweep. Add -m.")
    is_complete = all(receipt and receipt.is_complete for receipt in run_sweep(jobs, launcher))
    score = jobs[0].score if all(job.score == jobs[0].score for job in jobs) and is_complete else None
    outs = dict.fromkeys(job.out for job in jobs)
    codes = [board.main(out, score=score or (), fails_on_damage=False) for out in outs]
    return max(codes) if is_complete else 1
