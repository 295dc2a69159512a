"""`make gpu-check`: train every method on the GPU, then score that one model on the GPU and on the CPU."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import histobench
from histobench.discovery import installed
from histobench.records import read_runs
from histobench.runner.machine import gpus

METHODS = [
    each.name
    for each in installed()
    if (each.kind, each.distribution) == ("method", "histobench") and each.name != "predictions"
]
TOLERANCE = 0.01
"""Of the pixels. Mixed precision moves those that lie near the threshold."""


def counts(out):
    (record,) = read_runs(out)[0].values()
    return np.array([case.confusion for case in record.evaluations[-1].cases])


def compare(method, device, folder, *data, steps=100):
    """A line of the table, and whether the two devices agree."""
    trained = histobench.run(
        *data, f"budget.steps={steps}", method=method, device=device, pretrained=False, out=folder / "own"
    ).iloc[0]
    if trained.status != "complete":
        return f"{method:12} failed: {trained.reason}", False
    again = histobench.run(
        *data, device="cpu", out=folder / "cpu", options={"from_run": folder / "own" / trained.run}
    ).iloc[0]
    if again.status != "complete":
        return f"{method:12} failed on the CPU: {again.reason}", False
    own, cpu = counts(folder / "own"), counts(folder / "cpu")
    moved = np.abs(own - cpu).sum() / 2 / cpu.sum()
    rates = trained.steps / trained.fit_s, 1 / trained.s_per_mm2, 1 / again.s_per_mm2
    line = "{:12} {:5} {:7.1f} steps/s {:8.1f} mm²/s ({:.1f} on the CPU) {:.3%} of the counts differ"
    return line.format(method, trained.device, *rates, moved), moved <= TOLERANCE


if __name__ == "__main__":
    if not gpus():
        sys.exit("This machine has no NVIDIA GPU that can be used, so nothing was checked.")
    with tempfile.TemporaryDirectory() as scratch:
        lines, agreed = zip(*(compare(method, "cuda", Path(scratch, method)) for method in METHODS), strict=True)
    print(*lines, sep="\n")
    sys.exit(not all(agreed))
