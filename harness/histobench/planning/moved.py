"""A data set that has no name but its folder's stays the same data set when that folder is renamed."""

from dataclasses import replace
from pathlib import Path

from histobench.cohort import Cohort
from histobench.planning.job import Job
from histobench.planning.roles import patients_by_image
from histobench.store import History, identity


def with_earlier_name(cohort: Cohort, job: Job) -> Cohort:
    if cohort.is_named:
        return cohort
    outs = [job.out, job.from_run.parent] if job.from_run else [job.out]
    versions = [each for out in outs for each in History(out).versions()]
    if not (gone := [each for each in versions if each.data.manifest and not Path(each.data.manifest).exists()]):
        return cohort
    opened = [case for case in cohort.cases if case.split != "test" or job.evaluate == "test"]
    images = patients_by_image(replace(cohort, cases=tuple(opened)))
    return replace(cohort, name=identity.earlier_name(gone, images.keys()) or cohort.name)
