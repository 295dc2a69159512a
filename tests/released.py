"""An earlier release, taken from git, as a baseline."""

import subprocess

import pytest

from scenes import ROOT

FORMAT_1, FORMAT_2 = "5bee2b5", "ea27d94"
PARTS = ("harness", "plugins", "datasets", "conf")


def release_in(folder, parts=PARTS, commit=FORMAT_1):
    """By default, the folders to put on the import path."""
    archive = subprocess.run(["git", "archive", commit, *parts], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return [folder / part for part in parts]
