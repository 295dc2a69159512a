"""A patient's role sticks: a split that histobench has drawn is kept, and new patients are placed around it."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from histobench.cohort import Cohort, Role, by_site, with_splits
from histobench.cohort.facts import facts_of
from histobench.errors import UserError
from histobench.planning.job import Job, SplitRule
from histobench.progress import track
from histobench.store import DrawnSplit, History, Model, Run, has_runs, identity, read_store


def drawn(job: Job, rule: SplitRule, cohort: Cohort) -> tuple[Cohort, DrawnSplit]:
    """The cohort with every case in a split, and the note that keeps it so."""
    settings = identity.drawing_rule(rule.settings)
    images = {} if rule.name == "site" else patients_by_image(cohort)  # with sites, no test file need be opened
    kept = _kept_roles(job, settings, cohort, images)
    if rule.name == "site":
        cohort = by_site(cohort, rule.seed, rule.test or [], rule.val or [], kept)
    else:
        cohort = with_splits(cohort, rule.seed, kept)
    if job.evaluate == "test" and not (cohort.of("test") or job.split.has_folds):
        raise UserError(
            f"Every patient of {cohort.name} has been trained or tuned on in {job.out}, so none can be tested. "
            "Add patients, or use another `out`."
        )
    roles: dict[str, Role] = {case.patient: case.split for case in cohort.cases if case.split}
    note = DrawnSplit(name=cohort.name, rule=settings, roles=dict(sorted(roles.items())), patients=images)
    return cohort, note


def is_own_data(model: Model, cohort: Cohort) -> bool:
    """Whether the model was trained on this data set."""
    if cohort.name != model.data.name:
        return False
    return not patients_by_image(cohort).keys().isdisjoint(case.image for case in model.train + model.val)


def _kept_roles(job: Job, rule: dict[str, Any], cohort: Cohort, images: Mapping[str, str]) -> dict[str, Role]:
    """Those of the folder's history. For a patient whom it lacks, the runs tell, and the source of `from_run`."""
    patients = {case.patient for case in cohort.cases}
    history = History(job.out)
    kept = identity.kept_roles(history.splits(), cohort.name, rule, patients, images)
    if kept.keys() == patients:
        return kept
    others = [split for out in (history.home, *history.home.glob("studies/*/runs")) for split in _told_by_runs(out)]
    if job.from_run:
        others += History(job.from_run.parent).splits() + identity.splits_told_by([Run(job.from_run).read()])
    return identity.kept_roles(others, cohort.name, rule, patients, images) | kept


def _told_by_runs(out: Path) -> list[DrawnSplit]:
    return identity.splits_told_by(read_store(out).records.values()) if has_runs(out) else []


def patients_by_image(cohort: Cohort) -> dict[str, str]:
    patients = {}
    for case in track(cohort.cases, f"splitting {cohort.name}"):
        with contextlib.suppress(UserError):  # the checks of the files name it
            patients[facts_of(case, cohort).image_digest] = case.patient
    return dict(sorted(patients.items()))
