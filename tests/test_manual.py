"""Every command of the manual runs on small stand-ins for what it names, and shows or writes what the manual says."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import requests

import in_process
from histobench.settings import jobs_of, read_arguments
from histobench_datasets.phantom import Phantom
from histobench_datasets.tiger import SAMPLE
from onnx_files import network
from scenes import (
    PAGES,
    ROOT,
    board_of,
    edit,
    environment,
    feature,
    histobench,
    install,
    load,
    save,
    square,
    viewing,
    write_dataset,
    write_json,
    write_pyramid,
)

COMMAND = re.compile(r"^    ((?:histobench|mkdir|cp|pip install -e) .*?)(?: +#.*)?$", re.M)
FAMILIES = "vit", "probe", "unet", "tile_cnn", "blob"
TOY = """
@dataclass
class Toy{number}({base}):
    steps = {{"smoke": 3, "cpu": 3, "paper": 3}}
    rate: float = 0.{number}5
    lr: float = 0.01
    batch: int = 16
    presets = {{"uni2_h": {{"rate": 0.2}}, "h0_mini": {{"rate": 0.4}}, "lunit": {{"rate": 0.6}}}}
"""
NEEDS_REAL_METHODS = re.compile(
    r"method=constant,vit,tile_cnn|compare vit tile_cnn|export vit|compare vit probe --out|slurm_gpu hydra"
    r"|leaderboards/|my-cells|tile_cnn name=mine"
)
"""The README and the tutorial train real methods. Elsewhere a quick toy takes each family's place."""
SMALLER = {
    r"study.trials=\d+": "study.trials=2",
    r"^histobench study augment-search '.*": r"\g<0> method=tile_cnn study.trials=2",
    r"^histobench (run|study) (?!.*from_run).*": r"\g<0> budget=smoke pretrained=false",
    r"^histobench (run|study) (?!.*dataset=).*": r"\g<0> dataset.patients=5 dataset.size_px=128",
    r"^histobench run (?!.*(metrics=|constant,vit|my-cells)).*": r"\g<0> metrics=[dice]",
    r"^histobench study .*": r"\g<0> metrics=[dice]",
    r".*dataset=(tiger|tnbc|monuseg).*": r"\g<0> dataset.root=\1",
    r".*my-cells.*unet,blob.*": r"\g<0> methods.unet.window_px=64 methods.unet.batch=2 methods.blob.epochs=2",
    r".*method=stardist.*": r"\g<0> method.window_px=32 method.batch=2 method.mpp=1",
    r".*efficientnet_b0.*": r"\g<0> method.window_px=64 method.batch=2",
    r".*constant,vit,tile_cnn.*": r"\g<0> methods.vit.window_px=56 methods.vit.depth=2 methods.tile_cnn.batch=4",
}
MINE = "histobench run dataset=folder dataset.root=my-slides method=tile_cnn"
BEFORE = {
    "docs/board.md": [MINE],
    "docs/predict.md": [MINE],
    "docs/viewer.md": [MINE, "histobench predict runs/tile_cnn-stain-seed0-0123456789abcdef slides/a.svs --out maps"],
    "docs/runs.md": ["histobench run method=constant", f"{MINE} out=first-member", f"{MINE} seed=1 out=second-member"],
    "docs/datasets/monuseg.md": ["histobench run dataset=tnbc method=unet"],
    "leaderboards/tiger/README.md": [
        "histobench run dataset=tiger dataset.preset=sample method=vit out=runs/leaderboard-tiger"
    ],
}
SCORE = r"0\.\d{3}"
SHOWN = {
    r"init my-cells": {
        "my-cells/manifest.csv": r"masks/P010.geojson,P010",
        "my-cells/dataset.yaml": r"fields: .*Field",
    },
    r"init my-slides": {"my-slides/manifest.csv": r"images/7.png,masks/7.png,p7", "my-slides/dataset.yaml": "Tumor"},
    r"check ": {"": "toy|my-slides|my-cells", "runs/check/index.html": "overlays/"},
    r"run (?!.*slurm)": {"": rf"(pooled over|on) the .* cases of \d+ patient(.|\n)*{SCORE}"},
    r"run .*slurm_gpu": {"submitted": r"--gpus-per-node=1(.|\n)*--partition=gpu"},
    r"run .*metrics=paper": {"runs/board.csv": "hd95_um"},
    r"run .*other-hospital": {"": "The ranks in each cohort"},
    r"run .*tracker=wandb|board --wandb": {"": "wandb sync"},
    r"board (?!.*--columns)": {"": rf"Rank +Method(.|\n)*\n1 .*{SCORE}"},
    r"board laboratory": {"": r"tile_cnn +stain +2 "},
    r"board .*--baseline": {"runs/board.csv": "versus_baseline"},
    r"board --by grade": {"runs/subgroups.csv": "grade"},
    r"board .*--export": {"for-paper/methods.md": "histobench", "for-paper/board.tex": r"\\toprule"},
    r"board .*--columns": {"for-paper/board.md": r"\| HD95 \(µm\) \| Calibration error \|"},
    r"board .*tsr_error": {"": r"ratio error, on the test cases(.|\n)*against the manifest's TSR, in 5 test patients"},
    r"board .*tsr_error --export": {"for-paper/biomarkers.csv": r"probe,tsr,.*,0\.650000,0\.\d"},
    r"board --score ratio_error": {"": r"against the annotation, in 5 test patients(.|\n)*\nvit +0\.\d"},
    r"board --score f1": {"": r"lymphocyte F1, pooled"},
    r"run .*cells_in_regions": {"runs/biomarkers.csv": r"tils,tils,P0"},
    r"predict tils": {"maps/summary.csv": r"within_lymphocyte_per_mm2_in_stroma.*,tils,within_tils"},
    r"run .*from_run=.* score=": {"runs/board.csv": "score=tsr_error.*,ours,"},
    r"predict .*vit.*--within": {"maps/summary.csv": r"within_tissue_mm2.*,tsr"},
    r"compare .* second": {"": "second"},
    r"compare ": {"": rf"{SCORE}(.|\n)*95%"},
    r"compare .*--margin": {"": r"within 0\.0[25]"},
    r"compare .*--by grade": {"": "grade"},
    r"runs list": {"": rf"Our baseline +phantom, test +0 +{SCORE} +complete"},
    r"runs rename": {"runs/board.csv": ",baseline,"},
    r"runs drop": {"": "Freed"},
    r"runs prune": {"": "nothing to delete"},
    r"predict (?!.*(slurm|tils))": {"maps/summary.csv": r"a\.svs.*done", "maps/a.geojson": "tumour"},
    r"predict .*slurm_gpu": {"submitted": "--partition=gpu"},
    r"study augment-search": {"runs/studies/augment-search/report.csv": r"0\.\d+"},
    r"study tune": {"runs/studies/tune/report.csv": "probe"},
    r"study learning-curve": {"runs/studies/learning-curve/report.csv": "probe"},
    r"export mine": {"model.md": r"tiles(.|\n)*not a medical device"},
    r"export vit": {"model.md": r"vision transformer(.|\n)*not a medical device"},
    r"plugins new": {"mine/pyproject.toml": "histobench.methods"},
    r"plugins test": {"": r"(  ok .*\n){6}"},
    r"plugins list": {"": r"method +mine "},
    r"view": {"": "<title>"},
}
"""For the commands that begin so: what each of some files must hold, where "" is the terminal."""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    data = write_dataset(folder / "my-slides")
    for image in data.glob("images/*"):  # `blob` needs nuclei outside the tumour too
        rgb = load(image)
        rgb[np.ix_(np.arange(48) % 16 > 8, np.arange(64) % 16 > 8)] //= 2
        save(image, rgb)
    (folder / "cases.csv").write_text("file,patient,TSR\n" + "".join(f"{n}.png,p{n},{80 - 5 * n}\n" for n in range(8)))
    lines = (data / "manifest.csv").read_text().splitlines()
    more = ["grade,TSR", *(f"{(n + 1) % 2},{80 - 5 * n}" for n in range(8))]
    (data / "manifest.csv").write_text("".join(f"{line},{own}\n" for line, own in zip(lines, more, strict=True)))
    write_my_cells(folder)
    (folder / "beds").mkdir()
    write_json(folder / "beds/a.geojson", [feature("Tumour bed", square(4, 4, 30))])
    for mask in shutil.copytree(data / "masks", folder / "their-output").iterdir():
        save(mask, np.roll(load(mask), 2, axis=1))
    edit(write_dataset(folder / "other-hospital", ["test"] * 2, seed=1) / "manifest.csv", "png,p", "png,other")
    edit(folder / "other-hospital/dataset.yaml", "toy", "other")
    (folder / "slides").mkdir()
    write_pyramid(folder / "slides/a.svs", load(data / "images/0.png"))
    network(folder / "mine.onnx")
    write_public_sets(folder, write_dataset(tmp_path_factory.mktemp("pool") / "data", ["train"] * 11, seed=2))
    (folder / "bin").mkdir()
    for name, script in {"srun": "", "sbatch": 'cat "$@" > submitted; echo No such partition >&2; exit 1'}.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    toys = "".join(
        TOY.format(number=number, base="Shades" if number < 2 else "Darkness") for number in range(len(FAMILIES))
    )
    points = "".join(f"\ntoy_{name} = families:Toy{number}" for number, name in enumerate(FAMILIES))
    install(folder / "site", "families", f"[histobench.methods]{points}", families=f"from toys import *\n{toys}")
    return folder


