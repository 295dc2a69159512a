"""What is published follows from the records that are published with it."""

import json
import re
import runpy

import pytest

from histobench.board.results import read_results
from histobench.board.selection import View
from histobench.settings import jobs_of, read_arguments
from released import release_in
from scenes import ROOT, board_of, call, records_of

FOLDER = ROOT / "leaderboards"
BOARDS = [FOLDER / name for name in ("tiger", "tnbc", "nucls")]
PUBLISHED = pytest.mark.parametrize("board", BOARDS, ids=lambda folder: folder.name)


@PUBLISHED
def test_each_table_is_rebuilt_from_its_records(board):
    results = read_results(board)
    assert not results.problems and all(row["rank"] for summary in results.summaries for row in summary.rows)
    for name, text in results.files().items():
        assert text.splitlines() == (board / name).read_text().splitlines(), name


@pytest.mark.parametrize("line", (FOLDER / "tiger/rankings.txt").read_text().splitlines())
def test_the_other_rankings_are_rebuilt_from_the_same_records(line):
    name, score = line.split()
    rebuilt = read_results(FOLDER / "tiger", View(score=score.split(","))).files()["board.md"]
    assert rebuilt.splitlines() == (FOLDER / f"tiger/by-{name}.md").read_text().splitlines()


@PUBLISHED
def test_the_sweeps_ask_for_exactly_the_published_runs(board):
    """An option that a sweep leaves alone had the default of the commit that the board names."""
    records, asked = records_of(board), set()
    assert re.search(r"made by commit `[0-9a-f]{7}`", (board / "README.md").read_text())
    for sweep in (board / "sweeps.txt").read_text().splitlines():
        for job in jobs_of(read_arguments([*sweep.split(), "dataset.root=my-copy"], True).combinations()):
            fitting = {
                each.model.id for each in records if _is_asked_for(each, job.for_task(each.model.data.task), sweep)
            }
            assert fitting, f"{job.method.name} in {sweep}"
            asked |= fitting
    assert asked == {record.model.id for record in records}


def _is_asked_for(record, job, sweep):
    recipe, own = record.model.recipe, [each for each in record.evaluations if not each.from_run]
    scored = own[-1]
    stated = [name for name in job.method.options if re.search(rf"\b{name}=", sweep)]
    made = recipe.method.name, scored.data.source.options.get("preset"), record.model.seed
    return (
        made == (job.method.name, job.dataset.options.get("preset"), job.seed)
        and all(
            (recipe.method.options | scored.method.options).get(name) == job.method.options[name] for name in stated
        )
        and record.model.pooled == job.split.has_folds
        and {each.name for each in record.requests} == {job.name or ""}
        and recipe.steps == (job.budget.steps or recipe.steps)
        and (bool(scored.shifts), scored.cost.hardware.cores) == (job.shifts, job.threads)
    )


@pytest.mark.parametrize("board", BOARDS[:2], ids=lambda folder: folder.name)
def test_every_single_model_is_scored_on_the_second_cohort(board):
    (job,) = jobs_of([read_arguments((board / "second-cohort.txt").read_text().split(), False).fixed])
    for record in (each for each in records_of(board) if not each.model.pooled):
        (second,) = (each for each in record.evaluations if each.from_run)
        source = second.data.source
        assert (source.name, source.options.get("preset")) == (job.dataset.name, job.dataset.options.get("preset"))
        assert second.status == "complete"


@PUBLISHED
def test_a_published_run_is_its_records_alone_and_names_no_path(board):
    assert {path.suffix for path in board.glob("*/**/*.*") if "history" not in path.parts} == {".json"}
    assert not any('"/' in path.read_text() for path in board.glob("*/**/record.json"))


def test_the_readmes_scores_are_the_published_ones():
    def printed(row):
        score, low, high = (row[key] and f"{float(row[key]):.3f}" for key in ("score", "score_low", "score_high"))
        return f"{score} [{low}, {high}]" if low else score

    published = {(row["name"], printed(row)) for board in BOARDS for row in board_of(board)}
    lines = re.findall(r"^\| `([\w-]+)` \| .*? \| (.*) \| \d+ \|$", (ROOT / "README.md").read_text(), re.M)
    shown = [(name, cell.removesuffix(" (optimistic)")) for name, cells in lines for cell in cells.split(" | ")]
    assert (len(lines), len(shown)) == (16, 28) and set(shown) <= published


def test_the_bcss_suite_has_every_family_and_its_cost_adds_up():
    cost = runpy.run_path(str(FOLDER / "bcss/cost.py"))
    jobs = cost["suite"]()
    assert len(jobs) == 9 * 3 + 1 and {(job.dataset.name, job.budget.name) for job in jobs} == {("bcss", "paper")}
    assert cost["hours"](7200, 0.5, 9, 3.6) == pytest.approx(1 + (10 * 51.5 + 15 * 129.8) / 1000)


def test_the_board_decides_on_the_tiger_records_of_the_first_release(tmp_path, capsys):
    (out,) = release_in(tmp_path, ["leaderboards/tiger"])
    (rows,) = (summary.rows for summary in read_results(out).summaries)
    assert len(rows) == 13 and sum(row["versus_leader"] != "worse" for row in rows) <= 5
    assert call("compare", "vit (steps=1200)", "tile_cnn (augment=stain)", "--json", "--out", out) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["low"] > 0 and (found["wins"], found["losses"]) == (11, 1)
