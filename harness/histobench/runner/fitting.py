"""Train a method, and save it."""

import shutil
import time

import numpy as np

from histobench.api import Augmentation, Method
from histobench.files import atomic
from histobench.records import Fit, Run
from histobench.runner.checkpoints import Checkpoints, Spent
from histobench.runner.choices import create
from histobench.runner.clock import start
from histobench.runner.context import FitContext, seed_globals
from histobench.runner.data import has_fit
from histobench.runner.events import Send
from histobench.runner.plan import Plan
from histobench.runner.sharing import Claim

MAX_WORKERS = 8
RECEIPT = ".fit.json"
"""Saved with the model, so that a job that dies before its record is written has lost nothing."""


def fit(plan: Plan, claim: Claim, send: Send) -> Fit:
    """Leave the run with its model: trained, taken from another run, or already there."""
    if not plan.run.model.exists():
        if plan.job.from_run:
            with atomic(plan.run.model) as folder:
                shutil.copytree(Run(plan.job.from_run).model, folder, symlinks=True)
        else:
            _train(plan, claim, send)
    shutil.rmtree(plan.run.checkpoints, ignore_errors=True)
    return Fit.model_validate_json((plan.run.model / RECEIPT).read_bytes())


def _train(plan: Plan, claim: Claim, send: Send) -> None:
    config = plan.record.config
    seed_globals(config.seed)
    method: Method = create("method", config.method)
    augmentation: Augmentation = create("augmentation", config.augment)
    if config.steps:  # its imports are start-up, not training
        augmentation.apply(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8), np.random.default_rng(0))
    clock = start(method, plan.setup, claim)
    val = plan.open("val")
    began = time.perf_counter()

    def spent() -> Spent:
        work_s = time.perf_counter() - began - sum(context.startups_s)
        return Spent(work_s=work_s, shared=clock.was_shared(), hardware=clock.hardware())

    checkpoints = Checkpoints(plan.run.checkpoints, plan.job.checkpoint_s, spent)
    context: FitContext = FitContext(
        **vars(plan.setup),
        seed=config.seed,
        steps=config.steps,
        augmentation=augmentation,
        workers=plan.job.workers if plan.job.workers is not None else _workers(clock.device.kind, claim),
        method=method,
        val=val,
        block_px=plan.job.block_px,
        send=send,
        checkpoints=checkpoints,
        precision=clock.device.precision,
    )
    is_untrained = has_fit(type(method)) and not plan.facts["train"]
    if is_untrained:
        method.load(plan.run.model, plan.setup)
    else:
        method.fit(plan.open("train"), val, context)
    clock.device.synchronise()
    total = checkpoints.spent()
    cost = clock.cost(total.work_s).model_copy(update=dict(total))
    cost.startup_s += sum(context.startups_s)
    receipt = Fit(cost=cost, curves=context.curves, threshold=method.threshold, parameters=method.parameter_count())
    with atomic(plan.run.model) as folder:
        folder.mkdir()
        if not is_untrained:
            method.save(folder)
        (folder / RECEIPT).write_text(receipt.model_dump_json())


def _workers(device: str, claim: Claim) -> int:
    """On a CPU, the network needs the cores more. Beside a GPU, one core queues its work."""
    return 0 if device == "cpu" else min(MAX_WORKERS, len(claim.cores) - 1)
