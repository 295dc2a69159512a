"""Train a method, and save it."""

import shutil
import time
import uuid
from pathlib import Path

import numpy as np

from histobench import discovery
from histobench.api import Augmentation, Method
from histobench.events import Send
from histobench.files import atomic
from histobench.inference.loading import stored_options
from histobench.machine.clock import start
from histobench.machine.sharing import Claim
from histobench.planning.choices import create
from histobench.planning.plan import Plan
from histobench.store import Fit
from histobench.training.checkpoints import Checkpoints, Curves, Spent
from histobench.training.context import FitContext, seed_globals

MAX_WORKERS = 8


def fit(plan: Plan, claim: Claim, send: Send) -> Fit:
    """Train the plan's model, and save it in the run's folder."""
    recipe, run = plan.model.recipe, plan.run
    _prepare_folder(plan)
    seed_globals(plan.model.seed)
    method: Method = create("method", recipe.method, **stored_options(run, plan.model, {}))
    clock = start(method, plan.setup, claim)
    if recipe.steps:
        augmentation: Augmentation = create("augmentation", recipe.augment)
        # Its imports are start-up, not training.
        augmentation.apply(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8), np.random.default_rng(0))
    val, began, startups_s = plan.open("val"), time.perf_counter(), list[float]()

    def spent() -> Spent:
        work_s = time.perf_counter() - began - sum(startups_s)
        return Spent(work_s=work_s, shared=clock.was_shared(), hardware=clock.hardware())

    checkpoints, curves = Checkpoints(run.checkpoints, plan.job.checkpoint_s, spent), Curves()
    if recipe.steps:
        context = FitContext(
            **vars(plan.setup),
            seed=plan.model.seed,
            steps=recipe.steps,
            augmentation=augmentation,
            workers=plan.job.workers if plan.job.workers is not None else _workers(clock.device.kind, claim),
            method=method,
            val=val,
            block_px=plan.job.block_px,
            send=send,
            checkpoints=checkpoints,
            precision=clock.device.precision,
            curves=curves,
            startups_s=startups_s,
        )
        method.fit(plan.open("train"), val, context)
    elif method.trains():  # it works without labels too
        method.load(run.model, plan.setup)
    clock.device.synchronise()
    total = checkpoints.spent()
    cost = clock.cost(total.work_s).model_copy(update=dict(total))
    cost.startup_s += sum(startups_s)
    with atomic(run.model) as folder:
        folder.mkdir()
        if recipe.steps or not method.trains():
            method.save(folder)
    parameters, checksums = method.parameter_count(), run.checksums()
    return Fit(cost=cost, curves=curves, threshold=method.threshold, parameters=parameters, checksums=checksums)


def _prepare_folder(plan: Plan) -> None:
    """Set aside a damaged model, which the user may have edited, and copy the files that the options name."""
    run, method = plan.run, plan.model.recipe.method
    if run.model.exists():
        run.model.rename(run.folder / f"damaged-model-{uuid.uuid4().hex[:8]}")
    shutil.rmtree(run.inputs, ignore_errors=True)
    for name in discovery.stored_paths(discovery.find("method", method.name).load()) & method.files.keys():
        source = Path(method.options[name])
        with atomic(run.inputs / name / source.name) as draft:
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, draft)


def _workers(device: str, claim: Claim) -> int:
    """On a CPU, the network needs the cores more. Beside a GPU, one core queues its work."""
    return 0 if device == "cpu" else min(MAX_WORKERS, len(claim.cores) - 1)
