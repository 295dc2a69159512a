"""What makes two data sets, or two uses of a plugin, the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.cohort import CaseFacts, Cohort
from histobench.files import content_digest, digest
from histobench.records import CaseRef, Choice


def case_ref(fact: CaseFacts) -> CaseRef:
    case, looks = fact.case, next(iter(fact.hashes), "")
    return CaseRef(
        name=case.name, patient=case.patient, site=case.site, image=fact.image_digest, looks=looks, notes=[*fact.notes]
    )


def data_digest(cohort: Cohort, facts: Sequence[CaseFacts]) -> str:
    return digest([cohort.task, cohort.classes.names, cohort.classes.target, [fact.digest for fact in facts]])


def plugin_identity(kind: str, choice: Choice) -> list[Any]:
    """An option that is a path counts by what it holds, not by where it lies."""
    options = dict(choice.options)
    for name in discovery.path_options(discovery.find(kind, choice.name).load()):
        if options.get(name) and Path(options[name]).exists():
            options[name] = content_digest(Path(options[name]))
    return [choice.name, options, choice.code]
