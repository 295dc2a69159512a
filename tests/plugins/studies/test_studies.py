"""The studies, with a quick method of another package."""

import shlex
import subprocess
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
import scipy.stats

from histobench.api import Interval, OpenCase, Result, Setup, holm, paired_by_fold, pooled
from histobench.discovery import find
from histobench.inference.stream import predict_slide
from histobench.training.context import FitContext
from histobench_plugins.augment.policies import Identity
from histobench_plugins.blob import Blob
from histobench_plugins.studies.search import AugmentSearch
from histobench_plugins.studies.stages import WITHOUT, StagesOff
from scenes import board_of, command, environment, histobench, records_of, table_of, whole, write_dataset


@pytest.fixture
def data(tmp_path):
    """Its test case is missing, so a study that opened one would fail."""
    root = write_dataset(tmp_path / "data", ["train"] * 4 + ["val"] * 2 + ["test"])
    (root / "images/6.png").unlink()
    return root


def arguments_of(name, data, *more):
    return "study", name, "dataset=folder", f"dataset.root={data}", "budget=smoke", "metrics=[dice]", *more


def study(name, data, *more, code=0):
    done = histobench(*arguments_of(name, data, *more), cwd=data.parent)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    folder = data.parent / "runs/studies" / name
    assert "data:image/png" in (folder / "report.html").read_text()
    return done, table_of(folder / "report.csv")


def test_models_have_equal_steps_a_failure_is_a_row_and_repeating_resumes(data):
    settings = "method=darkness,faulty", "methods.faulty.fault=raise", "augment=none", "budget.steps=3"
    _, (good, bad) = study("models", data, *settings, code=1)
    assert (good["steps"], good["val_score"], bad["val_score"]) == ("3", good["dice_tumour"], "") and "no luck" in bad[
        "reason"
    ]
    assert study("models", data, *settings, code=1)[0].stderr.count("already done") == 1
    assert not (data.parent / "runs/board.csv").exists()


def test_losses_are_scored_halfway_and_at_the_end(data):
    _, rows = study("losses", data, "method=darkness", "augment=none", "method.loss=ce,ce+0.5*dice")
    curve = records_of(data.parent / "runs/studies/losses/runs")[0].model.fit.curves["val_score"]
    assert [row["loss"] for row in rows] == ["ce", "ce+0.5*dice"]
    assert [float(rows[0][moment]) for moment in ("halfway", "end")] == pytest.approx(
        [score for _, score in curve], abs=1e-6
    )


def test_the_ablation_tests_each_operation_and_gives_a_command_that_runs(data):
    done, rows = study(
        "ablation", data, "method=darkness", "study.operations=[GridDropout]", "study.best=1", "method.rate=0.9"
    )
    assert [(row["operation"], row["runs"]) for row in rows] == [("none", "2"), ("GridDropout", "2")]
    plain, changed = ((float(row["mean"]), float(row["std"]), 2) for row in rows)
    assert float(rows[1]["difference"]) == pytest.approx(changed[0] - plain[0], abs=1e-5)
    assert float(rows[1]["p"]) == pytest.approx(
        scipy.stats.ttest_ind_from_stats(*plain, *changed, False).pvalue, abs=1e-3
    )
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("histobench run"))
    assert "- GridDropout" in histobench(*shlex.split(line)[1:], "--cfg", "job").stdout


@pytest.mark.parametrize(("name", "arms"), [("crossval", ["plain", "augmented"]), ("leak", ["by_patient", "by_patch"])])
def test_the_studies_of_folds_report_each_fold_and_their_pool(data, name, arms):
    _, rows = study(
        name, data, "method=darkness", "split.k=2", "augment=flips" if name == "crossval" else "augment=none"
    )
    assert [row["fold"] for row in rows] == ["1", "2", "pooled"]
    assert float(rows[2]["difference"]) == pytest.approx(float(rows[2][arms[1]]) - float(rows[2][arms[0]]), abs=1e-5)


