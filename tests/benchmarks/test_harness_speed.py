"""The harness's own cost. The baseline is a Python process that only imports what any job needs."""

import itertools
import subprocess
import sys

from scenes import histobench


def bare_process():
    subprocess.run([sys.executable, "-c", "import numpy, cv2, PIL.Image"], check=True)


def run(*arguments):
    assert histobench("run", "method=constant", *arguments).returncode == 0


def test_help(against):
    assert against("--help, against a bare process", lambda: histobench("--help"), bare_process) > 1


def test_one_constant_job(against, tmp_path):
    seeds = itertools.count()
    ratio = against(
        "A command with one constant job, against a bare process",
        lambda: run(f"seed={next(seeds)}", f"out={tmp_path}"),
        bare_process,
    )
    assert ratio > 1 / 25


def test_skipping_a_finished_sweep(against, tmp_path):
    def sweep():
        run("-m", "seed=range(100)", f"out={tmp_path}")

    assert against("Skipping 100 constant jobs, against running them", sweep, sweep, rounds=1) > 2
