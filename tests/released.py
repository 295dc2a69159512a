"""Release 0.1.0, taken from git, as a baseline."""

import subprocess

import pytest

from scenes import ROOT

RELEASE, PARTS = "5bee2b5", ("harness", "plugins", "datasets", "conf")


def release_in(folder, parts=PARTS):
    """By default, the folders to put on the import path."""
    archive = subprocess.run(["git", "archive", RELEASE, *parts], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return [folder / part for part in parts]
