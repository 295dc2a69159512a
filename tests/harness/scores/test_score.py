"""Any column ranks."""

import json
import shutil

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import t
from sklearn.metrics import matthews_corrcoef

from scenes import (
    ROOT,
    board_of,
    call,
    edit,
    environment,
    histobench,
    install,
    records_of,
    run_on,
    table_of,
    write_dataset,
)

DARKNESS = "method=darkness", "augment=none", "budget.steps=3"
TUMOUR, STROMA = [0], [1, 2]


@pytest.fixture
def tiger(tmp_path):
    return shutil.copytree(ROOT / "leaderboards/tiger", tmp_path / "tiger")


def confusions_of(out, name):
    """For each seed, each test patient's confusion matrix, straight from the records."""
    seeds = []
    for record in (
        each for each in records_of(out) if name == (each.requests[0].name or each.model.recipe.method.name)
    ):
        (scored,) = (each for each in record.evaluations if (each.data.name, each.split) == ("tiger-sample", "test"))
        patients = sorted({case.patient for case in scored.cases})
        seeds.append([sum(np.array(c.confusion) for c in scored.cases if c.patient == each) for each in patients])
    return np.array(seeds)


def grouped_dice(confusions):
    total = confusions.sum(axis=0)
    return np.mean(
        [2 * total[np.ix_(own, own)].sum() / (total[own].sum() + total[:, own].sum()) for own in (TUMOUR, STROMA)]
    )


def ratio_errors(confusions):
    true, said = (each[:, STROMA].sum(1) / each[:, :3].sum(1) for each in (confusions.sum(2), confusions.sum(1)))
    return np.abs(said - true)


@pytest.mark.parametrize(
    ("score", "count"), [("dice_tumour,dice_all_stroma", grouped_dice), ("tsr_error", lambda c: ratio_errors(c).mean())]
)
def test_the_published_records_rank_and_compare_as_an_independent_count_does(tiger, score, count):
    assert call("board", tiger, "--score", score) == 0
    rows = [row for row in board_of(tiger) if row["dataset"] == "tiger-sample" and row["rank"]]
    expected = {
        name: np.mean([count(seed) for seed in confusions_of(tiger, name)]) for name in ("vit", "unet", "ensemble")
    }
    assert {row["name"]: float(row["score"]) for row in rows if row["name"] in expected} == pytest.approx(
        expected, abs=1e-4
    )
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=score != "tsr_error") and {row["score_of"] for row in rows} == {score}
    assert not {"blob", "tile_cnn"} & {row["name"] for row in rows}  # they predict no stroma
    said = histobench("compare", "vit", "unet", "--out", tiger, "--score", score, "--json").stdout
    assert json.loads(said)["difference"] == pytest.approx(expected["vit"] - expected["unet"], abs=1e-4)


def test_a_mean_error_has_students_interval_on_the_logit_scale(tiger):
    assert call("board", tiger, "--score", "tsr_error") == 0
    row = next(row for row in board_of(tiger) if (row["name"], row["dataset"]) == ("unet", "tiger-sample"))
    (only_seed,) = confusions_of(tiger, "unet")
    errors = ratio_errors(only_seed)
    margin = t.ppf([0.025, 0.975], 11) * errors.std(ddof=1) / np.sqrt(12) / errors.mean() / (1 - errors.mean())
    expected = expit(logit(errors.mean()) + margin)
    assert [float(row["score_low"]), float(row["score_high"])] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("board", ["tiger", "tnbc", "nucls"])
def test_verdicts_ranks_and_pairs_of_the_published_boards_agree(board):
    rows, pairs = board_of(ROOT / "leaderboards" / board), table_of(ROOT / "leaderboards" / board / "pairs.csv")
    for row in (each for each in rows if each["rank_low"]):
        own = [
            each
            for each in pairs
            if each["board"] == row["board"] and row["name"] in (each["name"], each["other_name"])
        ]
        losers = [
            each["other_name"] if float(each["low"]) > 0 else each["name"] if float(each["high"]) < 0 else ""
            for each in own
        ]
        assert int(row["rank_low"]) == 1 + losers.count(row["name"])
        assert (row["versus_leader"] == "worse") == (row["rank_low"] != "1") == (float(row["gap_high"]) < 0)


