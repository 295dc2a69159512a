import os

import pytest
from hypothesis import settings

from histobench.memory import reuse_freed_memory
from scenes import SHARED, program, write_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

reuse_freed_memory()  # as a job's own process does
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["HISTOBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"), args=quiet)


@pytest.fixture
def data(tmp_path):
    """A small data set folder: two patients to train on, one for val and five for test."""
    return write_dataset(tmp_path / "data")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real tissue in ../shared/data")
    return SHARED
