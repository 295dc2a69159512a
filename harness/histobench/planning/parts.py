"""A job's model and evaluations, as its run will record them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

from histobench import discovery
from histobench.api import IGNORE, Cohort, Method
from histobench.api.training import TrainingNeed, training_of
from histobench.cohort import CaseFacts, Facts, Split, fewer_patients
from histobench.errors import UserError
from histobench.planning.goals import goal_of
from histobench.planning.job import Job
from histobench.planning.members import MemberModel
from histobench.slides import SHIFTS
from histobench.store import (
    NO_AUGMENTATION,
    CaseRef,
    Choice,
    Data,
    DeviceKind,
    Evaluation,
    Model,
    Recipe,
    identity,
)
from histobench.tasks import TASKS


def training_cases(job: Job, method: Method, cohort: Cohort, facts: Facts) -> list[CaseFacts]:
    if training_of(method) is TrainingNeed.ELSEWHERE:
        return []
    annotated = [fact for fact in facts["train"] if fact.case.annotation]
    if not job.split.train_patients:
        return annotated
    target = cohort.classes.target_index
    seed = job.split.train_seed or 0
    return fewer_patients(annotated, target, job.split.train_patients, seed)


def model(
    job: Job,
    method: Method,
    members: Sequence[MemberModel],
    cohort: Cohort,
    facts: Facts,
    device: DeviceKind,
    fold: int | None,
) -> Model:
    training = training_of(method)
    recipe = _recipe(job, method, members, steps=_steps(job, method) if training.learns and facts["train"] else 0)
    if recipe.steps or training is TrainingNeed.ELSEWHERE:
        recipe.goal = goal_of(job, cohort, facts["val"])
    data = _data(job, cohort, facts["train"] + facts["val"], [len(facts["train"])], fold)
    has_fixed_members = members and not any(each.member.follows_seed for each in members)
    is_foreign = method.trained_elsewhere or not method.reads_pixels
    return Model(
        id=uuid4().hex[:16],
        family=identity.family_id(recipe, data, device),
        recipe=recipe,
        data=data,
        train=_cases_seen(facts, members, "train"),
        val=_cases_seen(facts, members, "val"),
        seed=0 if has_fixed_members else job.seed,
        device=device,
        started=datetime.now(UTC),
        members=[each.model.without_cases() for each in members],
        trained_elsewhere=is_foreign or any(each.model.trained_elsewhere for each in members),
        has_seen=sorted({*method.has_seen, *(name for each in members for name in each.model.has_seen)}),
    )


def rechosen_model(job: Job, source: Model, cohort: Cohort, val: list[CaseFacts]) -> Model:
    """The source, with its threshold or class weights chosen again on these val cases."""
    goal = goal_of(job, cohort, val)
    assert goal
    goal.trained_for = source.recipe.goal.checkpoint_score if source.recipe.goal else []
    own = {
        "id": uuid4().hex[:16],
        "family": identity.rechosen_family_id(source, goal, _data(job, cohort, val, [])),
        "recipe": source.recipe.model_copy(update={"goal": goal}),
        "val": list({case.image: case for case in [*source.val, *map(case_ref, val)]}.values()),
        "started": datetime.now(UTC),
        "brought_in": False,
        "origin": identity.model_id(source),
        "fit": None,
    }
    return source.model_copy(update=own)


def pooled_model(
    job: Job, cohort: Cohort, cases: list[CaseFacts], folds: Sequence[Model], members: Sequence[MemberModel]
) -> Model:
    own = {
        "id": uuid4().hex[:16],
        "family": identity.pooled_family_id(folds),
        "data": _data(job, cohort, cases, [job.split.scored]),
        "train": list(map(case_ref, cases)),
        "val": [],
        "unused": [],
        "members": [each.listed.without_cases() for each in members],
        "pooled": True,
    }
    return folds[0].model_copy(update=own)


def evaluations(
    job: Job, model: Model, cohort: Cohort, facts: Facts, device: DeviceKind, fold: int | None
) -> list[Evaluation]:
    """One for val and one for test, where the job reads cases of them."""
    found = []
    splits: list[Literal["val", "test"]] = ["val", "test"]
    for split in (split for split in splits if facts.get(split)):
        planned = Evaluation(
            id="planned",
            split=split,
            data=_data(job, cohort, facts[split], [], fold),
            method=_method_part(job.method, predicting=True),
            device=device,
            metrics=job.metrics,
            scoring_rules=TASKS[cohort.task].scoring_rules,
            from_run=bool(job.from_run),
            sweep=job.sweep or "",
            started=datetime.now(UTC),
        )
        cases = [(fact.case.name, fact.case.site) for fact in facts[split]]
        shifts = list(SHIFTS) if job.shifts else False
        found.append(planned.model_copy(update={"id": identity.evaluation_id(model, planned, cases, shifts)}))
    return found


def pooled_evaluations(
    job: Job, cohort: Cohort, cases: list[CaseFacts], folds: Sequence[list[Evaluation]]
) -> list[Evaluation]:
    """From each fold's two. Their own val cases are pooled too, unless those that they left out serve as val."""

    def pooled(split: str, parts: list[Evaluation], division: list[Any], out_of_fold: bool) -> Evaluation:
        own = {"id": identity.pooled_evaluation_id(split, parts), "split": split, "out_of_fold": out_of_fold}
        return parts[0].model_copy(update=own | {"data": _data(job, cohort, cases, division)})

    left_out = pooled(job.evaluate, [fold[-1] for fold in folds], [job.split.scored], out_of_fold=True)
    if job.evaluate == "val":
        return [left_out]
    return [pooled("val", [fold[0] for fold in folds], ["inner", job.split.scored], out_of_fold=False), left_out]


