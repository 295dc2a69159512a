import subprocess
import sys

import pytest

import gpu_check
import in_process
from scenes import environment, histobench, install

FICKLE = """
from toys import Darkness
class Fickle(Darkness):
    def load(self, folder, setup):
        super().load(folder, setup)
        self.level += 40 * any(part == "second" or part.endswith("on-cpu") for part in folder.parts)
"""


def check(*arguments, env=None):
    command = [sys.executable, gpu_check.__file__, *arguments]
    return subprocess.run(command, env=env or environment(), capture_output=True, text=True)


def test_without_a_gpu_it_says_so_and_fails():
    done = check()
    assert done.returncode == 1 and "no NVIDIA GPU" in done.stderr


def test_onnx_is_left_out_where_its_runtime_is_for_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(gpu_check, "gpus", lambda: ("GPU-a",))
    monkeypatch.setattr(
        gpu_check.onnx_sessions.onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"]
    )
    with pytest.raises(SystemExit, match="0"):
        gpu_check.main(["--methods", "onnx"])
    assert capsys.readouterr().out.startswith("onnx is left out")


def test_on_a_cpu_it_makes_the_other_checks_and_finds_a_method_that_fails_some(tmp_path, monkeypatch, capsys):
    site = install(tmp_path, "fickle", "[histobench.methods]\nfickle = fickle:Fickle", fickle=FICKLE)
    keys = "--keys", "method.pause_s=0.05", "augment=none", "metrics=[dice]"
    monkeypatch.setenv("PYTHONPATH", environment(site)["PYTHONPATH"])  # for the job that it stops, which is a real one
    monkeypatch.setattr(gpu_check, "completed", lambda command: histobench(*command[4:], env=environment(site)))
    with in_process.installed([str(site)]), pytest.raises(SystemExit, match="3 of 7 checks failed"):
        gpu_check.main(["--device", "cpu", "--methods", "fickle", *keys])
    said = capsys.readouterr().out
    verdicts = {line[13:36].strip(): line[37:].split()[0] for line in said.splitlines()}
    assert verdicts == {
        **dict.fromkeys(["same seed twice", "agreement with the cpu", "nuclei"], "FAILED"),
        **dict.fromkeys(["resuming", "cells", "papers size", "rates"], "ok"),
    }
    assert "steps/s" in said


def test_the_first_check_fails_where_the_weights_are_not_on_a_card(tmp_path, monkeypatch):
    trial = gpu_check.Trial("constant", "cpu", tmp_path, [])
    assert gpu_check.passes(gpu_check.weights_on_the_card, trial)
    monkeypatch.setattr(trial.cls, "uses_gpu", True)
    assert not gpu_check.passes(gpu_check.weights_on_the_card, trial)
