"""A data set's question as it stands now, which may be later than its runs."""

from collections.abc import Sequence
from pathlib import Path

from histobench import discovery
from histobench.api import Question, UserError
from histobench.cohort import read_question, read_references
from histobench.store import CaseRef, Data, Standard


def question_of(data: Data) -> Question | None:
    """From its dataset.yaml or its plugin. None if neither is at hand."""
    classes, described = data.known_classes, Path(data.manifest).parent / "dataset.yaml"
    if data.manifest and described.is_file():
        task, now, question = read_question(described)
        if (task, now.names) == (data.task, classes.names) and (task == "regions" or now.target == data.target):
            return question
    if any((each.kind, each.name) == ("dataset", data.source.name) for each in discovery.installed()):
        usual = discovery.find("dataset", data.source.name).load().question
        try:
            return None if usual.is_plain else usual.checked(classes, data.task)
        except UserError:  # an option has given it other classes
            return None
    return None


def standard_of(data: Data, cases: Sequence[CaseRef], stored: Standard | None) -> Standard:
    """The stored one, with the question and the references read afresh where their files are at hand."""
    standard = stored or Standard(question=data.question.model_copy(update={"target": data.target}))
    if not (question := question_of(data)):
        return standard
    references = standard.references
    if Path(data.manifest).is_file():
        by_name = read_references(Path(data.manifest), question)
        references = Standard.by_image(by_name, cases)
    return standard.model_copy(update={"question": question, "references": references})
