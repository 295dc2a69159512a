"""From a job to the run that answers it: its checked data, and its record before anything is done."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Cohort, Method, OpenCase, Setup
from histobench.cohort import CaseFacts, Facts, Split
from histobench.errors import UserError, raise_problems
from histobench.files import digest
from histobench.progress import tell_notes
from histobench.records import Config, Evaluation, Record, Run
from histobench.runner import transfer
from histobench.runner.choices import create
from histobench.runner.data import examined, folds_of, has_fit, load_cohort, notes_of
from histobench.runner.identity import case_ref, data_digest, plugin_identity
from histobench.runner.job import Job
from histobench.runner.machine import gpus

SCORING_RULES = 2
"""Raise it when the same model and files would be counted differently, so that no earlier evaluation is reused."""


@dataclass(frozen=True)
class Plan:
    """`classes` are the data set's, and those in `setup` the model's. They differ only with `from_run`."""

    job: Job
    classes: Classes
    setup: Setup
    facts: Facts
    record: Record
    folds: tuple["Plan", ...] = ()

    @property
    def title(self) -> str:
        config = self.record.config
        fold = f", fold {config.split['fold']}" if "fold" in config.split else ""
        return f"{config.method.name} ({self.record.dataset}, augment={config.augment.name}, seed={config.seed}{fold})"

    @property
    def run(self) -> Run:
        config = self.record.config
        name = f"{config.method.name}-{config.augment.name}-seed{config.seed}-{self.record.id}"
        return Run(self.job.out / re.sub(r"[^\w-]", "_", name))

    def open(self, split: Split) -> list[OpenCase]:
        return [OpenCase(fact.case, self.classes, fact.mpp, self.setup.task) for fact in self.facts[split]]


def check_all(jobs: Sequence[Job]) -> None:
    """Meet every mistake in a sweep before its first job trains, and tell how the data were read."""
    plans = map(make_plan, {job.model_dump_json(exclude={"seed", "augment"}): job for job in jobs}.values())
    tell_notes(list(dict.fromkeys(note for plan in plans for note in notes_of(plan.facts))), "in the runs' records")


def make_plan(job: Job, has_gpu: bool = False) -> Plan:
    """`has_gpu` plans for a machine with one, whatever this one has."""
    cohort = load_cohort(job)
    job, device = job.for_task(cohort.task), job.device if job.can_use_gpu and (has_gpu or gpus()) else "cpu"
    facts, problems = examined(job, cohort)
    raise_problems(problems)
    return (_pooled if job.split.k else _single)(job, cohort, facts, device)


def _single(job: Job, cohort: Cohort, facts: Facts, device: Literal["auto", "cpu", "cuda"]) -> Plan:
    method: Method = create("method", job.method)
    for_predicting = {name: job.method.options[name] for name in sorted(discovery.predict_options(type(method)))}
    if job.from_run:
        source = transfer.trained_record(job.from_run)
        raise_problems(list(transfer.leaks(source, facts[job.evaluate])))
        known = transfer.model_classes(source, cohort.classes)
        record = _transferred(job, source, cohort, facts, known)
    else:
        known = cohort.classes
        record = _trained(job, method, cohort, facts, "cpu" if device == "cpu" else "cuda")
    scored: list[Literal["val", "test"]] = ["val", "test"]
    record.evaluations = [
        _evaluation(job, cohort, split, facts[split], for_predicting) for split in scored if facts.get(split)
    ]
    return Plan(job, cohort.classes, Setup(cohort.task, known, device), facts, record)


def _pooled(job: Job, cohort: Cohort, facts: Facts, device: Literal["auto", "cpu", "cuda"]) -> Plan:
    """A run whose folds are ordinary runs in its folder. Its `test` is what each of them left out."""
    cases = sorted(facts["train"] + facts["val"], key=lambda fact: fact.image_digest)
    folds = [_single(job, cohort, each, device) for each in folds_of(job.split, cohort, cases)]
    entry, data = digest([fold.record.entry for fold in folds]), digest([job.split.name, data_digest(cohort, cases)])
    evaluations = [
        parts[0].model_copy(update={"id": digest([part.id for part in parts]), "data": data})
        for parts in zip(*(fold.record.evaluations for fold in folds), strict=True)
    ]
    identity = {"id": digest([entry, job.seed]), "entry": entry, "train": list(map(case_ref, cases)), "val": []}
    pooled = dataclasses.replace(
        folds[0], record=folds[0].record.model_copy(update=identity | {"evaluations": evaluations}, deep=True)
    )
    inner = job.model_copy(update={"out": pooled.run.folds})
    for index, fold in enumerate(folds):
        fold.record.config.split = {"name": job.split.name, "fold": index + 1}
    return dataclasses.replace(pooled, folds=tuple(dataclasses.replace(fold, job=inner) for fold in folds))


def _trained(job: Job, method: Method, cohort: Cohort, facts: Facts, device: Literal["cpu", "cuda"]) -> Record:
    apart = discovery.predict_options(type(method))
    for_fitting = {name: value for name, value in job.method.options.items() if name not in apart}
    config = Config(
        dataset=job.dataset,
        method=job.method.model_copy(update={"options": for_fitting}),
        augment=job.augment,
        split=job.split.settings,
        budget=job.budget.name,
        steps=_steps(job, method) if facts["train"] else 0,
        seed=job.seed,
        device=device,
    )
    plugins = [plugin_identity("method", config.method), plugin_identity("augmentation", config.augment)]
    entry = digest(
        [data_digest(cohort, facts["train"]), data_digest(cohort, facts["val"]), plugins, config.steps, device]
    )
    train, val = ([case_ref(fact) for fact in each] for each in (facts["train"], facts["val"]))
    return Record(id=digest([entry, job.seed]), entry=entry, config=config, train=train, val=val, **_problem(cohort))


def _transferred(job: Job, source: Record, cohort: Cohort, facts: Facts, known: Classes) -> Record:
    entry = digest([source.entry, job.method.code, data_digest(cohort, facts[job.evaluate])])
    method = source.config.method.model_copy(update={"code": job.method.code})
    return Record(
        id=digest([entry, source.id]),
        entry=entry,
        config=source.config.model_copy(update={"dataset": job.dataset, "method": method, "split": job.split.settings}),
        train=source.train,
        val=source.val,
        from_run=str(job.from_run),
        trained_on=source.trained_on or source.dataset,
        model_classes=list(known.names),
        **_problem(cohort),
    )


def _problem(cohort: Cohort) -> dict[str, Any]:
    return {
        "dataset": cohort.name,
        "task": cohort.task,
        "classes": cohort.classes.names,
        "target": cohort.classes.target,
    }


def _steps(job: Job, method: Method) -> int:
    if not has_fit(type(method)):
        return 0
    if job.budget.steps is None and job.budget.name not in method.steps:
        raise UserError(f"'{job.method.name}' states no steps for budget={job.budget.name}. Set budget.steps.")
    return job.budget.steps or method.steps[job.budget.name]


def _evaluation(
    job: Job, cohort: Cohort, split: Literal["val", "test"], facts: list[CaseFacts], options: dict[str, Any]
) -> Evaluation:
    data, cases = data_digest(cohort, facts), [case_ref(fact).model_dump(exclude={"looks", "notes"}) for fact in facts]
    metrics = {metric.name: plugin_identity("metric", metric) for metric in job.metrics}
    identity = digest([SCORING_RULES, split, data, cases, plugin_identity("method", job.method), metrics, job.shifts])
    return Evaluation(
        id=identity,
        split=split,
        data=data,
        options=options,
        metrics=job.metrics,
        started=datetime.now(UTC),
        sweep=job.sweep or "",
    )
