"""A model of several classes serves whichever of them is the target. It is scored under the one it was trained for."""

from dataclasses import replace
from pathlib import Path

from histobench.api import Cohort
from histobench.store import History, Model, family_in
from histobench.tasks import TASKS


def with_target(cohort: Cohort, target: str) -> Cohort:
    return replace(cohort, classes=replace(cohort.classes, target=target))


def as_trained(cohort: Cohort, model: Model) -> Cohort:
    """With the model's own target, if each knows the other's."""
    is_shared = model.data.target in cohort.classes.names and cohort.classes.target in model.data.classes
    if is_shared and not TASKS[cohort.task].labels_depend_on_target:
        return with_target(cohort, model.data.target)
    return cohort


def earlier(out: Path, cohort: Cohort) -> list[str]:
    """The other targets that the data set has had in this folder."""
    if TASKS[cohort.task].labels_depend_on_target:
        return []
    stored = [version.data for version in History(out).versions()]
    own = [data for data in stored if data.name == cohort.name and tuple(data.classes) == cohort.classes.names]
    return sorted({data.target for data in own} - {cohort.classes.target})


def is_stored(out: Path, planned: Model, target: str) -> bool:
    """Whether the folder has the planned model, and that predicts the target."""
    records = (each for each in family_in(out, planned).values() if each.is_whole and each.model.seed == planned.seed)
    return any(target in scored.predicted for record in records for scored in record.evaluations)
