"""The process of one job. Its output goes to the run's log, and its events to the process that started it."""

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from histobench import discovery
from histobench.api import Device
from histobench.errors import UserError
from histobench.events import Failed, Send
from histobench.inference.loading import predicts_as_it_did, setup_for
from histobench.machine.sharing import Claim
from histobench.memory import reuse_freed_memory
from histobench.planning.choices import create
from histobench.planning.plan import Plan, current_code
from histobench.scoring.evaluating import evaluate
from histobench.store import Evaluation, Run
from histobench.training.fitting import fit
from histobench.training.rechoosing import rechoose


def main() -> None:
    for warning in signal.SIGUSR1, signal.SIGUSR2:  # a scheduler's, and meant for the process that watches us
        signal.signal(warning, signal.SIG_IGN)
    reuse_freed_memory()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(OSError):  # when memory runs out, Linux should take this process and spare the sweep
        Path("/proc/self/oom_score_adj").write_text("1000")
    parent = Connection(int(sys.argv[1]))
    os.set_inheritable(parent.fileno(), False)
    try:
        while True:
            work = parent.recv()
            work(send=parent.send)
            parent.send(None)  # that piece of work is done
    except BaseException as error:
        with contextlib.suppress(OSError):  # the reason may be that the log's disk is full
            traceback.print_exc()
        parent.send(Failed(reason_for(error)))
    os._exit(0)  # a plugin's threads must not keep a failed job alive


def train_and_score(plan: Plan, wanted: list[Evaluation], claim: Claim, send: Send) -> None:
    plugins = [("method", wanted[0].method), *(("metric", metric) for metric in wanted[0].metrics)]
    if plan.model.recipe.steps and not (plan.model.fit or plan.origin):
        plugins.append(("augmentation", plan.model.recipe.augment))
    for kind, choice in plugins:
        if current_code(discovery.find(kind, choice.name)) != choice.code:
            raise UserError(f"The {kind} '{choice.name}' was edited while this job waited. Repeat the command.")
    if not plan.model.fit:
        plan.model.fit = rechoose(plan, send) if plan.origin else fit(plan, claim, send)
        send(plan.model.fit)
    for evaluation in evaluate(plan, wanted, claim, send):
        send(evaluation)


def tell_agreement(plan: Plan, runs: Sequence[Run], claim: Claim, send: Send) -> None:
    """Whether all the runs' models predict as their fingerprints say."""
    models = {run: run.read().model for run in runs}
    send(all(predicts_as_it_did(run, model, setup_for(model, plan.setup.device)) for run, model in models.items()))


def tell_device(plan: Plan, claim: Claim, send: Send) -> None:
    device = create("method", plan.job.method).start(plan.setup)
    send(Device(device.kind, why_not_gpu=device.why_not_gpu))  # its own class could import a framework


def reason_for(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"A plugin called sys.exit({error.code!r})."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def _die_with_parent() -> None:
    """The parent holds our standard input open for as long as it lives. Our own workers go with us."""
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
