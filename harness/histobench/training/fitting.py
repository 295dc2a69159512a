"""Train a method, and save it."""

import json
import shutil
import time
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from histobench import discovery
from histobench.api import Augmentation, Method, OpenCase
from histobench.api.training import TrainingNeed, training_of
from histobench.events import Send
from histobench.files import atomic
from histobench.inference.decisions import DECISION
from histobench.inference.loading import join_members, stored_options
from histobench.machine.clock import Clock, start
from histobench.machine.hardware import hardware
from histobench.machine.sharing import Claim
from histobench.planning.choices import create
from histobench.planning.plan import Plan
from histobench.store import Appearance, Chosen, Cost, Fit, Run, identity
from histobench.training.checkpoints import Checkpoints, Curves, Spent
from histobench.training.choosing import choose
from histobench.training.context import FitContext, seed_globals
from histobench.training.features import FeatureCache
from histobench.training.judging import Judge

MAX_WORKERS = 8
SAMPLED_CASES = 24


def fit(plan: Plan, claim: Claim, send: Send) -> Fit:
    """Train the plan's model, and save it in the run's folder."""
    recipe = plan.model.recipe
    run = plan.run
    _prepare_folder(plan)
    seed_globals(plan.model.seed)
    method: Method = create("method", recipe.method, **stored_options(run, plan.model, {}))
    join_members(method, run, plan.setup)
    clock = start(method, plan.setup, claim)
    augmentation: Augmentation = create("augmentation", recipe.augment)
    # Its imports are start-up, not training.
    augmentation.apply(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8), np.random.default_rng(0))
    features = FeatureCache([recipe.method.code, hardware(clock.device).model_dump()], plan.job.cache_gb)
    training = training_of(method)
    is_fitted = bool(recipe.steps) or training is TrainingNeed.ELSEWHERE
    val = [case for case in plan.open("val") if case.is_annotated]
    judge = Judge(plan, recipe.goal, method, send) if recipe.goal else None
    if judge:
        judge.check()
    began = time.perf_counter()
    startups_s: list[float] = []

    def spent() -> Spent:
        work_s = time.perf_counter() - began - sum(startups_s) - features.spent_s
        return Spent(work_s=work_s, shared=clock.was_shared(), hardware=clock.hardware())

    checkpoints = Checkpoints(run.checkpoints, plan.job.checkpoint_s, spent)
    curves = Curves()
    thresholds: list[float] = []
    if is_fitted:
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
            features=features,
            judge=judge,
            precision=clock.device.precision,
            curves=curves,
            startups_s=startups_s,
            thresholds_chosen=thresholds,
        )
        method.fit(plan.open("train"), val, context)
    elif training is TrainingNeed.OPTIONAL:
        method.load(run.model, plan.setup)
    decision = choose(judge) if judge else None
    clock.device.synchronise()
    members = [each.model.fit for each in plan.members if each.model.fit]
    cost = _cost(clock, checkpoints, features, members)
    cost.startup_s += sum(startups_s)
    with atomic(run.model) as folder:
        folder.mkdir()
        if is_fitted or training is TrainingNeed.NONE:
            method.save(folder)
        if decision:
            (folder / DECISION).write_text(decision.model_dump_json())
            decision.apply_to(method)
    parameters = sum(each.parameters or 0 for each in members) or method.parameter_count()
    checksums = run.checksums()
    return Fit(
        cost=cost,
        curves=curves,
        threshold=method.threshold,
        class_weights=decision.class_weights if decision else None,
        chosen_on_val=chosen_on_val(method, bool(recipe.steps and val), bool(thresholds or decision)),
        parameters=parameters,
        appearance=_appearance(plan.open("train")),
        checksums=checksums,
        weights=identity.weights_id(checksums),
    )


def _cost(clock: Clock, checkpoints: Checkpoints, features: FeatureCache, members: Sequence[Fit]) -> Cost:
    """A model that combines others costs what they did together."""
    costs = [each.cost for each in members]
    total = reduce(Spent.after, [Spent(**dict(each)) for each in costs]) if costs else checkpoints.spent()
    cost = clock.cost(total.work_s).model_copy(update=dict(total))
    cost.encode_s = sum(each.encode_s or 0 for each in costs) or features.encode_s
    return cost


def _appearance(train: Sequence[OpenCase]) -> Appearance | None:
    densities = []
    for case in train[:: 1 + len(train) // SAMPLED_CASES]:
        densities.append(case.slide.density)
        case.forget()
    return Appearance.of([case.slide.mpp for case in train], densities) if train else None


def chosen_on_val(method: Method, is_trained: bool, has_chosen: bool) -> list[Chosen]:
    chosen: list[Chosen] = ["checkpoint"] if is_trained and method.chooses_checkpoint else []
    if has_chosen and method.threshold is not None:
        chosen.append("threshold")
    if method.class_weights:
        chosen.append("class weights")
    return chosen


def _prepare_folder(plan: Plan) -> None:
    """Clear what a training that was broken off has left, and copy the files and models that options name."""
    run = plan.run
    method = plan.model.recipe.method
    for folder in run.model, run.inputs:
        shutil.rmtree(folder, ignore_errors=True)
    for name in discovery.stored_paths(discovery.find("method", method.name).load()) & method.files.keys():
        source = Path(method.options[name])
        with atomic(run.inputs / name / source.name) as draft:
            if source.is_dir():
                shutil.copytree(source, draft)
            else:
                shutil.copyfile(source, draft)
    for index, member in enumerate(plan.members):
        copy = Run(run.members / f"{index:03}")
        copy.bring_in(member.run)
        copy.options.write_text(json.dumps(member.options))


def _workers(device: str, claim: Claim) -> int:
    """On a CPU, the network needs the cores more. Beside a GPU, one core queues its work."""
    return 0 if device == "cpu" else min(MAX_WORKERS, len(claim.cores) - 1)
