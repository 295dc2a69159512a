import subprocess

import pytest

from histobench.files import atomic, write_text
from scenes import board_of, bound_by_permissions, command, environment, histobench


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
