"""What is published follows from the records that are published with it."""

import json
import re
import runpy

import pytest

from histobench.board.publish import TABLES, read_results
from histobench.runner.choices import create
from histobench.sweep.compose import compose_jobs
from histobench.sweep.overrides import for_hydra
from scenes import ROOT, board_of, records_of

FOLDER = ROOT / "leaderboards"
PUBLISHED = pytest.mark.parametrize("board", [FOLDER / "tiger", FOLDER / "tnbc"], ids=lambda folder: folder.name)


@PUBLISHED
def test_each_table_is_rebuilt_from_its_records(board):
    results = read_results(board)
    assert not results.problems and all(row["rank"] for summary in results.summaries for row in summary.rows)
    for name, table in TABLES.items():
        assert table(results.summaries).splitlines() == (board / name).read_text().splitlines(), name


@PUBLISHED
def test_the_sweeps_ask_for_exactly_the_published_runs(board):
    records, asked = records_of(board), []
    for sweep in (board / "sweeps.txt").read_text().splitlines():
        for job in compose_jobs(for_hydra(sweep.split(), True), True)[0]:
            job = job.for_task(records[0].task)
            steps = job.budget.steps or create("method", job.method).steps["cpu"] * (job.method.name != "constant")
            plugins = [(choice.name, choice.options) for choice in (job.method, job.augment)]
            asked.append([plugins, job.dataset.options.get("preset"), steps, job.seed, job.shifts, job.threads])
    made = []
    for record in records:
        config, scored = record.config, record.evaluations[-1]
        plugins = [
            (config.method.name, config.method.options | scored.options),
            (config.augment.name, config.augment.options),
        ]
        preset, cores = config.dataset.options.get("preset"), scored.cost.hardware.cores
        made.append([plugins, preset, config.steps, config.seed, bool(scored.shifts), cores])
    assert {json.dumps(each, sort_keys=True) for each in asked} == {json.dumps(each, sort_keys=True) for each in made}


@PUBLISHED
def test_a_published_run_is_its_record_alone_and_names_no_path(board):
    assert {path.name for path in board.glob("*/*")} == {"record.json"}
    assert not any('"/' in path.read_text() for path in board.glob("*/record.json"))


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
