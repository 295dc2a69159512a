"""What the BCSS suite would cost here. `python leaderboards/bcss/cost.py [KEY=VALUE ...]` prints the table.

Each method trains for a few steps of its `paper` recipe and predicts a little. What a step costs does not depend on
what the pixels show, but for `blob`, so the phantom stands in for BCSS and nothing is downloaded.
"""

import sys
import tempfile
from pathlib import Path

import histobench
from histobench.machine.hardware import gpus
from histobench.planning.choices import create
from histobench.planning.job import Job
from histobench.settings import jobs_of, read_arguments
from histobench.slides import SHIFTS

VAL_MM2, TEST_MM2 = 51.5, 78.3
"""The regions' boxes in the official tables, at their scans' nominal pixel sizes."""
ONE_WINDOW_PX = 294
"""A phantom of this size about fills one window of a segmenter, so little padding is timed."""


def suite() -> list[Job]:
    sweeps = (Path(__file__).parent / "sweeps.txt").read_text().splitlines()
    return [job for sweep in sweeps for job in jobs_of(read_arguments(sweep.split(), True).combinations())]


def measure(job: Job, overrides: list[str], out: Path) -> tuple[float, float, str]:
    """The seconds of a step and of a mm², and the hardware. On a CPU, a segmenter is timed on a part of its batch."""
    options, steps, share = {"dataset.patients": 5}, 300, 1.0
    if "window_px" in job.method.options:
        batch, steps = (job.method.options["batch"], 100) if gpus() else (2, 2)
        options |= {"dataset.size_px": ONE_WINDOW_PX, "method.batch": batch}
        share = batch / job.method.options["batch"]
    options |= {"budget.steps": steps} | ({"method.validations": 1} if "validations" in job.method.options else {})
    row = histobench.run(
        *overrides, method=job.method.name, budget="paper", evaluate="val", pretrained=False, out=out, options=options
    ).iloc[0]
    if row.status != "complete":
        sys.exit(f"{row.method} failed: {row.reason}")
    on_val_s = 2 * row.predict_s  # a fit predicts val for its score and for its threshold
    return (row.fit_s - on_val_s) / steps / share, row.s_per_mm2, row.hardware


def hours(steps: int, step_s: float, validations: int, s_per_mm2: float) -> float:
    """Training, with its trials on val and the threshold's; then val and test, as scanned and under each shift."""
    predicted_mm2 = (validations + 1) * VAL_MM2 + (1 + len(SHIFTS)) * (VAL_MM2 + TEST_MM2)
    return (steps * step_s + predicted_mm2 * s_per_mm2) / 3600


if __name__ == "__main__":
    trained = [job for job in suite() if job.method.name != "constant"]
    total, machines = 0.0, set()
    print("| Method | Steps | s a step | s/mm² | Hours a seed |\n|---|--:|--:|--:|--:|")
    for name, job in {job.method.name: job for job in trained}.items():
        with tempfile.TemporaryDirectory() as scratch:
            step_s, s_per_mm2, hardware = measure(job, sys.argv[1:], Path(scratch))
        steps = create("method", job.method).steps["paper"]
        each = hours(steps, step_s, job.method.options.get("validations", 0), s_per_mm2)
        total += each * sum(other.method.name == name for other in trained)
        machines.add(hardware)
        print(f"| `{name}` | {steps:,} | {step_s:.3g} | {s_per_mm2:.3g} | {each:.1f} |")
    print(f"\nAll {len(trained)} trainings: {total:,.0f} hours on {'; '.join(sorted(machines))}.")