def write_my_cells(folder):
    Phantom(patients=10, size_px=160, task="cells").write(folder / "my-cells")
    (folder / "cells.csv").write_text("file,patient\n" + "".join(f"P{n:03}.jpg,P{n:03}\n" for n in range(1, 11)))
    for path in folder.glob("my-cells/masks/*"):
        path.write_text(path.read_text().replace('"tumour"', '"Tumor"').replace('"gland"', '"Unsure"'))


def write_public_sets(folder, pool):
    """Local copies, as their publishers lay them out."""
    tiger = [*SAMPLE["train"][:7], SAMPLE["val"][0], *SAMPLE["test"][:2], "TCGA-A1-A0SP"]
    corners = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in square(4, 4, 10))
    xml = f'<Annotations><Annotation Id="1" Name=""><Regions><Region Type="0"><Vertices>{corners}</Vertices></Region>'
    files = {"monuseg/TCGA-2Z-A9J9-01A-01-TS1.tif": load(pool / "images/0.png")}
    for index, patient in enumerate(tiger):
        rgb, codes = load(pool / f"images/{index}.png"), load(pool / f"masks/{index}.png")
        files |= {f"tiger/images/{patient}_1.png": rgb, f"tiger/masks/{patient}_1.png": codes}
        if 0 < index < 10:
            files |= {f"tnbc/Slide_0{index}/1.png": rgb, f"tnbc/GT_0{index}/1.png": np.uint8(255) * (codes == 1)}
    for name, pixels in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / name, pixels)
    (folder / "monuseg/TCGA-2Z-A9J9-01A-01-TS1.xml").write_text(xml + "</Regions></Annotation></Annotations>")


