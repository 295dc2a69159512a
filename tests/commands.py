"""Whole commands in processes of their own, for the benchmarks."""

import subprocess
import sys
import time

from paved import write_slide
from scenes import run_on, table_of

PEAK = """
import atexit, pathlib
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
"""
"""A child's own `ru_maxrss` starts at its parent's."""


def measured(code, arguments, env):
    """The seconds, and the peak memory in MB."""
    began = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-P", "-c", PEAK + code, *map(str, arguments)], env=env)
    return time.perf_counter() - began, int(said.split()[-1]) / 1024


def predictor(data, out, env, *keys):
    """Trains a model, and has its kernels compiled."""
    run_on(data, *keys, "evaluate=val", f"out={out}", env=env, real=True)
    (run,) = out.glob("*-seed0-*")

    def predict(slide, *options):
        maps = out / f"maps{len(list(out.glob('maps*')))}"
        found = measured(
            "from histobench.cli import main; main()", ["predict", run, slide, *options, "--out", maps], env
        )
        assert table_of(maps / "summary.csv")[0]["status"] == "done"
        for path in maps.glob("*.geojson"):
            path.unlink()
        return found

    predict(write_slide(out / "small.tif", 3000, 3000, 1))
    return predict
