"""The manual's commands, through a shell, at budget=smoke on small stand-ins for the folders that they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from histobench import api
from histobench.cli import _parser
from histobench.settings import jobs_of, read_arguments
from scenes import ROOT, edit, environment, load, run_on, save, write_dataset, write_pyramid

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("leaderboards/**/README.md")])
NOT_RUN = re.compile(
    r"histobench view|wandb|study (tune|learning-curve)|interval|joblib|vit,probe|method=smp|"
    r"slurm|dataset=(tiger|tnbc|bcss|monuseg)|(method=|test )mine|=mine\."
)
"""These need a cluster or a download, or are slow and have tests of their own."""
SMALLER = {
    r" method.preset=\S+": "",  # those weights are gated
    r"(seed=0|augment=flips),\S+": r"\1",
    r"method=(probe|vit|constant),tile_cnn\S*": r"method=\1",  # the README's sweep runs every family
    r" study.trials=\d+": "",
    r"^histobench study augment-search.*": r"\g<0> study.trials=1",
    r"^histobench (run|study) (?!.*from_run).*": r"\g<0> budget=smoke pretrained=false",
    r"^histobench (run|study) (?!.*dataset=).*": r"\g<0> dataset.patients=5 dataset.size_px=256",
}


def commands(page):
    return re.findall(r"^    (histobench .*?)(?: +#.*)?$", page.read_text(), re.M)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    data = write_dataset(folder / "my-slides")
    for image in data.glob("images/*"):  # `blob` needs nuclei outside the tumour too
        rgb = load(image)
        rgb[np.ix_(np.arange(48) % 16 > 8, np.arange(64) % 16 > 8)] //= 2
        save(image, rgb)
    (folder / "cases.csv").write_text("file,patient\n" + "".join(f"{index}.png,p{index}\n" for index in range(8)))
    lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("".join(f"{line},{n % 2 if n else 'grade'}\n" for n, line in enumerate(lines)))
    shutil.copytree(data / "masks", folder / "their-output")
    edit(write_dataset(folder / "other-hospital", ["test"] * 2, seed=1) / "manifest.csv", "png,p", "png,other")
    edit(folder / "other-hospital/dataset.yaml", "toy", "other")
    shutil.copytree(ROOT / "leaderboards", folder / "leaderboards")
    (folder / "slides").mkdir()
    write_pyramid(folder / "slides/a.svs", load(data / "images/0.png"))
    run_on(data, "method=darkness", "budget=smoke")
    (run,) = folder.glob("runs/darkness*")
    for name in {name for page in PAGES for name in re.findall(r"runs/[\w-]+-0123456789abcdef", page.read_text())}:
        shutil.copytree(run, folder / name)
    return folder


@each([page for page in PAGES if commands(page)])
def test_a_pages_commands_work(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "here"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for line in commands(page):
        _, name, *words = shlex.split(line)
        if name == "run" and not re.search(r"mine|from_run|ensemble", line):  # as typed, before it is made smaller
            jobs_of(read_arguments([word for word in words if word != "-m"], "-m" in words).combinations())
        if name == "init":
            for drafted in "manifest.csv", "dataset.yaml":
                Path("my-slides", drafted).unlink()
        if name == "check":  # as `init` drafted it, too few patients would be tested to compare entries
            shutil.copy(stand_ins / "my-slides/manifest.csv", "my-slides")
        if not NOT_RUN.search(line):
            for pattern, smaller in SMALLER.items():
                line = re.sub(pattern, smaller, line)
            done = subprocess.run(
                line, shell=True, env=environment(PATH=path, WANDB_MODE="offline"), capture_output=True, text=True
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"


@each(PAGES)
def test_the_commands_that_are_shown_with_their_output_are_understood(page):
    blocks = "".join(re.findall(r"```(?:sh)?\n(.*?)```|```.*?```", page.read_text(), re.S)).replace("\\\n", "")
    for line in re.findall(r"^histobench .*", blocks, re.M):
        known, rest = _parser().parse_known_args(shlex.split(line)[1:])
        if known.command in ("run", "check"):
            assert jobs_of(read_arguments(rest, multirun=True).combinations())
        else:
            assert not rest, line


def test_the_notebooks_example_works(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.S)
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, env=environment(), text=True)
    assert re.search(r"tile_cnn +0\.\d+ +\d", printed)


@each(PAGES)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], link


def test_the_api_page_describes_every_public_name_and_no_other():
    names = re.findall(r"`(\w+)", "".join(re.findall(r"^\| `.*? \|", (ROOT / "docs/api.md").read_text(), re.M)))
    assert sorted(names) == sorted(api.__all__)
