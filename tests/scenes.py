"""Small data sets, and the command line, for tests."""

import contextlib
import csv
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import strategies as st
from PIL import Image

import in_process
from histobench.api import Box, Classes, Setup, Slide
from histobench.cli import main
from histobench.store import runs_in

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("leaderboards/**/README.md")])
CLASSES = Classes.of({"tumour": [1], "stroma": [2]}, "tumour", [0])
SETUP = Setup("regions", CLASSES, "cpu")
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


def whole(read, prediction):
    """`prediction.scores` or `prediction.labels` at each of the method's pixels."""
    return read(Box(0, 0, *prediction.size), prediction.size)


def write_pyramid(path, rgb, mpp=1.0, shrinks=(1, 4), **options):
    with tifffile.TiffWriter(path) as tiff:
        for shrink in shrinks:
            level = np.asarray(Image.fromarray(rgb).resize([side // shrink for side in rgb.shape[1::-1]], Image.BOX))
            size = {"resolution": (1e4 / mpp / shrink,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
            tiff.write(level, tile=(64, 64), subfiletype=int(shrink > 1), metadata=None, **size, **options)
    return path


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(name, /, *rings, kind="Polygon", **properties):
    own = {"objectType": "annotation", **({"classification": {"name": name}} if name else {}), **properties}
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": list(rings)}, "properties": own}


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


@st.composite
def damaged(draw, content):
    """The bytes, with a few stretches cut out, doubled or replaced."""
    odd = st.sampled_from(
        [b"null", b"[]", b"{}", b"1e999", b"NaN", b'""', b"-1", b"\0", b"\xff", b"\n", b",", b'"', b"&a;", b"1"]
    )
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.integers(0, 12))
        content = content[:start] + draw(st.sampled_from([b"", 2 * content[start:end]]) | odd) + content[end:]
    return content


def call(*arguments):
    """The command line, with its output left to pytest. Returns the exit code."""
    with in_process.workers():
        return main(list(map(str, arguments)))


def table_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def command(*arguments):
    return [sys.executable, "-P", "-m", "histobench", *map(str, arguments)]


def bound_by_permissions(line):
    """Root is not, unless it gives up that privilege."""
    return ["setpriv", "--bounding-set=-dac_override", *line] if os.geteuid() == 0 else line


def environment(*paths, **variables):
    """The plugins of tests/outside are installed, as are those in `paths`."""
    path = os.pathsep.join(map(str, [ROOT / "tests" / "outside", *paths]))
    return os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""} | variables


def histobench(*arguments, cwd=None, env=None, real=False):
    """The command and its workers run in this process, unless `real` processes are asked for."""
    if real:
        return subprocess.run(command(*arguments), cwd=cwd, env=env or environment(), capture_output=True, text=True)
    return in_process.run(list(map(str, arguments)), cwd, env or environment())


def run_on(data, *arguments, succeeds=True, **options):
    """Run on a data set, into `runs` beside it."""
    done = histobench("run", "dataset=folder", f"dataset.root={data}", *arguments, cwd=data.parent, **options)
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextlib.contextmanager
def viewing(out, *arguments, env=None):
    """The process of `histobench view`, and the address that it prints."""
    line = command("view", out, *(arguments or ["--no-browser"]))
    with subprocess.Popen(line, env=env or environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def assert_no_words_overprint(pdf):
    """And that none runs off its page."""
    text = subprocess.check_output([program("pdftotext"), "-bbox", pdf, "-"], text=True)
    width, height = map(float, re.search(r'<page width="(.*?)" height="(.*?)"', text).groups())
    found = re.findall(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<', text)
    words = [(shapely.box(*map(float, box)).buffer(-1.5), word) for *box, word in found]
    assert words and not [
        word for box, word in words if not box.is_empty and not shapely.box(0, 0, width, height).covers(box)
    ]
    assert not [(word, other) for (box, word), (own, other) in itertools.combinations(words, 2) if box.intersects(own)]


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
    return table_of(out / "board.csv")


def records_of(out):
    return [run.read() for run in runs_in(out)]


def counts_of(record, split="test"):
    evaluation = [each for each in record.evaluations if each.split == split][-1]
    return {case.name: case.confusion for case in evaluation.cases}


def start(data, *arguments, env=None, **options):
    """As `run_on` with -m, in the background."""
    arguments = command("run", "-m", "dataset=folder", f"dataset.root={data}", *arguments)
    return subprocess.Popen(
        arguments,
        cwd=data.parent,
        env=env or environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def wait_for(found):
    deadline = time.monotonic() + 120
    while not found():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def outcome_of(out):
    return {record.model.seed: (counts_of(record), record.model.fit.curves) for record in records_of(out)}