def test_workers_share_a_search_failed_trials_do_not_end_it_and_only_the_best_is_on_the_board(data, tmp_path):
    settings = "method=faulty", "method.fault=none,raise", "method.rate=interval(0.1,0.5)", "study.trials=5"
    line = command(*arguments_of("augment-search", data, *settings))
    with subprocess.Popen(line, cwd=tmp_path, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        histobench(*line[4:], cwd=tmp_path)
    done, rows = study("augment-search", data, *settings)
    assert "Trial 0" not in done.stdout and len({row["method.rate"] for row in rows}) == len(rows) == 5
    assert {row["state"] for row in rows} == {"complete", "fail"} and rows[0]["augment.n"] == "0"
    (entry,) = board_of(tmp_path / "runs")
    assert (entry["trials"], entry["val_score"]) == ("5", max(row["val_score"] for row in rows))
    assert "best of 5 trials" in (tmp_path / "runs/index.html").read_text()


class MadeUp:
    """A lab in which the score falls with M."""

    budget, swept, tried, stop_at = "cpu", {"method.lr": Interval(1e-4, 1e-2, True)}, (), None
    identity = command = staticmethod(lambda settings: "")
    method = staticmethod(lambda settings: SimpleNamespace(lr=0.1))
    steps = enter = staticmethod(lambda *_: 10)
    merit = staticmethod(float)

    def __init__(self, folder):
        self.folder = folder

    def trial(self, settings, watch):
        self.tried += (settings,)
        if len(self.tried) == self.stop_at:
            raise KeyboardInterrupt
        watch(5, {"val_score": (score := 1 - settings["augment.m"] / 40)})
        return Result(settings, score=score)


def test_a_search_prunes_and_an_interrupted_trial_is_taken_up_again_in_any_storage(tmp_path):
    lab, search = MadeUp(tmp_path), AugmentSearch(trials=16, storage=f"sqlite:///{tmp_path}/own.db")
    lab.stop_at = 3
    with pytest.raises(KeyboardInterrupt):
        search.run(lab)
    rows = search.run(lab).tables["Trials"]
    assert lab.tried[2] == lab.tried[3] and {row["state"] for row in rows} == {"complete", "pruned"}
    assert [each.n_trials for each in optuna.get_all_study_summaries(search.storage)] == [16]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("evaluate=test", "never opens"),
        ("augment=stain", "sets augment itself"),
        ("seed=0,1", "one value"),
        ("from_run=x", "cannot go with"),
    ],
)
def test_what_would_spoil_a_study_is_refused(data, setting, message):
    assert message in histobench(*arguments_of("ablation", data, "method=darkness", setting), cwd=data.parent).stderr


def test_the_window_study_trains_once_for_five_steps(tmp_path):
    small = "dataset.patients=3", "dataset.size_px=512", "budget=smoke", "method.batch=4", "augment=none"
    assert histobench("study", "window", *small, cwd=tmp_path).returncode == 0
    assert "say nothing about tissue" in (tmp_path / "runs/studies/window/report.html").read_text()
    rows = table_of(tmp_path / "runs/studies/window/report.csv")
    assert [row["step_px"] for row in rows] == ["128", "64", "32", "16", "8"]
    assert float(rows[2]["val_score"]) == pytest.approx(float(rows[2]["best_f1"]), abs=0.01)
    assert len(records_of(tmp_path / "runs/studies/window/runs")) == 1


def test_the_tests_match_cases_worked_on_paper():
    assert holm([0.04, 0.01, np.nan, 0.03]) == pytest.approx([0.09, 0.04, np.nan, 0.09], nan_ok=True)
    differences = np.array([0.01, 0.03, 0.02, 0.06])
    plain = scipy.stats.ttest_1samp(differences, 0).statistic
    assert paired_by_fold(differences) == pytest.approx(2 * scipy.stats.t.sf(plain / np.sqrt(1 + 4 / 3), 3))


