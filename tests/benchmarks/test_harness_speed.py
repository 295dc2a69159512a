"""The harness's own cost. The baseline is a Python process that only imports what any job needs."""

import itertools
import os
import subprocess
import sys

import cv2
import numpy as np

from released import release_in
from scenes import environment, histobench, save

INDEX = """
import sys, tracemalloc
from pathlib import Path
from types import SimpleNamespace
from histobench.api import Box, Case, Classes, Crops, OpenCase

classes = Classes.of({"tumour": [1], "stroma": [2]}, "tumour")
case = OpenCase(Case("a", *map(Path, sys.argv[1:]), "p"), classes, 16)
case.labels(Box(0, 0, 1, 1), 16)
tracemalloc.start()
crops = Crops([case], SimpleNamespace(classes=classes, workers=0, track=lambda items, _: items), 8, 16)
print(tracemalloc.get_traced_memory()[0] / 1e6)
"""


def bare_process():
    subprocess.run([sys.executable, "-c", "import numpy, cv2, PIL.Image"], check=True)


def run(*arguments, env=None):
    assert histobench("run", "method=constant", *arguments, env=env, real=True).returncode == 0


def test_help(against):
    assert against("--help, against a bare process", lambda: histobench("--help", real=True), bare_process) > 1


def test_one_constant_job(against, tmp_path):
    seeds = itertools.count()
    ratio = against(
        "A command with one constant job, against a bare process",
        lambda: run(f"seed={next(seeds)}", f"out={tmp_path}"),
        bare_process,
    )
    assert ratio > 1 / 25


def test_skipping_a_finished_sweep(against, tmp_path):
    def sweep(out, *paths):
        run("-m", "seed=range(100)", f"out={tmp_path / out}", env=environment(*paths))

    release = release_in(tmp_path)
    sweep("ours"), sweep("earlier", *release)
    title = "Skipping 100 finished jobs, against release 0.1.0"
    assert against(title, lambda: sweep("ours"), lambda: sweep("earlier", *release), rounds=1) >= 7


def test_two_jobs_beside_200_entries(benchmark, note, tmp_path):
    def cpu_s(out):
        before = sum(os.times()[2:4])
        run("-m", f"seed={next(seeds)},{next(seeds)}", f"out={out}")
        return sum(os.times()[2:4]) - before

    seeds, rates = itertools.count(), ",".join(str(number / 250) for number in range(1, 201))
    filling = "-m", "method=darkness", "augment=none", "budget=smoke", f"method.rate={rates}", f"out={tmp_path}/full"
    assert histobench("run", *filling).returncode == 0
    empty = min(cpu_s(tmp_path / f"empty-{number}") for number in range(3))
    full = min(benchmark.pedantic(cpu_s, [tmp_path / "full"], rounds=1), *(cpu_s(tmp_path / "full") for _ in range(2)))
    note(f"Two constant jobs take {empty:.1f} s of CPU in an empty folder, and {full:.1f} s beside 200 entries")
    assert full / empty <= 2


def test_the_index_of_crops(benchmark, note, tmp_path):
    """A slide of 20 by 15 mm, all labelled, in patches of about 0.3 mm."""
    (release,), rng = release_in(tmp_path)[:1], np.random.default_rng(0)
    codes = np.uint8(1) + (cv2.resize(rng.normal(size=(50, 67)), (1250, 940), interpolation=cv2.INTER_CUBIC) > 0.5)
    files = save(tmp_path / "a.png", np.zeros((940, 1250, 3), np.uint8)), save(tmp_path / "b.png", codes)

    def megabytes(*paths):
        return float(subprocess.check_output([sys.executable, "-P", "-c", INDEX, *files], env=environment(*paths)))

    ours, earlier = benchmark.pedantic(megabytes, rounds=1), megabytes(release)
    note(f"The index of crops of a labelled slide of 300 mm² takes {ours:.2f} MB; in release 0.1.0, {earlier:.1f} MB")
    assert earlier / ours >= 10
