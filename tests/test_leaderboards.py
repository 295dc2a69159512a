"""What is published follows from the records that are published with it."""

import json
import re
import runpy
import shutil

import pytest

from histobench.board.results import read_results
from histobench.settings import jobs_of, read_arguments
from scenes import ROOT, board_of, call, records_of

FOLDER = ROOT / "leaderboards"
PUBLISHED = pytest.mark.parametrize("board", [FOLDER / "tiger", FOLDER / "tnbc"], ids=lambda folder: folder.name)


@PUBLISHED
def test_each_table_is_rebuilt_from_its_records(board):
    results = read_results(board)
    assert not results.problems and all(row["rank"] for summary in results.summaries for row in summary.rows)
    for name, text in results.files().items():
        assert text.splitlines() == (board / name).read_text().splitlines(), name


@PUBLISHED
def test_the_sweeps_ask_for_exactly_the_published_runs(board):
    """An option that a sweep leaves alone had the default of the commit that the board names."""
    records, asked = records_of(board), set()
    assert re.search(r"made by commit `[0-9a-f]{7}`", (board / "README.md").read_text())
    for sweep in (board / "sweeps.txt").read_text().splitlines():
        for job in jobs_of(read_arguments(sweep.split(), True).combinations()):
            fitting = {
                each.model.id for each in records if _is_asked_for(each, job.for_task(each.model.data.task), sweep)
            }
            assert fitting, f"{job.method.name} in {sweep}"
            asked |= fitting
    assert asked == {record.model.id for record in records}


def _is_asked_for(record, job, sweep):
    recipe, scored = record.model.recipe, record.evaluations[-1]
    stated = [name for name in job.method.options if re.search(rf"\b{name}=", sweep)]
    made = recipe.method.name, recipe.augment.name, scored.data.source.options.get("preset"), record.model.seed
    return (
        made == (job.method.name, job.augment.name, job.dataset.options.get("preset"), job.seed)
        and all(
            (recipe.method.options | scored.method.options).get(name) == job.method.options[name] for name in stated
        )
        and recipe.steps == (job.budget.steps or recipe.steps)
        and (bool(scored.shifts), scored.cost.hardware.cores) == (job.shifts, job.threads)
    )


@PUBLISHED
def test_a_published_run_is_its_records_alone_and_names_no_path(board):
    assert {path.suffix for path in board.glob("*/**/*.*")} == {".json"}
    assert not any('"/' in path.read_text() for path in board.glob("*/**/record.json"))


def test_the_readmes_table_is_a_part_of_the_published_one():
    def cells(page):
        lines = [line.strip("| ").split(" | ") for line in page.read_text().splitlines() if line.startswith("| ")]
        return [dict(zip(lines[0], line, strict=True)) for line in lines[1:] if len(line) == len(lines[0])]

    def plain(row):
        return {(title, re.sub(r"[`\\†]", "", text).strip()) for title, text in row.items()}

    shown = [plain(row) for row in cells(ROOT / "README.md")]
    published = [plain(row) for row in cells(FOLDER / "tiger/board.md")]
    assert len(shown) >= 4 and all(any(row <= whole for whole in published) for row in shown)
    assert board_of(FOLDER / "tiger")[0]["method"] in dict(shown[0])["Method"]


def test_the_bcss_suite_has_every_family_and_its_cost_adds_up():
    cost = runpy.run_path(str(FOLDER / "bcss/cost.py"))
    jobs = cost["suite"]()
    assert len(jobs) == 9 * 3 + 1 and {(job.dataset.name, job.budget.name) for job in jobs} == {("bcss", "paper")}
    assert cost["hours"](7200, 0.5, 9, 3.6) == pytest.approx(1 + (10 * 51.5 + 11 * 129.8) / 1000)


def test_the_tiger_board_decides(tmp_path, capsys):
    assert sum(row["versus_leader"] != "worse" for row in board_of(FOLDER / "tiger")) <= 5
    assert call("compare", "vit", "tile_cnn", "--json", "--out", shutil.copytree(FOLDER / "tiger", tmp_path / "a")) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["low"] > 0 and (found["wins"], found["losses"]) == (11, 1)
