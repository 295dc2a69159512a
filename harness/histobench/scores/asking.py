"""A data set's question as it stands now, which may be later than its runs."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from histobench import discovery
from histobench.api import Question, UserError
from histobench.cohort import read_question, read_references
from histobench.cohort.manifest import read_column
from histobench.store import CaseRef, Data, Standard
from histobench.tasks import TASKS


def question_of(data: Data) -> Question | None:
    """From its dataset.yaml or its plugin. None if neither is at hand."""
    classes = data.known_classes
    described = Path(data.manifest).parent / "dataset.yaml"
    if data.manifest and described.is_file():
        task, now, question = read_question(described)
        targets = [data.target] if TASKS[task].labels_depend_on_target else classes.names
        if task == data.task and now.target in targets:
            with contextlib.suppress(UserError):  # it names a class that these runs did not have
                return question.checked(replace(classes, target=now.target), task)
    if any((each.kind, each.name) == ("dataset", data.source.name) for each in discovery.installed()):
        usual = discovery.find("dataset", data.source.name).load().question
        with contextlib.suppress(UserError):  # an option has given it other classes
            return None if usual.is_plain else usual.checked(classes, data.task)
    return None


def standard_of(data: Data, cases: Sequence[CaseRef], stored: Standard | None) -> Standard:
    """The stored one, with the question and the references read afresh where their files are at hand."""
    standard = stored or Standard(question=data.question.model_copy(update={"target": data.target}))
    if not (question := question_of(data)):
        return standard
    references = standard.references
    if Path(data.manifest).is_file():
        references = _by_image(Path(data.manifest), question, cases)
    return standard.model_copy(update={"question": question, "references": references})


def _by_image(manifest: Path, question: Question, cases: Sequence[CaseRef]) -> dict[str, dict[str, float]]:
    """A case whose file has been renamed since is found by its patient."""
    if not (references := read_references(manifest, question)):
        return {}
    patients = read_column(manifest, "patient")
    first_of = {patient.casefold(): name for name, patient in patients.items()}
    renamed = {case.name: first_of.get(case.patient.casefold(), "") for case in cases if case.name not in patients}
    as_listed = [case.model_copy(update={"name": renamed.get(case.name, case.name)}) for case in cases]
    return Standard.by_image(references, as_listed)