def test_a_lower_is_better_column_ranks_and_orders_everything(data, tmp_path):
    run_on(data, "-m", *DARKNESS, "method.shift=0,-60", "metrics=[dice,hd95]")
    out = tmp_path / "runs"
    assert call("board", out, "--score", "hd95_um", "--by", "site") == 0
    best, other = board_of(out)
    assert float(best["score"]) == float(best["hd95_um"]) < float(other["score"]) and float(other["gap"]) > 0
    assert 0 < float(best["score_low"]) < float(best["score"]) < float(best["score_high"])
    assert "HD95 (µm) [95% CI]" in (out / "index.html").read_text()
    at_a = next(row for row in table_of(out / "subgroups.csv") if (row["name"], row["group"]) == (best["name"], "A"))
    assert at_a["score"] == best["site_A"]
    said = histobench("compare", best["name"], other["name"], "--out", out, "--score", "hd95_um", "--json").stdout
    assert json.loads(said)["difference"] == pytest.approx(-float(other["gap"]), abs=1e-5)


def test_a_numeric_column_is_binned(tmp_path):
    data = write_dataset(tmp_path / "data", ["train", "val"] + ["test"] * 18)
    lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("".join(f"{line},{40 + n if n else 'age'}\n" for n, line in enumerate(lines)))
    run_on(data, "method=constant")
    assert call("board", tmp_path / "runs", "--by", "age") == 0
    groups = [(row["group"], row["patients"]) for row in table_of(tmp_path / "runs/subgroups.csv")]
    assert groups == [("under 49", "6"), ("49 to under 55", "6"), ("55 or more", "6")]


def test_the_example_metric_ranks_a_board_with_intervals(data, tmp_path):
    source = (ROOT / "examples/matthews/src/histobench_matthews/__init__.py").read_text()
    points = "[histobench.metrics]\nmatthews = histobench_matthews:Matthews"
    env = environment(install(tmp_path / "site", "matthews", points, histobench_matthews=source))
    assert source.count("\n") < 30 and histobench("plugins", "test", "matthews", env=env).returncode == 0
    run_on(data, "-m", *DARKNESS, "method.shift=0,-60", "metrics=[dice,matthews]", env=env)
    out = tmp_path / "runs"
    assert histobench("board", out, "--score", "mcc", env=env).returncode == 0
    best, other = board_of(out)
    (record,) = records_of(out)
    cases = next(e.cases for e in record.evaluations if e.split == "test" and not e.method.options["shift"])
    (tp, _, fn), (fp, _, tn) = np.sum([case.confusion for case in cases], axis=0)
    expected = matthews_corrcoef([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=[tp, fn, fp, tn])
    assert float(best["score_low"]) < float(best["score"]) == pytest.approx(expected, abs=1e-6)
    assert other["versus_leader"] == "worse"


@pytest.mark.parametrize(
    ("score", "words"),
    [
        ("dice_tumor", "Did you mean 'dice_tumour'"),
        ("hd95_um", "Add 'hd95' to `metrics=`"),
        ("dice_tumour,tsr_error", "have no mean"),
    ],
)
def test_a_score_that_cannot_be_is_refused_and_the_board_stays(data, tmp_path, score, words):
    with (data / "dataset.yaml").open("a") as file:
        file.write("biomarkers: {tsr: {share: [tumour]}}")
    run_on(data, "method=constant", "metrics=[dice]")
    before, done = board_of(tmp_path / "runs"), histobench("board", tmp_path / "runs", "--score", score)
    assert done.returncode == 1 and words in done.stderr and board_of(tmp_path / "runs") == before


def test_editing_the_question_trains_nothing_and_an_export_keeps_it(data, tmp_path):
    run_on(data, "method=shades", "augment=none")
    (record,), out = records_of(tmp_path / "runs"), tmp_path / "runs"
    edit(data / "dataset.yaml", "target: tumour", "target: stroma\ngroups: {both: [tumour, stroma]}")
    assert call("board", out) == 0
    (row,) = board_of(out)
    assert row["score"] == row["dice_stroma"] != row["dice_tumour"] and float(row["dice_both"]) == 1
    run_on(data, "method=shades", "augment=none")
    assert [each.model for each in records_of(out)] == [record.model] and board_of(out)[0]["score"] == row["score"]
    edit(data / "dataset.yaml", "groups", "score: [dice_tumour, dice_stroma]\ngroups")
    assert call("board", out, "--export", tmp_path / "paper") == 0
    shutil.rmtree(data)
    assert call("board", tmp_path / "paper") == 0
    expected = (float(row["dice_stroma"]) + float(row["dice_tumour"])) / 2
    assert float(board_of(tmp_path / "paper")[0]["score"]) == pytest.approx(expected, abs=1e-6)
