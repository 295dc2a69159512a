"""Cells on whole slides, and in crowded fields."""

import time

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from celled import case_of, predicted, write_cells
from commands import measured, predictor
from histobench.api import Classes
from histobench.scoring.counting import tally
from histobench_plugins.metrics.cells import Froc
from paved import write_slide
from scenes import ROOT, environment, install, table_of

NETWORK = """
import atexit, time
from histobench_plugins.segmenter.network import NetworkOnDevice
spent, probabilities = [], NetworkOnDevice.probabilities
def timed(*arguments):
    began = time.perf_counter()
    scores = probabilities(*arguments)
    spent.append(time.perf_counter() - began)
    return scores
NetworkOnDevice.probabilities = timed
atexit.register(lambda: pathlib.Path(sys.argv[-1], "network.txt").write_text(str(sum(spent))))
"""


def test_predict_takes_little_more_than_its_network(benchmark, note, tmp_path):
    keys = "method=unet", "pretrained=false", "budget.steps=100"
    predictor(write_cells(tmp_path / "data"), tmp_path / "runs", environment(), *keys)
    slide, (run,) = write_slide(tmp_path / "slide.tif", 8192, 8192, 0.5), tmp_path.glob("runs/*-seed0-*")
    code, arguments = (
        f"import sys{NETWORK}from histobench.cli import main; main()",
        ["predict", run, slide, "--out", tmp_path],
    )
    seconds, _ = benchmark.pedantic(measured, (code, arguments, environment()), rounds=1)
    network_s = float((tmp_path / "network.txt").read_text())
    note(f"predict of cells on 67 Mpx: {seconds:.0f} s, of which the network takes {network_s:.0f} s")
    assert seconds / network_s <= 1.25


def test_a_million_cells_from_a_network_that_takes_no_time(benchmark, note, tmp_path):
    source = (ROOT / "tests/instant.py").read_text()
    site = install(tmp_path / "site", "instant", "[histobench.methods]\ninstant = instant:InstantCells", instant=source)
    predict = predictor(write_cells(tmp_path / "data"), tmp_path / "runs", environment(site), "method=instant")
    slides = [write_slide(tmp_path / f"{side}.tif", side, side, 0.5) for side in (7200, 22_768)]
    (small_s, _), (seconds, peak_mb) = predict(slides[0]), benchmark.pedantic(predict, (slides[1],), rounds=1)
    rows = [table_of(path)[0] for path in sorted(tmp_path.glob("runs/maps[12]/summary.csv"))]
    few, many = (int(row["tumour_cells"]) + int(row["lymphocyte_cells"]) for row in rows)
    note(f"{many:,} cells are written in {seconds:.0f} s and {peak_mb:.0f} MB, and {few:,} in {small_s:.1f} s")
    assert many >= 10**6 and peak_mb < 1500 and seconds / small_s <= 12


@pytest.mark.parametrize("per_mm2", [10_000, 60_000])
def test_scoring_a_field_of_100_000_cells(benchmark, note, tmp_path, per_mm2):
    """The baseline matches all pairs of a twentieth of them. At the higher density, nearly all form one chain."""
    rng, side = np.random.default_rng(0), round((10**11 / per_mm2) ** 0.5)
    true = rng.uniform(0, side, (100_000, 2))
    said = np.vstack([true[:85_000] + rng.normal(0, 1.5, (85_000, 2)), rng.uniform(0, side, (15_000, 2))])
    (tmp_path / "a.csv").write_text("x,y,class\n" + "".join(f"{x},{y},{1 + n % 2}\n" for n, (x, y) in enumerate(true)))

    def score():
        case = case_of(tmp_path, tmp_path / "a.csv", (side, side), classes=Classes.of({"a": [1], "b": [2]}, "a"))
        return tally(case, predicted(case, said, np.arange(100_000) % 2, rng.random(100_000)), {"froc": Froc()})

    assert benchmark.pedantic(score, rounds=2, warmup_rounds=1).confusion[:2].sum() == 100_000
    began = time.perf_counter()
    linear_sum_assignment(np.minimum(cdist(true[:5000], said[:5000]), 4))
    all_pairs_s, seconds = 400 * (time.perf_counter() - began), benchmark.stats["min"]
    note(
        f"Reading and scoring 100,000 cells at {per_mm2:,} per mm² takes {seconds:.1f} s; all pairs would take "
        f"{all_pairs_s:.0f}"
    )
    assert all_pairs_s / seconds >= 5
