"""The viewer on a slide of 500 Mpx, and on one of ten times the area. Both have two levels, a quarter apart."""

import math
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import requests

from paved import write_slide
from scenes import DESCRIPTION, feature, run_on, square, viewing, wait_for, write_json

WIDTH, HEIGHT, PANEL_PX = 29_314, 17_432, 600


def scored_slide(root, scale):
    root.mkdir()
    width, height = round(scale * WIDTH), round(scale * HEIGHT)
    write_slide(root / "slide.tif", width, height, 1.0)
    corners = [(0, 0), (width // 2, height // 2), (width - 3000, height - 3000)]
    write_json(
        root / "slide.geojson",
        [feature(name, square(*at, 3000)) for name, at in zip(["tumour", "stroma"] * 2, corners, strict=False)],
    )
    (root / "manifest.csv").write_text("image,annotation,patient,split\nslide.tif,slide.geojson,p,test\n")
    (root / "dataset.yaml").write_text(DESCRIPTION)
    run_on(root, "method=constant", f"out={root}/runs")
    return root / "runs"


def tiles_at(zoom, slide):
    return [math.ceil(slide[side] * 2**zoom / 256) for side in ("width", "height")]


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def measured(out):
    """From the command to the first tile of the whole slide's picture, and to its last; then tiles at random."""
    began = time.perf_counter()
    with viewing(out) as (process, address), ThreadPoolExecutor(6) as browser:
        (listed,) = requests.get(address + "lists").json()
        case = f"{address}cases/{listed['cases'][0]['id']}"
        slide = requests.get(case).json()
        farthest = round(math.log2(PANEL_PX / slide["width"]))
        first = [f"{case}/tissue/{farthest}/{x}/{y}" for x, y in np.ndindex(*tiles_at(farthest, slide))]
        arrivals = list(
            browser.map(lambda url: requests.get(url).raise_for_status() or time.perf_counter() - began, first)
        )
        errors = f"{case}/errors/{listed['entries'][0][0]}"
        wait_for(lambda: requests.get(errors).status_code == 200)
        overlay_s, rng, times = (
            time.perf_counter() - began,
            np.random.default_rng(0),
            {f"{case}/tissue": [], errors: []},
        )
        for zoom in rng.integers(farthest, 1, 300).tolist():
            x, y = rng.integers(tiles_at(zoom, slide))
            for layer, own in times.items():
                asked = time.perf_counter()
                requests.get(f"{layer}/{zoom}/{x}/{y}").raise_for_status()
                own.append(1000 * (time.perf_counter() - asked))
        workers = [
            pid for each in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in each.read_text().split()
        ]
        server_mb, worker_mb = peak_mb(process.pid), max(map(peak_mb, workers))
    tissue_ms, overlay_ms = map(statistics.median, times.values())
    return {
        "first tile, s": min(arrivals),
        "whole picture, s": max(arrivals),
        "errors made, s": overlay_s,
        "median tile of tissue, ms": tissue_ms,
        "median tile of errors, ms": overlay_ms,
        "peak of the server, MB": server_mb,
        "peak of a worker, MB": worker_mb,
    }


def test_ten_times_the_area(benchmark, note, tmp_path):
    small, large = scored_slide(tmp_path / "small", 1), scored_slide(tmp_path / "large", 10**0.5)
    baseline, found = measured(small), benchmark.pedantic(measured, [large], rounds=1)
    for name, value in baseline.items():
        benchmark.extra_info[name] = found[name] / value
        note(f"viewer, {name}: {value:.3g} at 0.5 Gpx and {found[name]:.3g} at 5 Gpx, {found[name] / value:.2f} times")
    # These two grow with the slide: its map has more empty tiles to write, and it has more zooms that no level serves.
    limits = {"errors made, s": 2.5, "median tile of tissue, ms": 2.5}
    assert {name: ratio for name, ratio in benchmark.extra_info.items() if ratio > limits.get(name, 1.5)} == {}