@pytest.mark.parametrize("stage", [stage for stage, off in WITHOUT.items() if off])
def test_each_stage_of_the_stages_study_is_really_switched_off(stage, whole_blob):
    assert not np.allclose(blob_scores(WITHOUT[stage]), whole_blob, atol=1e-3)


@pytest.fixture(scope="module")
def whole_blob():
    scores = blob_scores({})
    assert np.array_equal(scores, blob_scores({}))
    return scores


def blob_scores(off):
    """With every stage in use, but for those that are off."""
    cohort = find("dataset", "phantom").load()(patients=6, size_px=320).load()
    train, val = ([OpenCase(case, cohort.classes, case.mpp) for case in cohort.of(split)] for split in ("train", "val"))
    method, setup = (
        Blob(**{"local_weight": 0.5, "filter_recall": 0.8, "epochs": 1} | off),
        Setup("regions", cohort.classes, "cpu"),
    )
    method.start(setup)
    method.fit(
        train, val, FitContext("regions", cohort.classes, "cpu", 0, 2, Identity(), method, val, 2048, lambda _: None)
    )
    prediction = predict_slide(method, val[0].slide, setup, 2048)
    return whole(prediction.scores, prediction)


def test_the_stages_study_trains_a_model_without_each_stage_that_is_in_use():
    asked, cohort = [], find("dataset", "phantom").load()(patients=6, size_px=320).load()
    case = OpenCase(cohort.cases[0], cohort.classes, 0.5)

    def run(settings, without):
        asked.append(settings)
        return [Result(settings, score=0.9 - 0.01 * len(asked))]

    lab = SimpleNamespace(method=lambda _: Blob(), run=run, val_cases=lambda: [case], merit=float)
    rows = StagesOff().run(lab).tables["Stages"]
    assert [row["without"] for row in rows] == [stage for stage in WITHOUT if stage != "local threshold"]
    for index, (row, settings) in enumerate(zip(rows, asked, strict=True)):
        assert settings == {f"method.{name}": value for name, value in WITHOUT[row["without"]].items()}
        assert row["stage_adds"] == pytest.approx(0.01 * index)


def test_tuning_gives_each_method_equal_trials_from_its_defaults_and_resumes(data):
    settings = "method=darkness,faulty", "augment=none", "methods.faulty.rate=0.5", "methods.faulty.shift=-9,0,9"
    study("tune", data, *settings, "study.trials=1")
    done, rows = study("tune", data, *settings, "study.trials=2")
    assert [row["trials"] for row in rows] == ["2 trials (2 complete)"] * 2 and done.stdout.count("Trial 1:") == 2
    own, given = (table_of(data.parent / f"runs/studies/tune/report-{number}.csv") for number in (2, 3))
    assert (float(own[0]["method.rate"]), own[0]["val_score"]) == (0.3, rows[0]["val_score_of_defaults"])
    assert "Trial 0:" not in done.stdout and "method.rate" not in given[0] and given[0]["methods.faulty.shift"] == "0"
    assert {row["method"] for row in board_of(data.parent / "runs") if row["trials"] == "2"} == {"darkness", "faulty"}


def test_a_learning_curve_trains_on_nested_patients_and_scores_the_same_ones(data):
    _, rows = study("learning-curve", data, "method=darkness", "augment=none")
    records = sorted(
        records_of(data.parent / "runs/studies/learning-curve/runs"), key=lambda each: len(each.model.train)
    )
    one, two, four = ({case.patient for case in each.model.train} for each in records)
    assert [row["patients"] for row in rows] == ["1", "2", "4"] and one < two < four and len(four) == 4
    assert len({each.evaluations[0].data.digest for each in records}) == 1
    assert [float(row["val_score"]) for row in rows] == pytest.approx(
        [pooled(each.evaluations[0].cases) for each in records], abs=1e-5
    )
