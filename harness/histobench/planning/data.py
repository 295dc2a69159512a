"""A job's data set: loaded, split and checked."""

from dataclasses import dataclass, replace

from histobench.api import Dataset
from histobench.api.training import TrainingNeed, training_of
from histobench.cohort import (
    CaseFacts,
    Cohort,
    Facts,
    Split,
    examine,
    patch_folds,
    patient_folds,
    site_folds,
    with_one_spelling,
)
from histobench.errors import UserError
from histobench.planning import roles
from histobench.planning.choices import create
from histobench.planning.job import Job, SplitRule
from histobench.planning.moved import with_earlier_name
from histobench.progress import track
from histobench.store import DrawnSplit, Run, identity
from histobench.tasks import TASKS


@dataclass(frozen=True)
class Divided:
    """A cohort with every case in a split, by `rule`. If histobench drew the split, `drawn` is the note to keep."""

    cohort: Cohort
    rule: SplitRule
    drawn: DrawnSplit | None = None


def divided(job: Job) -> Divided:
    dataset: Dataset = create("dataset", job.dataset)
    cohort = dataset.load()
    if not isinstance(cohort, Cohort):
        raise UserError(f"The data set '{job.dataset.name}' must return a histobench.api.Cohort from `load`.")
    question = dataset.question if cohort.question.is_plain else cohort.question
    cohort = replace(cohort, question=question.checked(cohort.classes, cohort.task))
    cohort = with_earlier_name(with_one_spelling(cohort), job)
    try:
        return _divide(job, cohort)
    except UserError as error:  # to be told together with the files' problems
        return Divided(replace(cohort, problems=(*cohort.problems, str(error))), job.split)


def _divide(job: Job, cohort: Cohort) -> Divided:
    rule = job.split
    if rule.name == "site_folds" and job.evaluate == "test":  # the folds split them all anew
        return Divided(_all_in(cohort, "train"), rule)
    if rule.name != "site" and any(case.split for case in cohort.cases):
        return Divided(cohort, rule)
    source = Run(job.from_run).read().model if job.from_run and rule.name != "site" else None
    if source and roles.is_own_data(source, cohort):
        rule = SplitRule(**identity.drawing_rule(source.data.split))
    elif rule.name != "site" and job.evaluate == "test" and _trains_nothing(job, cohort):
        return Divided(_all_in(cohort, "test"), rule)
    cohort, note = roles.drawn(job, rule, cohort)
    return Divided(cohort, rule, note)


def _all_in(cohort: Cohort, split: Split) -> Cohort:
    return replace(cohort, cases=tuple(replace(case, split=split) for case in cohort.cases))


def _trains_nothing(job: Job, cohort: Cohort) -> bool:
    """Then no patient need be held back."""
    if job.score:  # it chooses on val
        return False
    if job.from_run:
        return True
    return len({case.patient for case in cohort.cases}) < 3 and not _must_train(job, cohort)


def _must_train(job: Job, cohort: Cohort) -> bool:
    if job.split.has_folds:
        return True
    training = training_of(create("method", job.method))
    if training is TrainingNeed.OPTIONAL and TASKS[cohort.task].may_go_untrained and not cohort.of("train"):
        return False
    return training.learns


def examined(job: Job, cohort: Cohort, for_training: bool = True) -> tuple[Facts, list[str]]:
    """The cases that the job needs, and their problems. With evaluate=val or folds, no test file is opened.

    Where nothing is trained, only the split that is evaluated must have cases.
    """
    splits: list[Split] = ["train", "val"]
    if job.evaluate == "test" and not job.split.has_folds:
        splits.append("test")
    if job.from_run and job.score:
        splits.remove("train")
    elif job.from_run:
        splits = [job.evaluate]
    if job.split.has_folds:
        needed = [each for each in splits if cohort.of(each)]
    elif for_training and _must_train(job, cohort):
        needed = splits
    else:
        needed = [each for each in splits if cohort.of(each) or each == job.evaluate]
    facts, problems = examine(cohort, needed, lambda cases: track(cases, f"checking {cohort.name}"))
    facts.sort(key=lambda fact: fact.image_digest)  # the order of a manifest's rows must not shape a model
    return {split: [fact for fact in facts if fact.case.split == split] for split in splits}, problems


def notes_of(facts: Facts) -> list[str]:
    cases = sorted((fact for own in facts.values() for fact in own), key=lambda fact: fact.case.name)
    return [f"{fact.case.name}: {note}" for fact in cases for note in fact.notes]


def folds_of(rule: SplitRule, cohort: Cohort, facts: list[CaseFacts]) -> list[Facts]:
    if not rule.k:
        return site_folds(facts, cohort.classes.target_index, rule.seed)
    if rule.patch_um:
        return patch_folds(facts, rule.patch_um, rule.k, rule.seed)
    return patient_folds(facts, cohort.classes.target_index, rule.k, rule.seed)
