import subprocess
import sys

import gpu_check
from scenes import environment, install

FICKLE = """
from toys import Darkness
class Fickle(Darkness):
    def load(self, folder, setup):
        super().load(folder, setup)
        self.level += 40 * ((folder.parent / "loaded").exists() or "second" in folder.parts)
        (folder.parent / "loaded").touch()
"""


def check(*arguments, env=None):
    command = [sys.executable, gpu_check.__file__, *arguments]
    return subprocess.run(command, env=env or environment(), capture_output=True, text=True)


def test_without_a_gpu_it_says_so_and_fails():
    done = check()
    assert done.returncode == 1 and "no NVIDIA GPU" in done.stderr


def test_on_a_cpu_it_makes_the_other_checks_and_finds_a_method_that_fails_some(tmp_path):
    site = install(tmp_path, "fickle", "[histobench.methods]\nfickle = fickle:Fickle", fickle=FICKLE)
    keys = "--keys", "method.pause_s=0.05", "augment=none"
    done = check("--device", "cpu", "--methods", "fickle", *keys, env=environment(site))
    verdicts = {line[13:36].strip(): line[37:].split()[0] for line in done.stdout.splitlines()}
    assert verdicts == {
        **dict.fromkeys(["same seed twice", "agreement with the cpu", "nuclei"], "FAILED"),
        **dict.fromkeys(["resuming", "papers size", "rates"], "ok"),
    }
    assert done.returncode == 1 and "steps/s" in done.stdout


def test_the_first_check_fails_where_the_weights_are_not_on_a_card(tmp_path, monkeypatch):
    trial = gpu_check.Trial("constant", "cpu", tmp_path, [])
    assert gpu_check.passes(gpu_check.weights_on_the_card, trial)
    monkeypatch.setattr(trial.cls, "uses_gpu", True)
    assert not gpu_check.passes(gpu_check.weights_on_the_card, trial)
