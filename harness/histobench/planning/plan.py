"""From a job to the run that answers it: its checked cases, and its model and evaluations before anything is done."""

import dataclasses
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Cohort, Method, OpenCase, Setup
from histobench.cohort import CaseFacts, Facts, Split
from histobench.errors import UserError, raise_problems
from histobench.files import content_digest, digest
from histobench.inference.loading import trained_model
from histobench.planning import transfer
from histobench.planning.choices import create
from histobench.planning.data import examined, folds_of, learns, load_cohort, training_cases
from histobench.planning.job import Job
from histobench.planning.members import Source, sources
from histobench.store import (
    NO_AUGMENTATION,
    SAMPLING_RULES,
    SCORING_RULES,
    CaseRef,
    Choice,
    Data,
    DeviceKind,
    Evaluation,
    Model,
    Recipe,
    Run,
)


@dataclass(frozen=True)
class Plan:
    """`classes` are the data set's, and those in `setup` the model's. They differ only with `from_run`.

    The last evaluation is the one that was asked for.
    """

    job: Job
    classes: Classes
    setup: Setup
    facts: Facts
    model: Model
    evaluations: list[Evaluation]
    members: tuple[Source, ...] = ()
    folds: tuple["Plan", ...] = ()

    @property
    def title(self) -> str:
        recipe, data = self.model.recipe, self.evaluations[-1].data
        fold = f", fold {data.split['fold']}" if "fold" in data.split else ""
        return f"{recipe.method.name} ({data.name}, augment={recipe.augment.name}, seed={self.model.seed}{fold})"

    @property
    def run(self) -> Run:
        name = f"{self.model.recipe.method.name}-{self.model.recipe.augment.name}-seed{self.model.seed}-{self.model.id}"
        return Run(self.job.out / re.sub(r"[^\w-]", "_", name))

    def open(self, split: Split) -> list[OpenCase]:
        return [OpenCase(fact.case, self.classes, fact.mpp, self.setup.task) for fact in self.facts[split]]


class Planner:
    """It reads each data set and each plugin's code once. Take a new one when they may have changed."""

    def __init__(self) -> None:
        self._data: dict[str, tuple[Cohort, Facts]] = {}
        self._code: dict[type, str] = {}

    def plan(self, job: Job, device: DeviceKind) -> Plan:
        """`device` is the kind that the method will compute on."""
        cohort, facts = self._cases(job)
        job = job.for_task(cohort.task)
        plugins = {
            "method": self._identified("method", job.method),
            "augment": self._identified("augmentation", job.augment),
            "metrics": [self._identified("metric", metric) for metric in job.metrics],
        }
        return (_pooled if job.split.has_folds else _single)(job.model_copy(update=plugins), cohort, facts, device)

    def _cases(self, job: Job) -> tuple[Cohort, Facts]:
        method = [job.method.name, learns(create("method", job.method))]
        key = digest([job.dataset.settings, job.split.scored, job.evaluate, method, str(job.from_run)])
        if key not in self._data:
            cohort = load_cohort(job)
            facts, problems = examined(job, cohort)
            raise_problems(problems)
            self._data[key] = cohort, facts
        return self._data[key]

    def _identified(self, kind: str, choice: Choice) -> Choice:
        cls = discovery.find(kind, choice.name).load()
        if cls not in self._code:
            self._code[cls] = discovery.code_digest(cls)
        paths = {name: Path(choice.options[name]) for name in discovery.path_options(cls) if choice.options[name]}
        files = {name: content_digest(path) for name, path in paths.items() if path.exists()}
        return choice.model_copy(update={"code": self._code[cls], "files": files})


def case_ref(fact: CaseFacts) -> CaseRef:
    case, looks = fact.case, next(iter(fact.hashes), "")
    return CaseRef(
        name=case.name,
        patient=case.patient,
        site=case.site,
        image=fact.image_digest,
        looks=looks,
        labels=fact.label_digest,
        notes=[*fact.notes],
    )


def _single(job: Job, cohort: Cohort, facts: Facts, device: DeviceKind, fold: int | None = None) -> Plan:
    known, members = cohort.classes, []
    if job.from_run:
        model = trained_model(Run(job.from_run))
        raise_problems(list(transfer.leaks(model, facts[job.evaluate], job.evaluate)))
        known = transfer.model_classes(model, cohort.classes)
    else:
        method: Method = create("method", job.method)
        if method.members_option:
            members = sources(job, job.method.options[method.members_option], cohort, facts, fold)
        is_ready = method.trains() and not learns(method)
        patients = {fact.case.patient for fact in facts["train"]}
        facts = facts | {"train": [] if is_ready else training_cases(job.split, cohort, facts)}
        model = _model(job, method, members, cohort, facts, device)
        model.unused = sorted(patients - {case.patient for case in model.train})
    splits: list[Literal["val", "test"]] = ["val", "test"]
    evaluations = [_evaluation(job, model, cohort, split, facts[split], device) for split in splits if facts.get(split)]
    setup = Setup(cohort.task, known, job.device if device == "cuda" else "cpu")
    plan = Plan(job, cohort.classes, setup, facts, model, evaluations, tuple(members))
    if job.from_run and (holder := Run(job.from_run).holder(model).folder.resolve()) != plan.run.folder.resolve():
        model.stored_in = os.path.relpath(holder, plan.run.folder.resolve())
    return plan


