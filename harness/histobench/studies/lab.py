"""What a study runs its jobs through."""

import dataclasses
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from histobench.api import Counted, Interval, Lab, Method, OpenCase, Result, Settings, Study, UserError
from histobench.board.publish import write_results
from histobench.execution.current import make_current
from histobench.execution.job import Report, execute
from histobench.execution.reuse import stored_run
from histobench.execution.sweep import plan_here, run_sweep
from histobench.execution.tracked import execute_tracked
from histobench.literals import literal
from histobench.planning.choices import create
from histobench.planning.plan import Plan, Planner
from histobench.scores import Score, Tallies, score_of, standard_of, usual_score
from histobench.settings import Sweep, jobs_and_launcher, jobs_of
from histobench.store import Data, Evaluation, History, Model, Run, identity, total_of


class StudyLab(Lab):
    def __init__(self, name: str, study: Study, sweep: Sweep) -> None:
        _check(name, study, sweep)
        self._name = name
        self._given = dict(sweep.fixed)
        self.swept = sweep.swept
        plain = {key: value for key, value in self._given.items() if key.split(".")[0] in ("out", "budget", "from_run")}
        job, *others = jobs_of([plain])
        if others:
            raise UserError("A study takes one model as from_run. Name the folder of its run.")
        self._out = job.out
        self.folder = job.out / "studies" / name
        self.budget = job.budget.name
        taken = {*self._given, *self.swept}
        if job.from_run:
            self._given["from_run"] = job.from_run
            taken.add("method")
        self._defaults = {key: value for key, value in study.defaults(self.budget).items() if key not in taken}
        self.given = self._defaults | self._given
        self.failed = False
        self._data: dict[str, Data] = {}
        self._score: Score | None = None
        self._score_names = jobs_of([{"score": self._given.get("score")}])[0].score

    def merit(self, score: float) -> float:
        return self._score.merit(score) if self._score else score

    def run(
        self, settings: Settings, sweep: Mapping[str, Sequence[Any]] | None = None, without: Collection[str] = ()
    ) -> list[Result]:
        own = Sweep(dict(settings), dict(sweep or {}))
        results = []
        receipts = run_sweep(*jobs_and_launcher(Sweep(self._settings(own, without), own.swept)))
        for each, receipt in zip(own.combinations(), receipts, strict=True):
            if receipt is None:
                results.append(Result(each, "It did not finish."))
                continue
            record = Run(receipt.run).read()
            scored = next(one for one in record.evaluations if one.id == receipt.evaluation)
            results.append(self._result(each, Run(receipt.run), record.model, scored))
        self.failed |= any(result.reason for result in results)
        return results

    def trial(self, settings: Settings, watch: Report) -> Result:
        outcome = execute_tracked(plan_here(self._plan(settings).job), watch)
        make_current([outcome])
        return self._result(settings, outcome.run, outcome.model, outcome.evaluations[-1])

    def enter(self, settings: Settings, trials: int) -> None:
        tried = plan_here(self._plan(settings).job)
        entered = plan_here(tried.job.model_copy(update={"out": self._out, "trials": trials}))
        make_current([execute(dataclasses.replace(entered, source=stored_run(tried)))])
        write_results(self._out)

    def method(self, settings: Settings) -> Method:
        return create("method", self._plan(settings).job.method)

    def steps(self, settings: Settings) -> int:
        return self._plan(settings).model.recipe.steps

    def train_patients(self, settings: Settings) -> int:
        plan = self._plan(settings)
        return min(len({case.patient for case in each.model.train}) for each in plan.folds or [plan])

    def identity(self, settings: Settings) -> str:
        plan = self._plan(settings)
        return identity.search_id(plan.model, plan.evaluations[-1])

    def val_cases(self) -> Sequence[OpenCase]:
        return self._plan({}).open("val")

    def command(self, settings: Settings) -> str:
        own = {key: value for key, value in self._given.items() if key != "evaluate" and not key.startswith("hydra")}
        words = [f"{key}={literal(value)}" for key, value in {**own, **self._defaults, **settings}.items()]
        return shlex.join(["histobench", "run", *words])

    def subject(self) -> list[str]:
        """What the study was of, which every report must say."""
        if not self._data:
            return []
        data = next(iter(self._data.values()))
        by = f", by {self._score.title}" if self._score else ""
        return [f"{', '.join(self._data)} on {data.name} at budget={self.budget}{by}. {data.caveat}".strip()]

    def _plan(self, settings: Settings) -> Plan:
        (job,), _ = jobs_and_launcher(Sweep(self._settings(Sweep(dict(settings), {})), {}))
        plan = Planner().plan(job, "cpu")
        self._data[job.method.name] = plan.evaluations[-1].data
        self._score = self._score_of(plan.evaluations[-1])
        return plan

    def _score_of(self, scored: Evaluation) -> Score:
        """That of `score=`, or else the task's usual one."""
        data = scored.data
        standard = standard_of(data, scored.cases, History(self._out).standard(data))
        names = self._score_names or usual_score(data.task, standard.question, scored)
        return score_of(names, data.task, data.known_classes, standard, scored.metrics)

    def _settings(self, own: Sweep, without: Collection[str] = ()) -> dict[str, Any]:
        given = {key: value for key, value in self._given.items() if not {key, key.partition(".")[0]} & {*without}}
        for key in [*own.fixed, *own.swept]:
            if key in given and key != "budget.steps":
                raise UserError(f"The study '{self._name}' sets {key} itself. Leave out {key}={literal(given[key])}.")
        return self._defaults | given | own.fixed | {"evaluate": "val", "out": self.folder / "runs"}

    def _result(self, settings: Settings, run: Run, model: Model, scored: Evaluation) -> Result:
        self._data[model.recipe.method.name] = scored.data
        if not (scored.status == "complete" and scored.cost and model.fit):
            return Result(settings, scored.reason or "It did not finish.")
        self._score = self._score_of(scored)
        scores = self._score.of(Tallies.of([scored], run))
        folds = sorted({case.fold for case in scored.cases if case.fold})
        return Result(
            settings,
            score=scores.value,
            fold_scores={fold: scores.where([case.fold == fold for case in scored.cases]).value for fold in folds},
            jackknife=next(iter(scores.jackknives), None),
            fit_s=model.fit.cost.work_s,
            encode_s=model.fit.cost.encode_s,
            s_per_mm2=scored.cost.work_s / sum(case.area_mm2 for case in scored.cases),
            parameters=model.fit.parameters,
            threshold=model.fit.threshold,
            metrics=scored.columns,
            statistics={name: total_of(each) for name, each in run.statistics(scored).items() if scored.scores},
            curves=model.fit.curves,
            cases=[Counted(case.patient, case.fold, case.numerator, case.denominator) for case in scored.cases],
        )


def _check(name: str, study: Study, sweep: Sweep) -> None:
    for key, values in sweep.swept.items():
        if study.sweeps is not None and key not in study.sweeps:
            raise UserError(f"The study '{name}' takes one value for {key}.")
        if study.sweeps is not None and isinstance(values, Interval):
            raise UserError(f"{key} has no list of values. Give them as a,b,c.")
    for setting in [*(f"{key}={literal(value)}" for key, value in sweep.fixed.items()), *sweep.swept]:
        if setting == "evaluate=test":
            raise UserError("A study never opens a test case. Score what it chose with `histobench run`.")
        if setting.lstrip("+").startswith(study.refuses):
            raise UserError(f"The study '{name}' cannot go with {setting}. Leave that setting out.")
