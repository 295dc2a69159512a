"""From a job to the run that answers it: its checked data, and the identities of its fit and evaluations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Cohort, Method, OpenCase, Setup
from histobench.cohort import CaseFacts, Split, examine, with_splits
from histobench.errors import UserError, raise_problems
from histobench.files import content_digest, digest
from histobench.records import CaseRef, Choice, Config, Evaluation, Record, Run
from histobench.runner.display import track
from histobench.runner.job import Job, create
from histobench.runner.machine import gpu_count


@dataclass(frozen=True)
class Plan:
    """`record` is the run as it would stand had nothing been done yet."""

    job: Job
    classes: Classes
    facts: dict[Split, list[CaseFacts]]
    record: Record

    @property
    def title(self) -> str:
        return f"{self.job.method.name} ({self.record.dataset}, augment={self.job.augment.name}, seed={self.job.seed})"

    @property
    def run(self) -> Run:
        name = f"{self.job.method.name}-{self.job.augment.name}-seed{self.job.seed}-{self.record.id}"
        return Run(self.job.out / re.sub(r"[^\w.-]", "_", name))

    @property
    def setup(self) -> Setup:
        return Setup(self.record.task, self.classes, self.job.device if self.record.config.device == "cuda" else "cpu")

    def open(self, split: Split) -> list[OpenCase]:
        return [OpenCase(fact.case, self.classes, fact.mpp) for fact in self.facts[split]]


def check_all(jobs: Sequence[Job]) -> None:
    """Meet every mistake in a sweep before its first job trains."""
    for job in {job.model_dump_json(exclude={"seed", "augment"}): job for job in jobs}.values():
        make_plan(job)


def _checked_data(job: Job) -> tuple[Cohort, dict[Split, list[CaseFacts]]]:
    """List, split and check the job's data. With evaluate=val, no test file is opened."""
    cohort = with_splits(create("dataset", job.dataset).load(), job.split.seed)
    for kind, choice in [("method", job.method), *(("metric", metric) for metric in job.metrics)]:
        if cohort.task not in discovery.find(kind, choice.name).load().tasks:
            raise UserError(f"The {kind} '{choice.name}' does not serve the task '{cohort.task}' of {cohort.name}.")
    splits: list[Split] = ["train", "val", "test"] if job.evaluate == "test" else ["train", "val"]
    facts, problems = examine(cohort, splits, lambda cases: track(cases, f"checking {cohort.name}"))
    raise_problems(problems)
    facts.sort(key=lambda fact: fact.image_digest)  # the order of a manifest's rows must not shape a model
    return cohort, {split: [fact for fact in facts if fact.case.split == split] for split in splits}


def make_plan(job: Job) -> Plan:
    if job.device == "cuda" and not gpu_count():
        raise UserError("device=cuda, but this machine has no NVIDIA GPU that can be used. Use device=cpu or auto.")
    cohort, facts = _checked_data(job)
    method: Method = create("method", job.method)
    for_predicting = {name: job.method.options[name] for name in sorted(discovery.predict_options(type(method)))}
    for_fitting = {name: value for name, value in job.method.options.items() if name not in for_predicting}
    config = Config(
        dataset=job.dataset,
        method=job.method.model_copy(update={"options": for_fitting}),
        augment=job.augment,
        split=job.split.model_dump(),
        budget=job.budget.name,
        steps=_steps(job, method),
        seed=job.seed,
        device="cuda" if job.device != "cpu" and gpu_count() else "cpu",
    )
    data = {split: _data_digest(cohort, split_facts) for split, split_facts in facts.items()}
    plugins = [_identity("method", config.method), _identity("augmentation", config.augment)]
    entry = digest([data["train"], data["val"], plugins, config.steps, config.device])
    scored: list[Literal["val", "test"]] = ["val", "test"] if job.evaluate == "test" else ["val"]
    record = Record(
        id=digest([entry, job.seed]),
        entry=entry,
        dataset=cohort.name,
        task=cohort.task,
        classes=list(cohort.classes.names),
        target=cohort.classes.target,
        config=config,
        train=[case_ref(fact) for fact in facts["train"]],
        val=[case_ref(fact) for fact in facts["val"]],
        evaluations=[_evaluation(job, split, data[split], facts[split], for_predicting) for split in scored],
    )
    return Plan(job, cohort.classes, facts, record)


def case_ref(fact: CaseFacts) -> CaseRef:
    return CaseRef(name=fact.case.name, patient=fact.case.patient, site=fact.case.site, image=fact.image_digest)


def _steps(job: Job, method: Method) -> int:
    if type(method).fit is Method.fit:
        return 0
    if job.budget.steps is None and job.budget.name not in method.steps:
        raise UserError(
            f"The method '{job.method.name}' states no steps for budget={job.budget.name}. Set budget.steps."
        )
    return job.budget.steps or method.steps[job.budget.name]


def _data_digest(cohort: Cohort, facts: list[CaseFacts]) -> str:
    return digest([cohort.task, cohort.classes.names, cohort.classes.target, [fact.digest for fact in facts]])


def _evaluation(
    job: Job, split: Literal["val", "test"], data: str, facts: list[CaseFacts], options: dict[str, Any]
) -> Evaluation:
    cases = [case_ref(fact).model_dump() for fact in facts]
    metrics = {metric.name: _identity("metric", metric) for metric in job.metrics}
    identity = digest([split, data, cases, _identity("method", job.method), metrics])
    return Evaluation(
        id=identity, split=split, data=data, options=options, metrics=job.metrics, started=datetime.now(UTC)
    )


def _identity(kind: str, choice: Choice) -> list[Any]:
    """An option that is a path counts by what it holds, not by where it lies."""
    options = dict(choice.options)
    for name in discovery.path_options(discovery.find(kind, choice.name).load()):
        if options.get(name) and Path(options[name]).exists():
            options[name] = content_digest(Path(options[name]))
    return [choice.name, options, choice.code]
