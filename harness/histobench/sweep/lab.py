"""What a study runs its jobs through."""

import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any

from filelock import FileLock

from histobench.api import Counted, Interval, Lab, Method, OpenCase, Result, Settings, Study, UserError, pooled
from histobench.board.publish import write_results
from histobench.board.summary import PHANTOM_NOTE, score_name
from histobench.files import atomic, digest
from histobench.literals import literal
from histobench.records import Record, total_of
from histobench.runner.choices import create
from histobench.runner.execution import Report, execute
from histobench.runner.plan import Plan, make_plan
from histobench.sweep.launch import checked_jobs, run_sweep
from histobench.sweep.overrides import swept_values
from histobench.sweep.tracking import execute_tracked


class StudyLab(Lab):
    def __init__(self, name: str, study: Study, arguments: Sequence[str]) -> None:
        self.swept = swept_values(arguments)
        _check(name, study, arguments, self.swept)
        self._name, self._typed = name, [each for each in arguments if _key(each) not in self.swept]
        plain = [each for each in self._typed if _key(each).partition(".")[0] in ("out", "budget", "from_run")]
        (job,) = checked_jobs(plain, multirun=False)[1]
        self._out, self.folder, self.budget = job.out, job.out / "studies" / name, job.budget.name
        self._typed = [
            f"from_run={literal(job.from_run)}" if _key(each) == "from_run" else each for each in self._typed
        ]
        given = {*map(_key, arguments), *["method"] * bool(job.from_run)}
        self._defaults = {key: value for key, value in study.defaults(self.budget).items() if key not in given}
        self.failed = False
        self._records: dict[str, Record] = {}

    def run(
        self, settings: Settings, sweep: Mapping[str, Sequence[Any]] | None = None, without: Collection[str] = ()
    ) -> list[Result]:
        sweep, results = sweep or {}, []
        swept = [f"{key}={','.join(map(literal, values))}" for key, values in sweep.items()]
        run_sweep([*self._arguments(settings, without, sweep), *swept], multirun=True)
        for own in ({**settings, **dict(zip(sweep, values, strict=True))} for values in product(*sweep.values())):
            plan = self._plan(own, without)
            # A cluster's node may have had a GPU where this one has none.
            results.append(_result(own, plan if plan.run.record.exists() else make_plan(plan.job, has_gpu=True)))
        self.failed |= any(result.reason for result in results)
        return results

    def trial(self, settings: Settings, watch: Report) -> Result:
        plan = self._plan(settings)
        execute_tracked(plan, watch)
        return _result(settings, plan)

    def enter(self, settings: Settings, trials: int) -> None:
        tried = self._plan(settings)
        entered = make_plan(tried.job.model_copy(update={"out": self._out, "trials": trials}))
        with FileLock(self.folder / ".enter.lock"):
            if tried.run.folder.exists() and not entered.run.folder.exists():
                with atomic(entered.run.folder) as folder:
                    shutil.copytree(tried.run.folder, folder)
        execute(entered)
        write_results(self._out)

    def method(self, settings: Settings) -> Method:
        return create("method", self._plan(settings).job.method)

    def steps(self, settings: Settings) -> int:
        return self._plan(settings).record.config.steps

    def identity(self, settings: Settings) -> str:
        record = self._plan(settings).record
        return digest([record.id, record.evaluations[-1].options])

    def val_cases(self) -> Sequence[OpenCase]:
        return self._plan({}).open("val")

    def command(self, settings: Settings) -> str:
        kept = [
            each for each in self._typed if _key(each) not in ("evaluate", *settings) and not each.startswith("hydra")
        ]
        return shlex.join(["histobench", "run", *kept, *_spelt({**self._defaults, **settings})])

    def subject(self) -> list[str]:
        """What the study was of, which every report must say."""
        return [
            f"{', '.join(self._records)} on {record.dataset} at budget={self.budget}, by {score_name(record)}."
            + f" {PHANTOM_NOTE}" * (record.config.dataset.name == "phantom")
            for record in list(self._records.values())[:1]
        ]

    def _plan(self, settings: Settings, without: Collection[str] = ()) -> Plan:
        plan = make_plan(checked_jobs(self._arguments(settings, without, {}), multirun=True)[1][0])
        self._records[plan.record.config.method.name] = plan.record
        return plan

    def _arguments(self, settings: Settings, without: Collection[str], sweep: Settings) -> list[str]:
        typed = [each for each in self._typed if not {_key(each), _key(each).partition(".")[0]} & {*without}]
        for argument in typed:
            if _key(argument) in {*settings, *sweep} - {"budget.steps"}:
                raise UserError(f"The study '{self._name}' sets {_key(argument)} itself. Leave out {argument}.")
        defaults = {key: value for key, value in self._defaults.items() if key not in sweep}
        own = {**defaults, **settings, "evaluate": "val", "out": self.folder / "runs"}
        return [each for each in typed if _key(each) not in own] + _spelt(own)


def _check(name: str, study: Study, arguments: Sequence[str], swept: Settings) -> None:
    for key, values in swept.items():
        if study.sweeps is not None and key not in study.sweeps:
            raise UserError(f"The study '{name}' takes one value for {key}.")
        if study.sweeps is not None and isinstance(values, Interval):
            raise UserError(f"{key} has no list of values. Give them as a,b,c.")
    for argument in arguments:
        if argument == "evaluate=test":
            raise UserError("A study never opens a test case. Score what it chose with `histobench run`.")
        if argument.lstrip("+").startswith(study.refuses):
            raise UserError(f"The study '{name}' cannot go with {argument}.")


def _key(argument: str) -> str:
    return argument.partition("=")[0].lstrip("+")


def _spelt(settings: Settings) -> list[str]:
    return [f"{key}={literal(value)}" for key, value in settings.items()]


def _result(settings: Settings, plan: Plan) -> Result:
    record = plan.run.read() if plan.run.record.exists() else plan.record
    scored = next((each for each in record.evaluations if each.id == plan.record.evaluations[-1].id), None)
    if not (scored and scored.status == "complete" and scored.cost and record.fit):
        return Result(settings, (scored and scored.reason) or "It did not finish.")
    return Result(
        settings,
        score=pooled(scored.cases),
        fit_s=record.fit.cost.work_s,
        s_per_mm2=scored.cost.work_s / sum(case.area_mm2 for case in scored.cases),
        parameters=record.fit.parameters,
        threshold=record.fit.threshold,
        metrics=scored.scores,
        statistics={each.name: total_of(scored.cases, each.name) for each in scored.metrics},
        curves=record.fit.curves,
        cases=[Counted(case.patient, case.fold, case.earned, case.possible) for case in scored.cases],
    )
