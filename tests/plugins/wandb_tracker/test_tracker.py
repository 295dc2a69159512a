"""The real W&B client, offline or against a server on loopback, and what it recorded.

The client reads its settings once, so a test that is not offline needs a process of its own.
"""

import http.server
import json
import re
import shlex
import socket
import struct
import subprocess
import sys
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from histobench_plugins.wandb_tracker.client import Destination
from histobench_plugins.wandb_tracker.panels import build_view
from made_up import case, store
from scenes import board_of, edit, environment, histobench, records_of, run_on, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget.steps=5"
BLOCK = 32_768


@dataclass
class Logged:
    folder: object
    records: list

    def of(self, kind):
        return [getattr(record, kind) for record in self.records if record.HasField(kind)]

    @property
    def run(self):
        return self.of("run")[0]

    @property
    def summary(self):
        return {key: value for update in self.of("summary") for key, value in values(update.update).items()}

    @property
    def everything(self):
        """All that `wandb sync` would upload."""
        files = [path.read_bytes() for path in self.folder.glob("files/**/*") if path.is_file()]
        return b"".join([*(record.SerializeToString() for record in self.records), *files]).decode("latin-1")


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged(out):
    """A .wandb file is a LevelDB log: after a header, blocks of checksummed pieces of records."""
    for path in sorted(out.glob("wandb/offline-run-*/*.wandb")):
        data, at, piece, records = path.read_bytes(), 7, b"", []
        while at < len(data):
            if BLOCK - at % BLOCK < 7:
                at += BLOCK - at % BLOCK
                continue
            length, kind = struct.unpack_from("<4xHB", data, at)
            piece, at = piece + data[at + 7 : at + 7 + length], at + 7 + length
            if kind in (1, 4):
                records.append(Record.FromString(piece))
                piece = b""
        yield Logged(path.parent, records)


@pytest.fixture
def server():
    """Stands for a W&B that turns everyone away."""

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            running.asked.append(self.path)
            self.send_error(401)

        def log_message(self, *_):
            pass

    running = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing)
    running.asked = []
    threading.Thread(target=running.serve_forever, daemon=True).start()
    yield running
    running.shutdown()


