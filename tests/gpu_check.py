"""`make gpu-check`: put every method through what a GPU could get wrong, and print its rates.

With `--device cpu` it makes every check but the first, at small sizes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from histobench.discovery import defaults, find, installed
from histobench.machine.hardware import gpus
from histobench.store import runs_in
from histobench_plugins.frameworks import onnx_sessions
from onnx_files import network

NEED_MORE = "cells_in_regions", "ensemble", "predictions", "cellpose", "instanseg", "stardist"
"""These need trained entries, or another tool's files."""
METHODS = [
    each.name
    for each in installed()
    if (each.kind, each.distribution) == ("method", "histobench") and each.name not in NEED_MORE
]
VARIANTS = {
    "vit-lora": ["method=vit", "pretrained=true"],
    "vit-frozen": ["method=vit", "pretrained=true", "method.encoder_lr_share=0"],
}
"""Adapters and frozen weights need a published encoder, so these download one."""
ONNX = ["method.mpp=1", "method.mean=0.5", "method.std=0.2", "method.classes=[tumour,stroma]"]
TOLERANCE = 0.01
"""Of the pixels. Mixed precision moves those that lie near the threshold."""


class Failure(Exception):
    pass


@dataclass
class Trial:
    """The runs on the phantom of one method, or of one of VARIANTS."""

    name: str
    device: str
    folder: Path
    keys: list[str]

    @property
    def method(self):
        return VARIANTS[self.name][0].removeprefix("method=") if self.name in VARIANTS else self.name

    @property
    def cls(self):
        return find("method", self.method).load()

    def command(self, out, *keys):
        size = ["dataset.patients=5", "dataset.size_px=256", "budget.steps=8"] if self.device == "cpu" else []
        own = [f"method={self.method}", f"device={self.device}", "pretrained=false", "budget.steps=200", *size]
        own += VARIANTS.get(self.name, [])
        if self.method == "onnx":
            self.folder.mkdir(exist_ok=True)
            own += [*ONNX, f"method.file={network(self.folder / 'own.onnx')}"]
        settings = dict(each.split("=", 1) for each in [*own, *self.keys, *keys, f"out={self.folder / out}"])
        return [sys.executable, "-P", "-m", "histobench", "run", *map("=".join, settings.items())]

    def run(self, out, *keys):
        done = completed(self.command(out, *keys))
        if done.returncode:
            raise Failure(" ".join(done.stderr.splitlines()[-2:]))
        (run,) = runs_in(self.folder / out)
        return run

    @cached_property
    def first(self):
        return self.run("first")


def completed(command):
    return subprocess.run(command, capture_output=True, text=True)


def weights_on_the_card(trial):
    record, wanted = trial.first.read(), "cuda" if trial.cls.uses_gpu else "cpu"
    used = [record.model.fit.cost.hardware, record.evaluations[-1].cost.hardware]
    said = "trains on {0.device} in {0.precision} ({0.backend}), predicts on {1.device} in {1.precision}".format(*used)
    if any(each.device != wanted for each in used):
        raise Failure(said)
    return said


def same_seed_twice(trial):
    return _require_same(trial.first, trial.run("second", "block_px=200", "workers=1"))


def resuming(trial):
    if not trial.first.read().model.recipe.steps:
        return "it does not train"
    if trial.method == "probe":
        return "it keeps its features, and no checkpoint"
    command = trial.command("resumed", "checkpoint_s=0")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(trial.folder.glob("resumed/*/checkpoints/step-*")):
            time.sleep(0.01)
        process.terminate()
    resumed = trial.run("resumed")
    if "Resuming" not in resumed.log.read_text():
        raise Failure("it did not resume from a checkpoint")
    return _require_same(trial.first, resumed)


def agreement_with_the_cpu(trial):
    return _require_agreement(trial, trial.first)


def nuclei(trial):
    return _on_task(trial, "nuclei")


def cells(trial):
    return _on_task(trial, "cells")


def papers_size(trial):
    """A CPU takes the paper's network and window, but not its batch."""
    small = ["budget.steps=2", "method.batch=2"] if trial.device == "cpu" else ["budget.steps=50"]
    keys = small if {"window_px", "batch"} <= defaults(trial.cls).keys() else []
    keys += ["method.validations=1"] * ("validations" in defaults(trial.cls))
    return _rates(trial.run("paper", "budget=paper", "evaluate=val", *keys))


def rates(trial):
    return _rates(trial.first)


CHECKS = [weights_on_the_card, same_seed_twice, resuming, agreement_with_the_cpu, nuclei, cells, papers_size, rates]


def _on_task(trial, task):
    if task not in trial.cls.tasks:
        return "it does not serve them"
    return _require_agreement(trial, trial.run(task, f"dataset.task={task}"), f"dataset.task={task}")


def _counts(run):
    return np.array([case.confusion for case in run.read().evaluations[-1].cases])


def _require_same(one, other):
    weights = [[path.read_bytes() for path in sorted(run.model.glob("*.safetensors"))] for run in (one, other)]
    if weights[0] != weights[1] or one.read().model.fit.curves != other.read().model.fit.curves:
        raise Failure("the models differ")
    if not np.array_equal(_counts(one), _counts(other)):
        raise Failure("the counts differ")
    return "the same model and counts"


def _require_agreement(trial, run, *keys):
    on_cpu = _counts(trial.run(f"{run.folder.parent.name}-on-cpu", f"from_run={run.folder}", "device=cpu", *keys))
    moved = np.abs(_counts(run) - on_cpu).sum() / 2 / on_cpu.sum()
    said = f"{moved:.3%} of the counts differ on the CPU"
    if moved > TOLERANCE:
        raise Failure(said)
    return said


def _rates(run):
    """Training includes its trials on val."""
    record = run.read()
    fit, scored = record.model.fit.cost, record.evaluations[-1]
    mm2_per_s = sum(case.area_mm2 for case in scored.cases) / scored.cost.work_s
    memory = f", {fit.peak_gpu_mb:.0f} MB of the card" if fit.peak_gpu_mb else ""
    return (
        f"{record.model.recipe.steps / fit.work_s:.3g} steps/s, {mm2_per_s:.3g} mm²/s{memory}, on {fit.hardware.title}"
    )


def passes(check, trial):
    try:
        verdict, said = "ok", check(trial)
    except Failure as failure:
        verdict, said = "FAILED", failure
    print(f"{trial.name:12} {check.__name__.replace('_', ' '):23} {verdict:7} {said}", flush=True)
    return verdict == "ok"


def onnx_has_cuda():
    return onnx_sessions.CUDA in onnx_sessions.onnxruntime.get_available_providers()


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--methods", nargs="+", default=[*METHODS, *VARIANTS])
    parser.add_argument("--keys", nargs="+", default=[], metavar="KEY=VALUE", help="for every run")
    options = parser.parse_args(arguments)
    if options.device == "cuda" and not gpus():
        sys.exit("This machine has no NVIDIA GPU that can be used. `make gpu-check DEVICE=cpu` makes the other checks.")
    if options.device == "cuda" and "onnx" in options.methods and not onnx_has_cuda():
        print("onnx is left out. On a GPU, it needs onnxruntime-gpu in place of onnxruntime.")
        options.methods.remove("onnx")
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial(name, options.device, Path(scratch, name), options.keys) for name in options.methods]
        checks = CHECKS if options.device == "cuda" else CHECKS[1:]
        passed = [passes(check, trial) for trial in trials for check in checks]
    sys.exit(0 if all(passed) else f"{passed.count(False)} of {len(passed)} checks failed.")


if __name__ == "__main__":
    main(sys.argv[1:])
