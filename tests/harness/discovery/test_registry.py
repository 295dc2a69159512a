"""Plugins from other packages, installed with pip and used from outside the checkout."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from histobench.api import UserError
from histobench.discovery import installed
from histobench.settings import read_options
from scenes import ROOT, board_of, environment, histobench, install, run_on

SMALL = "dataset.patients=6", "dataset.size_px=128", "budget=smoke"
EXAMPLE = ROOT / "examples" / "dilated_cnn"


@pytest.fixture
def python(tmp_path):
    """Calls `python -m` in an environment of its own, which sees the packages of the tests' but cannot change them."""
    venv.create(tmp_path / "env")
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "base.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")

    def call(*arguments):
        line = [tmp_path / "env/bin/python", "-P", "-m", *arguments]
        done = subprocess.run(
            line, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"PIP_NO_INDEX": "1"}
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


def test_new_plugins_of_every_kind_pass_their_tests_and_reach_the_board(python, tmp_path):
    names = {"method": "mine", "dataset": "my-data", "augmentation": "gamma", "metric": "specificity"}
    for kind, name in names.items():
        python("histobench", "plugins", "new", kind, name)
    python("pip", "install", "--no-build-isolation", *(f"--editable=./{name}" for name in names.values()))
    assert "4 passed" in python("pytest", *names.values())
    assert python("histobench", "plugins", "test", "mine", "softness=10").count("ok ") == 6
    python("histobench", "run", "method=mine", "dataset=my-data", "augment=gamma", "metrics=[dice,specificity]")
    (row,) = board_of(tmp_path / "runs")
    assert (row["method"], row["dataset"], row["augment"]) == ("mine", "my-data", "gamma")
    assert float(row["score"]) > 0.9 and float(row["specificity"]) > 0.9


@pytest.mark.parametrize("editable", [False, True], ids=["wheel", "editable"])
def test_the_example_installs_and_runs(python, tmp_path, editable):
    source = shutil.copytree(EXAMPLE, tmp_path / "example")
    python("pip", "install", "--no-build-isolation", "--no-deps", *["--editable"] * editable, source)
    python("histobench", "run", "method=dilated_cnn", "method.width=8", "augment=none", *SMALL)
    assert board_of(tmp_path / "runs")[0]["status"] == "complete"
    if editable:
        assert "1 passed" in python("pytest", source)


def test_the_example_with_its_own_loop_learns_and_keeps_the_contract(data, tmp_path):
    source = (ROOT / "examples/torch_loop/src/histobench_torch_loop/__init__.py").read_text()
    env = environment(
        install(tmp_path / "site", "loop", "[histobench.methods]\ntorch_loop = loop:TorchLoop", loop=source)
    )
    assert histobench("plugins", "test", "torch_loop", env=env).stdout.count("  ok ") == 6
    run_on(data, "method=torch_loop", "budget.steps=40", "augment=none", env=env)
    assert float(board_of(tmp_path / "runs")[0]["score"]) > 0.85


def test_the_guide_shows_code_that_the_tests_run():
    sources = [*(ROOT / "harness/histobench/cli/templates").iterdir(), *ROOT.glob("examples/*/src/*/*.py")]
    tested = [re.sub(r"\$cls", "Mine", path.read_text()).replace("$name", "mine") for path in sources]
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)
    assert len(blocks) >= 4
    for block in blocks:
        assert any(block in text for text in tested) and len(block.splitlines()) < 30


def test_the_wheel_holds_every_source_file(python, tmp_path):
    python("pip", "wheel", "--no-build-isolation", "--no-deps", ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "wheel", "zip")
    for root in (ROOT / name for name in ("harness", "plugins", "datasets", "conf")):
        files = [path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert [path for path in files if not (tmp_path / "wheel" / path.relative_to(root)).exists()] == []


@pytest.mark.parametrize("name", ["../up", "two words", "9lives", "constant", "taken"])
def test_a_name_that_cannot_work_is_refused(tmp_path, name):
    (tmp_path / "taken").mkdir()
    done = histobench("plugins", "new", "method", name, cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("error: ") and len(list(tmp_path.rglob("*"))) == 1


def test_listing_loads_no_framework():
    code = "from histobench.cli import main; import sys; main(['plugins', 'list']); print(*sys.modules)"
    *table, modules = subprocess.check_output(
        [sys.executable, "-P", "-c", code], env=environment(), text=True
    ).splitlines()
    assert not {"torch", "tensorflow", "keras", "albumentations", "numba"} & set(modules.split())
    assert [line.split() for line in table[1:]] == [[p.kind, p.name, p.distribution, p.version] for p in installed()]


@pytest.mark.parametrize("source", ["import no_such_library", "raise SystemExit(3)", "Broken = 1"])
def test_a_broken_plugin_is_named_and_stops_nothing_else(data, tmp_path, source):
    env = environment(install(tmp_path / "site", "wreck", "[histobench.methods]\nbroken = wreck:Broken", wreck=source))
    listed = histobench("plugins", "list", env=env)
    assert listed.returncode == 0 and "'broken' of wreck" in listed.stdout and "darkness" in listed.stdout
    run_on(data, "method=constant", env=env)
    assert "'broken' of wreck" in run_on(data, "method=broken", env=env, succeeds=False).stderr


def test_two_plugins_of_one_name_are_an_error_only_when_selected(data, tmp_path):
    env = environment(install(tmp_path / "site", "rival", "[histobench.methods]\ndarkness = toys:Faulty"))
    run_on(data, "method=constant", env=env)
    assert "rival and toys each offer" in run_on(data, "method=darkness", env=env, succeeds=False).stderr


def test_options_outside_hydra_can_be_nested_and_a_list_of_paths_is_refused():
    nested = dataclasses.make_dataclass(
        "Nested", [("rate", float, 1), ("arguments", dict, dataclasses.field(default_factory=dict))]
    )
    assert read_options(nested, ["method.arguments.x=1", "arguments.y=b", "method.rate=2"]) == {
        "arguments": {"x": 1, "y": "b"},
        "rate": 2,
    }
    with pytest.raises(UserError, match="several paths"):
        read_options(dataclasses.make_dataclass("Many", [("files", list[Path])]), [])
