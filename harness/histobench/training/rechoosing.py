"""`from_run` with `score=`: a model of its own, with the weights of a trained one and another decision."""

import dataclasses
import shutil
import time

from histobench.events import Send
from histobench.files import write_text
from histobench.inference.decisions import DECISION
from histobench.inference.loading import load, trained_model
from histobench.planning.plan import Plan
from histobench.store import FINGERPRINT, Fit, identity
from histobench.training.choosing import choose
from histobench.training.fitting import chosen_on_val
from histobench.training.judging import Judge


def rechoose(plan: Plan, send: Send) -> Fit:
    assert plan.origin and plan.model.recipe.goal
    run = plan.run
    source = trained_model(plan.origin)
    setup = dataclasses.replace(plan.setup, training=False)
    assert source.fit
    method = load(plan.origin, source, plan.evaluations[0].method.options, setup, decided=False).method
    began = time.perf_counter()
    judge = Judge(plan, plan.model.recipe.goal, method, send)
    judge.check()
    decision = choose(judge)
    decision.apply_to(method)
    for folder in run.model, run.inputs:  # of an attempt that broke off
        shutil.rmtree(folder, ignore_errors=True)
    run.link(plan.origin.holder(), "model", "inputs")
    write_text(run.model / DECISION, decision.model_dump_json())
    checksums = {name: each for name, each in run.checksums().items() if name != f"model/{FINGERPRINT}"}
    work_s = source.fit.cost.work_s + time.perf_counter() - began
    earlier = [each for each in source.fit.chosen_on_val if each == "checkpoint"]
    return source.fit.model_copy(
        update={
            "cost": source.fit.cost.model_copy(update={"work_s": work_s}),
            "threshold": method.threshold,
            "class_weights": decision.class_weights,
            "chosen_on_val": [*earlier, *chosen_on_val(method, is_trained=False, has_chosen=True)],
            "checksums": checksums,
            "weights": identity.weights_id(checksums),
        }
    )
