"""Train a method, and save it."""

import shutil

import numpy as np

from histobench.api import Augmentation, Method
from histobench.files import atomic
from histobench.records import Fit
from histobench.runner.clock import start
from histobench.runner.context import FitContext, seed_globals
from histobench.runner.events import Send
from histobench.runner.job import create
from histobench.runner.plan import Plan


def fit(plan: Plan, send: Send) -> Fit:
    config = plan.record.config
    seed_globals(config.seed)
    method: Method = create("method", config.method)
    augmentation: Augmentation = create("augmentation", config.augment)
    if config.steps:  # its imports are start-up, not training
        augmentation.apply(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8), np.random.default_rng(0))
    clock = start(method, plan.setup)
    val = plan.open("val")
    context = FitContext(
        **vars(plan.setup),
        seed=config.seed,
        steps=config.steps,
        augmentation=augmentation,
        method=method,
        val=val,
        block_px=plan.job.block_px,
        send=send,
    )
    with clock.timing() as training:
        method.fit(plan.open("train"), val, context)
    shutil.rmtree(plan.run.model, ignore_errors=True)  # saved by a job that died before its record said so
    with atomic(plan.run.model) as folder:
        folder.mkdir()
        method.save(folder)
    threshold = method.threshold if method.target_only else None
    return Fit(cost=clock.cost(training.seconds), curves=context.curves, threshold=threshold)
