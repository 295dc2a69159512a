import subprocess
import sys

import gpu_check
from scenes import environment


def test_without_a_gpu_it_says_so_and_fails():
    done = subprocess.run([sys.executable, gpu_check.__file__], env=environment(), capture_output=True, text=True)
    assert done.returncode == 1 and "no NVIDIA GPU" in done.stderr


def test_a_model_agrees_with_itself_when_the_cpu_stands_in_for_the_gpu(tmp_path):
    line, agreed = gpu_check.compare("blob", "cpu", tmp_path, "dataset.patients=5", "dataset.size_px=256", steps=6)
    assert agreed and "steps/s" in line and line.endswith(" 0.000% of the counts differ")