@pytest.fixture
def env(tmp_path, server):
    home = {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CONFIG", "CACHE", "DATA")}
    clean = {key: value for key, value in environment().items() if not key.startswith("WANDB_")}
    return clean | home | {"NETRC": str(tmp_path / "netrc"), "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}"}


@pytest.fixture
def offline(env):
    return env | {"WANDB_MODE": "offline"}


def test_each_job_is_a_run_with_its_settings_curves_and_scores_and_nothing_private(tmp_path, offline):
    data = write_dataset(tmp_path / "secret-folder")
    edit(data / "manifest.csv", "png,p", "png,Smith")
    sweep = "-m", "method=faulty", "augment=none", "budget.steps=5", "method.fault=none,raise", "tracker=wandb"
    run_on(data, *sweep, env=offline, succeeds=False)
    good, bad = sorted(logged(tmp_path / "runs"), key=lambda each: each.summary["status"])
    (record,) = [each for each in records_of(tmp_path / "runs") if each.model.fit]
    assert good.run.run_group == bad.run.run_group != "" and good.run.run_id != bad.run.run_id
    assert [each.of("exit")[0].exit_code for each in (good, bad)] == [0, 1]
    assert values(good.run.config.update)["method"].items() >= {"name": "faulty", "rate": 0.3, "shift": 0}.items()
    history = [values(each.item) for each in good.of("history")]
    assert [(point["step"], point["train/level"]) for point in history] == record.model.fit.curves["level"]
    row = board_of(tmp_path / "runs")[0]
    for key, column in {
        "test/score": "score",
        "val/score": "val_score",
        "fit_s": "fit_s",
        "test/s_per_mm2": "s_per_mm2",
    }.items():
        assert good.summary[key] == pytest.approx(float(row[column]), abs=1e-6)

    assert histobench("board", "--wandb", cwd=tmp_path, env=offline).returncode == 0
    runs = list(logged(tmp_path / "runs"))
    assert len(runs) == 3
    for each in runs:
        for private in "Smith", "secret-folder", str(tmp_path / "runs"), "images/", "PNG", "no luck", "go wrong":
            assert private not in each.everything
        host = socket.gethostname()  # a short one turns up inside random ids
        assert each.run.host != host and not re.search(rf"\b{re.escape(host)}\b", each.everything, re.ASCII)
        assert not each.of("output_raw") and not each.of("stats")
    files = [path for path in tmp_path.glob("runs/wandb/**/*") if path.is_file()]
    paths = {found for path in files for found in re.findall(f"{tmp_path}/(\\w+/\\w+)", path.read_text("latin-1"))}
    assert files and paths <= {"home/artifacts"}  # `wandb sync` fetches a board's tables from the client's own folder


def test_images_are_sent_only_when_asked_for(data, tmp_path, offline):
    run_on(data, *DARKNESS, "tracker=wandb", "tracker.images=true", env=offline)
    (run,) = logged(tmp_path / "runs")
    assert len(list(run.folder.glob("files/media/images/mask/test/*.png"))) >= 4


def test_the_board_publishes_untracked_runs_once(data, tmp_path, offline):
    run_on(data, "-m", *DARKNESS, "method.rate=0.1,0.3", env=offline)
    assert not (tmp_path / "runs/wandb").exists()
    for _ in range(2):
        assert histobench("board", "--wandb", cwd=tmp_path, env=offline).returncode == 0
    run_on(data, *DARKNESS, "tracker=wandb", env=offline)
    *jobs, board = sorted(logged(tmp_path / "runs"), key=lambda each: each.run.job_type)
    assert [len(job.of("history")) for job in jobs] == [5, 5]
    (table,) = (json.loads(path.read_text()) for path in board.folder.glob("files/media/table/leaderboard*"))
    scores = [line[table["columns"].index("score")] for line in table["data"]]
    assert scores == pytest.approx([float(row["score"]) for row in board_of(tmp_path / "runs")], abs=1e-6)
    assert "wandb/scatter" in board.everything

    run_on(data, "method=constant", env=offline)
    histobench("board", "--wandb", cwd=tmp_path, env=offline)
    assert len({each.run.run_id for each in logged(tmp_path / "runs")}) == 4


def test_without_a_login_nothing_waits_or_is_sent(data, tmp_path, env, server):
    assert "not logged in" in run_on(data, *DARKNESS, "tracker=wandb", env=env, real=True).stderr
    assert len(list(logged(tmp_path / "runs"))) == 1 and not server.asked


def test_disabled_mode_records_nothing(data, tmp_path, env):
    run_on(data, *DARKNESS, "tracker=wandb", env=env | {"WANDB_MODE": "disabled"}, real=True)
    assert not list(logged(tmp_path / "runs"))


def test_a_failure_of_wandb_costs_no_result(data, tmp_path, env, server):
    done = run_on(data, *DARKNESS, "tracker=wandb", env=env | {"WANDB_API_KEY": "0" * 40}, real=True)
    assert server.asked and done.stderr.count("warning: The tracker 'wandb' failed") == 1
    assert board_of(tmp_path / "runs")[0]["status"] == "complete"


def test_the_saved_view_shows_what_is_logged():
    view = build_view("lab", "histobench")._to_model().model_dump_json()
    assert all(key in view for key in ("leaderboard", "test/score", "test/s_per_mm2", "train/loss"))


def test_an_offline_run_has_one_folder_with_its_name_and_the_printed_command_finds_it(data, tmp_path, offline):
    run_on(data, *DARKNESS, "tracker=wandb", "evaluate=val", env=offline)
    said = run_on(data, *DARKNESS, "tracker=wandb", "name=mine", env=offline).stderr
    (run,) = logged(tmp_path / "runs")
    assert run.run.display_name == "mine-seed0" and len(run.of("history")) == 5 and "test/score" in run.summary
    _, *arguments = shlex.split(re.search("To upload: (.*)", said)[1])
    command = [sys.executable, "-m", "wandb", *arguments, "--dry-run"]
    found = subprocess.run(command, env=offline, cwd=data, capture_output=True, text=True)
    assert run.run.run_id in found.stdout + found.stderr


def test_the_id_of_a_deleted_run_is_replaced_and_an_outage_loses_no_id(tmp_path, monkeypatch):
    refused, place = set(), Destination(tmp_path, "p", None, "online", "server", False)

    def init(id, **_):
        if refused & {id, "all"}:
            raise wandb.errors.CommError("Run initialization has timed out")
        return SimpleNamespace(id=id)

    monkeypatch.setattr(wandb, "init", init)
    first = place.open("key").id
    place.note("key", "curves", "-curves")
    refused.add("all")
    with pytest.raises(wandb.errors.CommError):
        place.open("key")
    refused.clear()
    assert place.open("key").id == first and place.has("key", "curves", "-curves")
    refused.add(first)
    assert first != place.open("key").id == place.open("key").id and not place.has("key", "curves", "-curves")


def test_verdicts_and_cohorts_are_sent_and_subgroups_only_when_asked_for(tmp_path, offline):
    for data in "one", "two":
        for method, level in ("good", 90), ("poor", 9):
            cases = [case(f"p{n}", level + n, 9, 9, site=f"S{n % 2}") for n in range(8)]
            store(tmp_path / "runs", method, cases, data=data, dataset=data)
    for arguments, tables in ([], {"cohorts", "case_mix"}), (["--by", "site"], {"cohorts", "case_mix", "subgroups"}):
        assert histobench("board", "--wandb", *arguments, cwd=tmp_path, env=offline).returncode == 0
        runs = {each.run.display_name: each for each in logged(tmp_path / "runs") if each.run.job_type != "job"}
        assert runs.keys() == {"leaderboard-one-test", "leaderboard-two-test", *tables}
    assert runs["leaderboard-one-test"].summary["verdict/poor"] == "worse"


def test_a_job_and_a_board_are_sent_with_the_score_that_was_asked_for(data, tmp_path, offline):
    edit(data / "dataset.yaml", "ignore", "biomarkers: {load: {share: [tumour]}}\nignore")
    run_on(data, *DARKNESS, "score=load_error", "tracker=wandb", env=offline)
    assert histobench("board", "--wandb", "--score", "load_bias", cwd=tmp_path, env=offline).returncode == 0
    (job, board), (row,) = (
        sorted(logged(tmp_path / "runs"), key=lambda each: each.run.job_type),
        board_of(tmp_path / "runs"),
    )
    assert job.summary["test/score"] == pytest.approx(float(row["load_error"]), abs=1e-6)
    (table,) = (json.loads(path.read_text()) for path in board.folder.glob("files/media/table/leaderboard*"))
    assert table["data"][0][table["columns"].index("score")] == pytest.approx(float(row["load_bias"]), abs=1e-6)
