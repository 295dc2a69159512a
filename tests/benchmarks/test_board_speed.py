import json
import os
import shutil
import subprocess
import time

import numpy as np

from released import release_in
from scenes import ROOT, board_of, command, environment, run_on, write_dataset

PATIENTS, ENTRIES, SEEDS = 1000, 25, 3
TIGER_CLASSES = "tumour", "stroma", "inflamed", "necrosis", "other"


def timed_board(out, *paths, options=()):
    """The seconds and the peak in MB of the whole command."""
    began = time.perf_counter()
    process = subprocess.Popen(command("board", out, *options), env=environment(*paths), stdout=subprocess.DEVNULL)
    _, code, usage = os.wait4(process.pid, 0)
    assert code == 0
    return np.array([time.perf_counter() - began, usage.ru_maxrss / 1024])


def write_runs(folder, release):
    """One real run of the release, with its default metrics, copied with other scores."""
    data = write_dataset(folder / "data", ["train"] * 600 + ["val"] * 200 + ["test"] * PATIENTS)
    run_on(data, "method=darkness", "augment=none", "budget=smoke", "out=one", env=environment(*release), real=True)
    (run,), rng = folder.glob("one/darkness*"), np.random.default_rng(0)
    for entry, seed in np.ndindex(ENTRIES, SEEDS):
        record = json.loads((run / "record.json").read_text()) | {"id": f"{entry}_{seed}", "entry": str(entry)}
        record["config"]["seed"], record["config"]["method"]["options"]["rate"] = seed, entry
        for case in record["evaluations"][-1]["cases"]:
            case["earned"] *= rng.uniform(0.5 + entry / 100, 1)
        (shutil.copytree(run, folder / "runs" / record["id"]) / "record.json").write_text(json.dumps(record))
    return folder / "runs"


def test_a_board_of_75_runs_on_1000_patients(benchmark, note, tmp_path):
    out = write_runs(tmp_path, release := release_in(tmp_path))
    earlier, scores = timed_board(out, *release), [row["score"] for row in board_of(out)]
    first, ours = timed_board(out), benchmark.pedantic(timed_board, (out,), rounds=1)
    note(
        "A board of 75 runs on 1,000 patients takes {:.1f} s and {:.0f} MB; ".format(*ours)
        + "release 0.1.0 takes {:.1f} s and {:.0f} MB. ".format(*earlier)
        + "Migrating them first takes {:.1f} s and {:.0f} MB".format(*first)
    )
    assert [row["score"] for row in board_of(out)] == scores and (earlier / ours >= [3.5, 2]).all()


def test_ten_columns_as_the_score(benchmark, note, tmp_path):
    out = shutil.copytree(ROOT / "leaderboards/tiger", tmp_path / "tiger")
    ten = ",".join(f"{metric}_{name}" for metric in ("dice", "iou") for name in TIGER_CLASSES)
    one = min(timed_board(out)[0] for _ in range(2))
    ours = benchmark.pedantic(timed_board, (out,), {"options": ["--score", ten]}, rounds=1)[0]
    note(f"The TIGER board takes {one:.1f} s, and {ours:.1f} s by the mean of ten columns")
    assert board_of(out)[0]["score_of"] == ten and ours < 2 * one