def case_ref(fact: CaseFacts) -> CaseRef:
    return CaseRef(
        name=fact.case.name,
        patient=fact.case.patient,
        site=fact.case.site,
        image=fact.image_digest,
        looks=next(iter(fact.hashes), ""),
        labels=fact.label_digest,
        notes=[*fact.notes],
    )


def _recipe(job: Job, method: Method, members: Sequence[MemberModel], steps: int) -> Recipe:
    choice = _method_part(job.method, predicting=False)
    files = discovery.input_digests(method.input_files())
    member_settings = {}
    if option := method.members_option:
        files[option] = identity.members_id(each.member for each in members)
        member_settings[option] = identity.members_settings_id(each.member for each in members)
    return Recipe(
        method=choice.model_copy(update={"files": choice.files | files}),
        augment=job.augment if steps else NO_AUGMENTATION,
        steps=steps,
        budget=job.budget.name,
        shown=[name for name in method.network_options if name in job.method.changed],
        reads_pixels=method.reads_pixels,
        member_settings=member_settings,
    )


def _cases_seen(facts: Facts, members: Sequence[MemberModel], split: Split) -> list[CaseRef]:
    cases = [*map(case_ref, facts[split]), *(case for each in members for case in getattr(each.model, split))]
    return list({(case.name, case.image): case for case in cases}.values())


def _steps(job: Job, method: Method) -> int:
    if job.budget.steps is None and job.budget.name not in method.steps:
        raise UserError(f"'{job.method.name}' states no steps for budget={job.budget.name}. Set budget.steps.")
    return job.budget.steps or method.steps[job.budget.name]


def _method_part(method: Choice, predicting: bool) -> Choice:
    """With the options of prediction alone, or with all the others."""
    apart = discovery.predict_options(discovery.find("method", method.name).load())
    options = {name: value for name, value in method.options.items() if (name in apart) == predicting}
    files = {name: content for name, content in method.files.items() if name in options}
    return method.model_copy(update={"options": options, "files": files})


def _data(job: Job, cohort: Cohort, facts: list[CaseFacts], division: list[Any], fold: int | None = None) -> Data:
    """`division` tells how the cases were divided, if they were."""
    names = list(cohort.classes.names)
    target = cohort.classes.target
    split = job.split.settings
    if not cohort.of("train"):
        split["whole"] = True
    if fold:
        split["fold"] = fold
    return Data(
        digest=identity.data_id(cohort.task, names, target, [fact.digest for fact in facts], division),
        name=cohort.name,
        source=job.dataset,
        split=split,
        task=cohort.task,
        classes=names,
        target=target,
        codes={name: _codes(cohort, label) for label, name in enumerate(names)},
        ignored=_codes(cohort, IGNORE),
        unlabelled=dict(enumerate(names)).get(cohort.classes.unlabelled, ""),
        match_um=cohort.classes.match_um if "match_um" in TASKS[cohort.task].own_keys else None,
        question=cohort.question,
        caveat=cohort.caveat,
        is_drawn=cohort.is_drawn,
        manifest=str(cohort.manifest or ""),
    )


def _codes(cohort: Cohort, label: int) -> list[str]:
    return [str(code) for code, own in cohort.classes.codes.items() if own == label]
