"""From a job to its plan: the checked cases, and the model and evaluations before anything is done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from histobench import discovery
from histobench.api import Classes, Cohort, Method, OpenCase, Setup
from histobench.api.training import training_of
from histobench.cohort import CaseFacts, Facts, Split
from histobench.errors import raise_problems
from histobench.files import digest
from histobench.inference.loading import libraries_for, trained_model
from histobench.planning import parts, targets, transfer
from histobench.planning.choices import create
from histobench.planning.data import Divided, divided, examined, folds_of
from histobench.planning.goals import with_needed_metrics
from histobench.planning.job import Job
from histobench.planning.members import MemberModel, find_members
from histobench.store import Choice, DeviceKind, DrawnSplit, Evaluation, Model, Run, Standard, identity, new_run


@dataclass(frozen=True)
class Plan:
    """`classes` are the data set's, and those in `setup` the model's. They differ only with `from_run`.

    The last evaluation is the one that was asked for. `run` is a new one, until a stored one is found to serve.
    """

    job: Job
    classes: Classes
    setup: Setup
    facts: Facts
    model: Model
    evaluations: list[Evaluation]
    run: Run
    libraries: dict[str, str]
    """The installed versions of those that the model requires."""
    source: Run | None = None
    """The run of another folder whose model is brought in."""
    members: tuple[MemberModel, ...] = ()
    folds: tuple["Plan", ...] = ()
    drawn_split: DrawnSplit | None = None
    origin: Run | None = None
    """The run whose threshold or class weights are chosen again."""
    references: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        recipe = self.model.recipe
        data = self.evaluations[-1].data
        fold = f", fold {data.split['fold']}" if "fold" in data.split else ""
        return f"{recipe.method.name} ({data.name}, augment={recipe.augment.name}, seed={self.model.seed}{fold})"

    def open(self, split: Split) -> list[OpenCase]:
        return [OpenCase(fact.case, self.classes, fact.mpp, self.setup.task) for fact in self.facts[split]]

    def facts_of(self, planned: Evaluation) -> list[CaseFacts]:
        if not self.folds:
            return self.facts[planned.split]
        return [fact for fold in self.folds for fact in fold.facts["test" if planned.out_of_fold else "val"]]

    def standard(self, facts: Sequence[CaseFacts]) -> Standard:
        references = Standard.by_image(self.references, list(map(parts.case_ref, facts)))
        return Standard(question=self.evaluations[-1].data.question, references=references)

    def within(self, out: Path) -> "Plan":
        """The same plan, for another folder of runs."""
        return replace(self, job=self.job.model_copy(update={"out": out}), run=new_run(out, self.model))


class Planner:
    """It reads each data set and each plugin's code once. Take a new one when they may have changed."""

    def __init__(self) -> None:
        self._data: dict[str, tuple[Divided, Facts]] = {}
        self._code: dict[tuple[str, str], str] = {}
        self._libraries: dict[str, dict[str, str]] = {}
        self._targets: dict[tuple[Path, str, str], list[str]] = {}

    def plan(self, job: Job, device: DeviceKind) -> Plan:
        """`device` is the kind that the method will compute on."""
        data, facts = self._cases(job)
        job = with_needed_metrics(job.for_task(data.cohort.task), data.cohort)
        identified = {
            "method": self._with_digests("method", job.method),
            "augment": self._with_digests("augmentation", job.augment),
            "metrics": [self._with_digests("metric", metric) for metric in job.metrics],
            "split": data.rule,
        }
        job = job.model_copy(update=identified)
        if job.from_run:
            plan = self._plan_scoring(job, Run(job.from_run), data.cohort, facts, device)
        else:
            plan = self._for_any_target(job, data.cohort, facts, device)
        return replace(plan, drawn_split=data.drawn)

    def _for_any_target(self, job: Job, cohort: Cohort, facts: Facts, device: DeviceKind) -> Plan:
        """A stored model that was trained for another target serves, if it predicts this one too."""
        make_plan = self._plan_folds if job.split.has_folds else self._plan_fit
        plan = make_plan(job, cohort, facts, device)
        target = cohort.classes.target
        key = job.out, cohort.name, target
        if key not in self._targets:
            self._targets[key] = targets.earlier(job.out, cohort)
        if not self._targets[key] or plan.members or targets.is_stored(job.out, plan.model, target):
            return plan
        for earlier in self._targets[key]:
            other = make_plan(job, targets.with_target(cohort, earlier), facts, device)
            if targets.is_stored(job.out, other.model, target):
                return other
        return plan

    def _plan_scoring(self, job: Job, source: Run, cohort: Cohort, facts: Facts, device: DeviceKind) -> Plan:
        model = trained_model(source)
        raise_problems([leak for split, own in facts.items() for leak in transfer.leaks(model, own, split)])
        cohort = targets.as_trained(cohort, model)
        known = transfer.model_classes(model, cohort.classes)
        if job.score:
            model = parts.rechosen_model(job, model, cohort, facts["val"])
            model.libraries = self._libraries_for(model)
            return replace(self._plan(job, model, known, cohort, facts, device), origin=source)
        plan = self._plan(job, model, known, cohort, facts, device)
        if source.folder.parent.resolve() == job.out.resolve():
            return replace(plan, run=Run(job.out / source.folder.name))
        return replace(plan, source=source)

    def _plan_fit(self, job: Job, cohort: Cohort, facts: Facts, device: DeviceKind, fold: int | None = None) -> Plan:
        method: Method = create("method", job.method)
        members = []
        if method.members_option:
            members = find_members(job, job.method.options[method.members_option], cohort, facts, fold)
        used: Facts = {**facts, "train": parts.training_cases(job, method, cohort, facts)}
        model = parts.model(job, method, members, cohort, used, device, fold)
        unused = {fact.case.patient for fact in facts["train"]} - {case.patient for case in model.train}
        model = model.model_copy(update={"unused": sorted(unused), "libraries": self._libraries_for(model)})
        return replace(self._plan(job, model, cohort.classes, cohort, used, device, fold), members=tuple(members))

    def _plan_folds(self, job: Job, cohort: Cohort, facts: Facts, device: DeviceKind) -> Plan:
        """A run whose folds are ordinary runs in its folder. What they left out is its split `evaluate`."""
        cases = sorted(facts["train"] + facts["val"], key=lambda fact: fact.image_digest)
        numbered = enumerate(folds_of(job.split, cohort, cases), 1)
        folds = [self._plan_fit(job, cohort, own, device, number) for number, own in numbered]
        model = parts.pooled_model(job, cohort, cases, [fold.model for fold in folds], folds[0].members)
        evaluations = parts.pooled_evaluations(job, cohort, cases, [fold.evaluations for fold in folds])
        return replace(folds[0], model=model, evaluations=evaluations, run=new_run(job.out, model), folds=tuple(folds))

    def _plan(
        self,
        job: Job,
        model: Model,
        known: Classes,
        cohort: Cohort,
        facts: Facts,
        device: DeviceKind,
        fold: int | None = None,
    ) -> Plan:
        """`known` are the classes as the model knows them."""
        return Plan(
            job=job,
            classes=cohort.classes,
            setup=Setup(cohort.task, known, job.device if device == "cuda" else "cpu"),
            facts=facts,
            model=model,
            evaluations=parts.evaluations(job, model, cohort, facts, device, fold),
            run=new_run(job.out, model),
            libraries=self._libraries_for(model),
            references=cohort.references,
        )

    def _cases(self, job: Job) -> tuple[Divided, Facts]:
        method = [job.method.name, training_of(create("method", job.method)).name]
        folders = [str(job.from_run), str(job.out)]
        key = digest([job.dataset.settings, job.split.scored, job.evaluate, method, bool(job.score), folders])
        if key not in self._data:
            data = divided(job)
            facts, problems = examined(job, data.cohort)
            raise_problems(problems)
            self._data[key] = data, facts
        data, facts = self._data[key]
        return (data if job.from_run else replace(data, rule=job.split)), facts

    def _with_digests(self, kind: str, choice: Choice) -> Choice:
        plugin = discovery.find(kind, choice.name)
        if (kind, choice.name) not in self._code:
            self._code[kind, choice.name] = current_code(plugin)
        files = discovery.path_digests(plugin.load(), choice.options)
        return choice.model_copy(update={"code": self._code[kind, choice.name], "files": files})

    def _libraries_for(self, model: Model) -> dict[str, str]:
        if model.members:
            return libraries_for(model)
        if (method := model.recipe.method.name) not in self._libraries:
            self._libraries[method] = libraries_for(model)
        return self._libraries[method]


def current_code(plugin: discovery.InstalledPlugin) -> str:
    """A method's libraries are kept apart from its code, because its fingerprint can vouch for other versions."""
    libraries = {} if plugin.kind == "method" else discovery.declared_libraries(plugin)
    return identity.code_id(discovery.code_digest(plugin.load()), libraries)
