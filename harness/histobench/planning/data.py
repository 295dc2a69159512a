"""A job's data set: loaded, split and checked."""

import dataclasses

from histobench.api import Method
from histobench.cohort import (
    SPLITS,
    CaseFacts,
    Cohort,
    Facts,
    Split,
    by_site,
    examine,
    fewer_patients,
    patch_folds,
    patient_folds,
    site_folds,
    with_one_spelling,
    with_splits,
)
from histobench.errors import UserError
from histobench.inference.loading import trained_model
from histobench.planning import transfer
from histobench.planning.choices import create
from histobench.planning.job import Job, SplitRule
from histobench.progress import track
from histobench.store import Run
from histobench.tasks import TASKS


def load_cohort(job: Job) -> Cohort:
    """With every case in a split."""
    cohort: Cohort = create("dataset", job.dataset).load()
    if not isinstance(cohort, Cohort):
        raise UserError(f"The data set '{job.dataset.name}' must return a histobench.api.Cohort from `load`.")
    cohort = with_one_spelling(cohort)
    try:
        return _split(job, cohort)
    except UserError as error:  # to be told together with the files' problems
        return dataclasses.replace(cohort, problems=(*cohort.problems, str(error)))


def _split(job: Job, cohort: Cohort) -> Cohort:
    if job.split.name == "site":
        return by_site(cohort, job.split.seed, job.split.test or [], job.split.val or [])
    if job.split.name == "site_folds" and job.evaluate == "test":  # the folds split them all anew
        return dataclasses.replace(cohort, cases=tuple(dataclasses.replace(c, split="train") for c in cohort.cases))
    if job.from_run and (own := transfer.own_split(trained_model(Run(job.from_run)), cohort)):
        return own
    too_few = len({case.patient for case in cohort.cases}) < 3 and not _must_train(job, cohort)
    if (job.from_run or too_few) and job.evaluate == "test" and not any(case.split for case in cohort.cases):
        # Nothing is trained, so nothing is held back.
        return dataclasses.replace(cohort, cases=tuple(dataclasses.replace(c, split="test") for c in cohort.cases))
    return with_splits(cohort, job.split.seed)


def _must_train(job: Job, cohort: Cohort) -> bool:
    method: Method = create("method", job.method)
    can_go_untrained = TASKS[cohort.task].finds_nuclei and not method.needs_labels and not cohort.of("train")
    return job.split.has_folds or (learns(method) and not can_go_untrained)


def learns(method: Method) -> bool:
    """Whether it trains on the training cases."""
    return method.trains() and not (method.trained_elsewhere or method.members_option)


def examined(job: Job, cohort: Cohort, for_training: bool = True) -> tuple[Facts, list[str]]:
    """The cases that the job needs, and their problems. With evaluate=val or folds, no test file is opened.

    Where nothing is trained, only the split that is evaluated must have cases.
    """
    splits: list[Split] = list(SPLITS if job.evaluate == "test" and not job.split.has_folds else SPLITS[:2])
    splits = [job.evaluate] if job.from_run else splits
    needed = [each for each in splits if cohort.of(each) or (each == job.evaluate and not job.split.has_folds)]
    needed = splits if for_training and not job.split.has_folds and _must_train(job, cohort) else needed
    facts, problems = examine(cohort, needed, lambda cases: track(cases, f"checking {cohort.name}"))
    facts.sort(key=lambda fact: fact.image_digest)  # the order of a manifest's rows must not shape a model
    return {split: [fact for fact in facts if fact.case.split == split] for split in splits}, problems


def notes_of(facts: Facts) -> list[str]:
    cases = sorted((fact for own in facts.values() for fact in own), key=lambda fact: fact.case.name)
    return [f"{fact.case.name}: {note}" for fact in cases for note in fact.notes]


def training_cases(rule: SplitRule, cohort: Cohort, facts: Facts) -> list[CaseFacts]:
    if not rule.train_patients:
        return facts["train"]
    return fewer_patients(facts["train"], cohort.classes.target_index, rule.train_patients, rule.train_seed or 0)


def folds_of(rule: SplitRule, cohort: Cohort, facts: list[CaseFacts]) -> list[Facts]:
    if not rule.k:
        return site_folds(facts, cohort.classes.target_index, rule.seed)
    if rule.patch_um:
        return patch_folds(facts, rule.patch_um, rule.k, rule.seed)
    return patient_folds(facts, cohort.classes.target_index, rule.k, rule.seed)
