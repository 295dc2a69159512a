"""The baseline is Keras's `predict` over the windows at step 32, already cut out and in memory."""

import contextlib
import subprocess
import timeit
from pathlib import Path

import numpy as np
import pytest

from histobench_plugins.tile_cnn.compiled import one_pass
from histobench_plugins.tile_cnn.sliding import KERNELS, window_scores
from paved import write_slide
from scenes import SHARED, command, histobench, table_of
from slow_tile_cnn import tissue, trained_network, windows

PAPER_SLIDE = 29_314, 17_432
SIDE = 2048


@pytest.fixture(scope="module")
def keras_mpx_per_s():
    network, tiles = trained_network(), windows(tissue(SIDE), 32).reshape(-1, 128, 128, 3)
    seconds = min(timeit.repeat(lambda: network.predict(tiles, batch_size=64, verbose=0), number=1, repeat=3))
    return len(tiles) * 32**2 / 1e6 / seconds


def test_the_network_alone(benchmark, keras_mpx_per_s, note):
    from histobench_plugins.tile_cnn.network import folded

    layers, rgb = folded(trained_network()), tissue(SIDE)
    benchmark.pedantic(lambda: window_scores(one_pass, layers, rgb, 32), rounds=20, warmup_rounds=1)
    seconds, matrix = benchmark.stats["min"], np.ones((3000, 3000), np.float32)
    rate = (SIDE - 96) ** 2 / 1e6 / seconds
    operations = (
        2
        * SIDE**2
        * sum(np.prod(shape) / stride**2 for shape, stride in zip(KERNELS, (1, 2, 4, 8, 32, 32), strict=True))
    )
    limit = 2 * len(matrix) ** 3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))
    note(
        f"Tile CNN, the network alone: {rate:.1f} Mpx/s against {keras_mpx_per_s:.2f}, "
        f"a ratio of {rate / keras_mpx_per_s:.1f}; "
        f"{operations / seconds / 1e9:.0f} GFLOP/s, where a large float32 matrix product gives {limit / 1e9:.0f}"
    )
    assert rate / keras_mpx_per_s >= 25


def predict(run, slide, out):
    """The command's seconds, and its peak memory in MB."""
    began = timeit.default_timer()
    process = subprocess.Popen(
        command("predict", run, slide, "--out", out), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak_mb = 0
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError, subprocess.TimeoutExpired):
            peak_mb = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
            process.wait(0.1)
    assert table_of(out / "summary.csv")[0]["status"] == "done"
    return timeit.default_timer() - began, peak_mb


def test_the_whole_command_on_the_papers_slide_and_on_ten_times_that(benchmark, keras_mpx_per_s, note, tmp_path):
    data = ("dataset=folder", f"dataset.root={SHARED / 'tiger'}") if SHARED.is_dir() else ()
    assert (
        histobench(
            "run", *data, "method.mpp=1", "budget.steps=200", "evaluate=val", f"out={tmp_path}", real=True
        ).returncode
        == 0
    )
    (run,), (width, height) = tmp_path.glob("tile_cnn*"), PAPER_SLIDE
    slide = write_slide(tmp_path / "paper.tif", width, height, 1)
    seconds, peak_mb = benchmark.pedantic(predict, (run, slide, tmp_path / "paper"), rounds=1)
    large_s, large_mb = predict(
        run, write_slide(slide, round(width * 10**0.5), round(height * 10**0.5), 1), tmp_path / "large"
    )
    slide.unlink()
    ratio = width * height / 1e6 / seconds / keras_mpx_per_s
    note(f"predict on the paper's slide: {seconds:.1f} s and {peak_mb:.0f} MB, {ratio:.1f} times the rate of Keras")
    note(f"predict on ten times that: {large_s:.1f} s, {large_s / seconds:.1f} times as long, and {large_mb:.0f} MB")
    assert ratio >= 12 and large_s / seconds <= 11 and large_mb < 3000
