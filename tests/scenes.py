"""Small data sets, and the command line, for tests."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from histobench.api import Classes, Slide
from histobench.records import read_runs

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
CLASSES = Classes.of({"tumour": [1], "stroma": [2]}, "tumour", [0])
DESCRIPTION = "name: toy\ntarget: tumour\nclasses:\n  tumour: [1]\n  stroma: [2]\nignore: [0]\n"
SPLITS = ["train", "train", "val", "test", "test", "test", "test", "test"]


def write_dataset(root, splits=SPLITS, seed=0):
    """Tumour is the darker left part of each image, under noise. The top two rows are ignored."""
    for part in "images", "masks":
        (root / part).mkdir(parents=True)
    rows = ["image,annotation,patient,site,mpp,split"]
    for index, split in enumerate(splits):
        rng = np.random.default_rng([seed, index])
        codes = np.full((48, 64), 2, np.uint8)
        codes[:, : 10 + 4 * (index % 10)] = 1
        rgb = np.where(codes[..., None] == 1, 110, 180) + rng.normal(0, 30, (48, 64, 1)) + [10, -10, 10]
        codes[:2] = 0
        save(root / f"images/{index}.png", rgb.clip(0, 255).astype(np.uint8))
        save(root / f"masks/{index}.png", codes)
        rows.append(f"images/{index}.png,masks/{index}.png,p{index},{'AB'[index % 2]},1.0,{split}")
    (root / "manifest.csv").write_text("\n".join(rows) + "\n")
    (root / "dataset.yaml").write_text(DESCRIPTION)
    return root


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def load(path):
    return np.array(Image.open(path))


def slide_of(folder, rgb, mpp=1.0):
    return Slide(save(folder / "slide.png", rgb), mpp)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def command(*arguments):
    return [sys.executable, "-P", "-m", "histobench", *map(str, arguments)]


def environment(*paths, **variables):
    """The plugins of tests/outside are installed, as are those in `paths`."""
    path = os.pathsep.join(map(str, [ROOT / "tests" / "outside", *paths]))
    return os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""} | variables


def histobench(*arguments, cwd=None, env=None):
    return subprocess.run(command(*arguments), cwd=cwd, env=env or environment(), capture_output=True, text=True)


def run_on(data, *arguments, succeeds=True, env=None):
    """Run on a data set, into `runs` beside it."""
    done = histobench("run", "dataset=folder", f"dataset.root={data}", *arguments, cwd=data.parent, env=env)
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr
    return done


def install(folder, distribution, entry_points, **modules):
    """Lay out a distribution in a folder that `environment` can put on the path."""
    info = folder / f"{distribution}-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)
    for module, source in modules.items():
        (folder / f"{module}.py").write_text(source)
    return folder


def board_of(out):
    return list(csv.DictReader((out / "board.csv").read_text().splitlines()))


def records_of(out):
    records, problems = read_runs(out)
    assert not problems
    return list(records.values())


def counts_of(record, split="test"):
    evaluation = [each for each in record.evaluations if each.split == split][-1]
    return {case.name: case.confusion for case in evaluation.cases}
