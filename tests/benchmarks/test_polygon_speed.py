"""Slides with very many polygons, against release 0.1.0, which is taken from git."""

import json
import math
import subprocess
import sys

import numpy as np
import tifffile

from histobench.api import Box
from released import release_in
from scenes import board_of, edit, environment, feature, histobench, run_on, table_of

PITCH_PX = 40
TIMED = """
import json, resource, sys, time
from pathlib import Path
from histobench.api import Box, Classes, Size, open_annotation
from histobench.slides import Header

side, classes = int(sys.argv[2]), Classes.of({"background": [], "nucleus": []}, "nucleus", unlabelled="background")
began = time.perf_counter()
annotation = open_annotation(Path(sys.argv[1]), Header(Size(side, side), 1), classes, "nuclei")
opened = time.perf_counter()
total = sum(int(annotation.nuclei(box)[::7].sum()) for box in Box(0, 0, side, side).tiles(2048))
print(json.dumps([total, opened - began, time.perf_counter() - opened, resource.getrusage(0).ru_maxrss / 1024]))
"""


def write_nuclei(path, count):
    """As QuPath exports detections, each of 32 vertices. Returns the arguments of TIMED."""
    rng, across, turns = np.random.default_rng(0), math.isqrt(count) + 1, np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    with path.open("w") as file:
        for index in range(count):
            ring = (
                (circle * rng.uniform(8, 14, (32, 1)) + PITCH_PX * np.add(divmod(index, across), 0.5)).round(2).tolist()
            )
            file.write(
                ("," if index else "[") + json.dumps(feature("nucleus", [*ring, ring[0]], objectType="detection"))
            )
        file.write("]")
    return str(path), str(across * PITCH_PX)


def timed(arguments, *paths):
    """A checksum, the seconds to open and for a pass, and the peak in MB."""
    command = [sys.executable, "-P", "-c", TIMED, *arguments]
    return np.array(json.loads(subprocess.check_output(command, env=environment(*paths))))


def test_200_000_polygons(benchmark, note, tmp_path):
    release = release_in(tmp_path)
    few, many = (write_nuclei(tmp_path / f"{count}.geojson", count) for count in (20_000, 200_000))
    _, tenth = timed(few), timed(few)  # the first may compile
    ours, earlier = benchmark.pedantic(timed, (many,), rounds=1), timed(many, *release)
    gains, growth = (earlier / ours)[1:], ours[1:3].sum() / tenth[1:3].sum()
    note(
        "200,000 polygons open in {:.1f} s and take {:.1f} s a pass, in {:.0f} MB; ".format(*ours[1:])
        + "release 0.1.0 takes {:.1f} s, {:.1f} s and {:.0f} MB. ".format(*earlier[1:])
        + f"Together, that is {growth:.1f} times as long as for a tenth of them"
    )
    assert ours[0] == earlier[0] and (gains >= [3.5, 5, 2]).all() and growth <= 12


def test_a_million_nuclei_are_written_read_back_and_scored(benchmark, note, data, tmp_path):
    edit(data / "dataset.yaml", "name: toy", "task: nuclei")
    run_on(data, "method=darkness", "augment=none", "budget=smoke")
    dots = np.where(np.tile(np.hypot(*np.indices((12, 12)) - 5.5) < 4, (40, 40)), 60, 230).astype(np.uint8)
    tile, side = np.dstack([dots + 10, dots - 10, dots + 10]), 12_000
    (slides := tmp_path / "slides").mkdir()
    tiles = (tile for _ in Box(0, 0, side, side).tiles(480))
    tifffile.imwrite(slides / "a.tif", tiles, shape=(side, side, 3), dtype="u1", tile=(480, 480), compression="zlib")
    run = next(tmp_path.glob("runs/darkness*"))
    assert histobench("predict", run, slides / "a.tif", "--mpp", 1, "--out", slides / "maps", real=True).returncode == 0
    (slides / "manifest.csv").write_text("image,annotation,patient,mpp,split\na.tif,maps/a.geojson,p,1,test")
    (slides / "dataset.yaml").write_text(
        "task: nuclei\ntarget: tumour\nclasses: {tumour: [1], rest: []}\nunlabelled: rest"
    )
    keys = "method=predictions", f"method.root={slides / 'maps'}", f"out={slides / 'runs'}"
    benchmark.pedantic(run_on, (slides, *keys), rounds=1)
    (written,), (scored,) = table_of(slides / "maps/summary.csv"), board_of(slides / "runs")
    note(
        f"{int(written['nuclei']):,} nuclei: predicted and written in {float(written['seconds']):.0f} s, then checked, "
        f"read back and scored in {benchmark.stats['min']:.0f} s and {float(scored['peak_mb']):.0f} MB"
    )
    assert int(written["nuclei"]) >= 10**6 and float(scored["score"]) == 1
