"""The manual's links, examples and page of the API. test_manual.py runs its commands."""

import re
import shlex

import pytest

import in_process
from histobench import api
from histobench.cli import _parser
from histobench.settings import jobs_of, read_arguments
from scenes import PAGES, ROOT


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each(PAGES)
def test_the_commands_that_are_shown_with_their_output_are_understood(page):
    blocks = "".join(re.findall(r"```(?:sh)?\n(.*?)```|```.*?```", page.read_text(), re.S)).replace("\\\n", "")
    for line in re.findall(r"^histobench .*", blocks, re.M):
        known, rest = _parser().parse_known_args(shlex.split(line)[1:])
        if known.command in ("run", "check"):
            keys = [key for key in rest if not key.startswith("from_run=")]  # no runs are stored here
            assert jobs_of(read_arguments(keys, multirun=True).combinations())
        else:
            assert not rest, line


def test_the_notebooks_example_works(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    with in_process.workers():
        exec(example, {})
    assert re.search(r"tile_cnn +0\.\d+ +\d", capsys.readouterr().out)


@each(PAGES)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], link


def test_the_api_page_describes_every_public_name_and_no_other():
    names = re.findall(r"`(\w+)", "".join(re.findall(r"^\| `.*? \|", (ROOT / "docs/api.md").read_text(), re.M)))
    assert sorted(names) == sorted(api.__all__)