def _pooled(job: Job, cohort: Cohort, facts: Facts, device: DeviceKind) -> Plan:
    """A run whose folds are ordinary runs in its folder. What they left out is its split `evaluate`."""
    cases = sorted(facts["train"] + facts["val"], key=lambda fact: fact.image_digest)
    folds = [
        _single(job, cohort, each, device, fold) for fold, each in enumerate(folds_of(job.split, cohort, cases), 1)
    ]
    family, data = digest([fold.model.family for fold in folds]), _data(job, cohort, cases, job.split.scored)
    own = {"family": family, "id": digest([family, folds[0].model.seed]), "data": data, "pooled": True}
    model = folds[0].model.model_copy(update=own | {"train": list(map(case_ref, cases)), "val": [], "unused": []})
    evaluations = []
    for parts in list(zip(*(fold.evaluations for fold in folds), strict=True))[job.evaluate == "val" :]:
        left_out = parts[0].split == "test"
        split, scored = (
            (job.evaluate, data) if left_out else ("val", _data(job, cohort, cases, "inner", job.split.scored))
        )
        own = {"id": digest([split, *(part.id for part in parts)]), "split": split, "data": scored}
        evaluations.append(parts[0].model_copy(update=own | {"out_of_fold": left_out}))
    pooled = dataclasses.replace(folds[0], model=model, evaluations=evaluations)
    inner = job.model_copy(update={"out": pooled.run.folds})
    for number, fold in enumerate(folds, 1):
        for each in fold.model.data, *(evaluation.data for evaluation in fold.evaluations):
            each.split["fold"] = number
    return dataclasses.replace(pooled, folds=tuple(dataclasses.replace(fold, job=inner) for fold in folds))


def _model(
    job: Job, method: Method, members: Sequence[Source], cohort: Cohort, facts: Facts, device: DeviceKind
) -> Model:
    steps, choice = _steps(job, method) if learns(method) and facts["train"] else 0, _part(job.method, predicting=False)
    if files := method.input_files():
        choice.files["*"] = digest(list(map(content_digest, files)))
    member_settings = {}
    if option := method.members_option:
        choice.files[option] = digest(sorted(digest(each.identity) for each in members))
        member_settings[option] = digest(sorted(digest(each.settings) for each in members))
    recipe = Recipe(
        method=choice,
        augment=job.augment if steps else NO_AUGMENTATION,
        steps=steps,
        budget=job.budget.name,
        shown=[name for name in method.network_options if name in job.method.changed],
        member_settings=member_settings,
    )
    data = _data(job, cohort, facts["train"] + facts["val"], len(facts["train"]))
    family = digest([recipe.method.identity, recipe.augment.identity, steps, data.digest, device, SAMPLING_RULES])
    seed = 0 if members and not any(each.follows_seed for each in members) else job.seed
    return Model(
        id=digest([family, seed]),
        family=family,
        recipe=recipe,
        data=data,
        train=_seen(facts, members, "train"),
        val=_seen(facts, members, "val"),
        seed=seed,
        device=device,
        asked=datetime.now(UTC),
        members=[each.model.id for each in members],
        trained_elsewhere=method.trained_elsewhere or any(each.model.trained_elsewhere for each in members),
    )


def _seen(facts: Facts, members: Sequence[Source], split: Split) -> list[CaseRef]:
    cases = [*map(case_ref, facts[split]), *(case for each in members for case in getattr(each.model, split))]
    return list({(case.name, case.image): case for case in cases}.values())


def _steps(job: Job, method: Method) -> int:
    if job.budget.steps is None and job.budget.name not in method.steps:
        raise UserError(f"'{job.method.name}' states no steps for budget={job.budget.name}. Set budget.steps.")
    return job.budget.steps or method.steps[job.budget.name]


def _evaluation(
    job: Job, model: Model, cohort: Cohort, split: Literal["val", "test"], facts: list[CaseFacts], device: DeviceKind
) -> Evaluation:
    data, method, now = _data(job, cohort, facts), _part(job.method, predicting=True), datetime.now(UTC)
    cases = [split, data.digest, [(fact.case.name, fact.case.site) for fact in facts]]
    metrics = {metric.name: metric.identity for metric in job.metrics}
    return Evaluation(
        id=digest([model.id, cases, method.identity, device, metrics, job.shifts, SCORING_RULES]),
        split=split,
        data=data,
        method=method,
        device=device,
        metrics=job.metrics,
        from_run=str(job.from_run) if job.from_run else None,
        name=job.name or "",
        trials=job.trials,
        sweep=job.sweep or "",
        started=now,
        asked=now,
    )


def _part(method: Choice, predicting: bool) -> Choice:
    """With the options of prediction alone, or with all the others."""
    apart = discovery.predict_options(discovery.find("method", method.name).load())
    options, files = (
        {name: value for name, value in each.items() if (name in apart) == predicting}
        for each in (method.options, method.files)
    )
    return method.model_copy(update={"options": options, "files": files})


def _data(job: Job, cohort: Cohort, facts: list[CaseFacts], *division: Any) -> Data:
    """`division` tells how the cases were divided, if they were."""
    names, target = cohort.classes.names, cohort.classes.target
    return Data(
        digest=digest([cohort.task, names, target, [fact.digest for fact in facts], *division]),
        name=cohort.name,
        source=job.dataset,
        split=job.split.settings | ({} if cohort.of("train") else {"whole": True}),
        task=cohort.task,
        classes=list(names),
        target=target,
        caveat=cohort.caveat,
        is_drawn=cohort.is_drawn,
        manifest=str(cohort.manifest or ""),
    )