@pytest.mark.parametrize(
    "page", [page.relative_to(ROOT).as_posix() for page in PAGES if COMMAND.search(page.read_text())]
)
def test_a_pages_commands_do_what_it_says(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(here := shutil.copytree(stand_ins, tmp_path / "here"))
    (here / "leaderboards").mkdir()
    if page == "leaderboards/README.md":
        shutil.copytree(ROOT / "leaderboards/tiger", here / "leaderboards/tiger")
    path = f"{here}/bin{os.pathsep}{os.environ['PATH']}"  # no job reaches a real Slurm
    env = environment(here / "site", PATH=path, WANDB_MODE="offline", BROWSER="true")
    with in_process.installed([str(here / "site")]):
        for line in BEFORE.get(page, []):
            carry_out(made_small(line), env)
        for line in COMMAND.findall((ROOT / page).read_text()):
            if line.startswith("histobench"):
                check(line, stand_ins, env)
                if page in ("docs/tutorial.md", "docs/biomarkers.md", "docs/cells.md"):
                    follow_the_guide(line, (ROOT / page).read_text())
            elif line.startswith(("mkdir", "cp")):
                subprocess.run(shlex.split(line), check=True)
            else:
                install_mine(here / "site")


def check(line, stand_ins, env):
    _, name, *words = shlex.split(line)
    if name == "run" and not re.search(r"from_run|ensemble|mine.pt", line):  # as typed, before it is made smaller
        jobs_of(read_arguments([word for word in words if word != "-m"], "-m" in words).combinations())
    if name == "init":
        for drafted in "manifest.csv", "dataset.yaml":
            Path(words[0], drafted).unlink()
    if name == "check":  # as `init` drafted it, too few patients would be tested to compare entries
        shutil.copy(stand_ins / "my-slides/manifest.csv", "my-slides")
    if name == "predict":
        shutil.rmtree("maps", ignore_errors=True)
    if "mine.pt" in line:
        write_checkpoint()
    said = carry_out(small := made_small(line), env)
    expected = [
        pair for start, own in SHOWN.items() if re.match(f"histobench (?:{start})", line) for pair in own.items()
    ]
    assert expected, f"say in SHOWN what this does: {line}"
    for file, pattern in expected:
        assert re.search(pattern, text := Path(file).read_text() if file else said), f"{line}\n{text}"
    if name == "run" and "slurm" not in line and (methods := re.search(r" method=(\S+)", small)):
        seeds = str(len(re.search(r"seed=(\S+)|$", line)[0].split(",")))
        rows = {(row["method"], row["seeds"]) for row in board_of(Path("runs")) if row["status"] == "complete"}
        assert rows >= {(method, seeds) for method in methods[1].split(",")}, line


def follow_the_guide(line, text):
    """What its reader types into files, after this command."""
    until_next_command = COMMAND.split(text.partition(line)[2])[0]
    if typed := re.search(r"`([\w-]+/dataset.yaml)`:\n\n```yaml\n(.*?)```", until_next_command, re.S):
        with Path(typed[1]).open("a") as file:
            file.write(typed[2])
    if line.startswith("histobench predict"):
        header, *lines = Path("my-slides/manifest.csv").read_text().splitlines()
        lines = [f"{line},masks/{min(7, n + 1)}.png" for n, line in enumerate(lines)]
        Path("my-slides/manifest.csv").write_text("\n".join([f"{header},annotation_second", *lines]))


def made_small(line):
    for pattern, smaller in SMALLER.items():
        line = re.sub(pattern, smaller, line)
    if not NEEDS_REAL_METHODS.search(line):
        line = re.sub(rf"(?<!architecture=)\b({'|'.join(FAMILIES)})\b", r"toy_\1", line)
    return re.sub(r"runs/\S+-0123456789abcdef|slides/\*.svs", first_match, line)


def first_match(found):
    return str(next(Path().glob(re.sub(r"0123456789abcdef", "*", found[0]).replace("runs/", "runs/*"))))


def carry_out(line, env):
    """What it printed, or the viewer's page."""
    _, name, *words = shlex.split(line)
    if name == "view":
        with socket.create_server(("127.0.0.1", 0)) as free:
            words = [str(free.getsockname()[1]) if word.isdigit() else word for word in words]
        with viewing(*words or ["runs"], env=env) as (_, address):
            return requests.get(address).text
    done = histobench(name, *words, env=env, real="joblib" in line or "stardist" in line)
    assert done.returncode == ("slurm" in line), f"{line}\n{done.stderr}"  # this Slurm turns every job away
    return done.stdout + done.stderr


def write_checkpoint():
    import segmentation_models_pytorch as smp
    import torch

    torch.save(smp.Unet("resnet34", encoder_weights=None, classes=2).state_dict(), "mine.pt")


def install_mine(site):
    """test_registry.py does it with pip."""
    (source,) = Path("mine/src").glob("*/__init__.py")
    install(site, "mine", "[histobench.methods]\nmine = mine_method:MineMethod", mine_method=source.read_text())
    in_process.forget_plugins()
