import subprocess

import pytest

from histobench.files import atomic, cache_folder, write_text
from scenes import board_of, bound_by_permissions, command, environment, histobench, install


def test_a_write_that_breaks_off_leaves_the_old_file_and_no_litter(tmp_path):
    write_text(tmp_path / "file", "old")
    with pytest.raises(OSError), atomic(tmp_path / "file") as draft:
        draft.write_text("half")
        raise OSError("No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_an_emptied_cache_file_is_made_again(tmp_path):
    env = environment(HISTOBENCH_CACHE=str(tmp_path / "cache"))
    phantom = "dataset=phantom", "dataset.patients=3", "dataset.size_px=64"
    for out in "first", "second":
        assert histobench("run", "method=constant", *phantom, f"out={tmp_path / out}", env=env).returncode == 0
        for path in tmp_path.glob("cache/**/*.*"):
            path.write_bytes(b"")
    assert board_of(tmp_path / "first")[0]["score"] == board_of(tmp_path / "second")[0]["score"]


def test_a_read_only_cache_stops_no_run_on_ones_own_slides(tmp_path, data):
    (tmp_path / "cache").mkdir(0o500)
    line = command("run", "dataset=folder", f"dataset.root={data}", "method=darkness", "budget=smoke")
    subprocess.run(
        bound_by_permissions(line), cwd=tmp_path, env=environment(HISTOBENCH_CACHE=str(tmp_path / "cache")), check=True
    )
    assert board_of(tmp_path / "runs")[0]["status"] == "complete" and not list(tmp_path.glob("cache/*"))


SAVED_PRIVATELY = """
import numpy as np
from safetensors.numpy import save_file
from toys import Darkness
class Private(Darkness):
    def save(self, folder):
        super().save(folder)
        save_file({"level": np.zeros(1)}, folder / "weights.safetensors")
"""


@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_every_file_in_out_follows_the_umask_and_the_cache_is_its_owners_alone(tmp_path, umask):
    site = install(tmp_path / "site", "own", "[histobench.methods]\nown = own:Private", own=SAVED_PRIVATELY)
    line = command("run", "method=own", "dataset.patients=3", "dataset.size_px=64", "budget.steps=2", "augment=none")
    subprocess.run(
        line, cwd=tmp_path, env=environment(site, HISTOBENCH_CACHE=str(tmp_path / "cache")), umask=umask, check=True
    )
    modes = {path: path.stat().st_mode & 0o777 for path in (tmp_path / "runs").rglob("*")}
    assert any(path.suffix == ".safetensors" for path in modes)
    assert modes == {path: (0o777 if path.is_dir() else 0o666) & ~umask for path in modes}
    assert any(tmp_path.glob("cache/*")) and (tmp_path / "cache").stat().st_mode & 0o777 == 0o700


def test_our_own_cache_is_closed_and_a_folder_of_the_users_choice_is_left_open(tmp_path, monkeypatch):
    for folder in tmp_path / "histobench", tmp_path / "lab":
        folder.mkdir()
        folder.chmod(0o775)
    monkeypatch.setenv("HISTOBENCH_CACHE", str(tmp_path / "lab"))
    assert cache_folder().parent == tmp_path / "lab" and cache_folder().stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "lab").stat().st_mode & 0o777 == 0o775
    monkeypatch.delenv("HISTOBENCH_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / name)
    assert cache_folder() == tmp_path / "histobench" and cache_folder().stat().st_mode & 0o777 == 0o700
