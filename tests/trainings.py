"""A short training on the phantom, in this process, with a checkpoint after every step."""

from histobench.api import OpenCase, Setup
from histobench.discovery import find
from histobench.training.checkpoints import Checkpoints, Spent
from histobench.training.context import FitContext

NOTHING = Spent(work_s=0, shared=False)


class Interrupted(Exception):
    pass


class Always(Checkpoints):
    def is_due(self):
        return True


def train(method, folder, stop_at=None, steps=4, device="cpu"):
    """Returns the first step that was taken, the curves, and the saved files."""
    cohort = find("dataset", "phantom").load()(patients=6, size_px=320).load()
    train, val = ([OpenCase(case, cohort.classes, case.mpp) for case in cohort.of(split)] for split in ("train", "val"))
    setup, taken = Setup(cohort.task, cohort.classes, device), []

    def send(event):
        if getattr(event, "activity", "") == "training":
            taken.append(event.done)
            if event.done == stop_at:
                raise Interrupted

    precision, flips = method.start(setup).precision, find("augmentation", "flips").load()()
    checkpoints = Always(folder / "checkpoints", 0, lambda: NOTHING)
    context = FitContext(
        cohort.task, cohort.classes, device, 0, steps, flips, method, val, 2048, send, checkpoints, precision=precision
    )
    method.fit(train, val, context)
    method.save(folder)
    return taken[0], context.curves, {path.name: path.read_bytes() for path in folder.glob("*.[sj]*")}
