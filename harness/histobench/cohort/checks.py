"""What must hold of a data set before anything is trained on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from histobench.cohort.cases import Case, Cohort, Split
from histobench.cohort.copies import MAX_CANDIDATES, HashIndex, is_copy
from histobench.cohort.facts import CaseFacts, facts_of
from histobench.errors import UserError
from histobench.labels import reading_of


def examine(
    cohort: Cohort, splits: Sequence[Split], track: Callable[[list[Case]], Iterable[Case]] = iter
) -> tuple[list[CaseFacts], list[str]]:
    """Read the cases of `splits`, and no others. Returns their facts, and every problem that was found."""
    facts = []
    problems = [*cohort.problems, *_listing_problems(cohort, splits)]
    for case in track([case for case in cohort.cases if case.split in (*splits, None)]):
        try:
            facts.append(facts_of(case, cohort))
        except UserError as error:
            problems += str(error).splitlines()
    problems += _repeated_images(facts)
    counts = Counter(fact.case.split for fact in facts)
    whole = [split for split in splits if counts[split] == len(cohort.of(split)) > 0 and not cohort.problems]
    return facts, problems + list(_class_problems(cohort, facts, whole))


def _listing_problems(cohort: Cohort, splits: Sequence[Split]) -> Iterator[str]:
    by_patient = defaultdict(set)
    some_are_split = any(case.split for case in cohort.cases)
    for case in cohort.cases:
        by_patient[case.patient.casefold()].add((case.split, case.patient))
        if case.split is None and some_are_split:
            yield f"{case.name} has no split, though other cases have. Give every case one, or none."
    for listings in by_patient.values():
        found = sorted({split for split, _ in listings if split})
        if len(found) > 1:
            patient = " or ".join(sorted({f"'{patient}'" for _, patient in listings}))
            yield f"Patient {patient} is in both {' and '.join(found)}. Keep all of a patient's cases in one split."
    sites: dict[str, str] = {}
    for site in sorted({case.site for case in cohort.cases}):
        if (other := sites.setdefault(site.casefold(), site)) != site:
            yield f"The sites '{other}' and '{site}' differ only in letter case. Spell them alike."
    for split in splits:
        if not (cohort.of(split) or cohort.problems):
            fix = "Run with evaluate=val, or move" if split == "test" else "Move"
            other = " Or score a model that was trained elsewhere, with from_run=." if split == "train" else ""
            yield f"{cohort.name} has no {split} cases. {fix} some patients to {split} in the manifest.{other}"


def _repeated_images(facts: list[CaseFacts]) -> Iterator[str]:
    """Blank images are no copies of each other. One patient may have the flips of an image, as they leak nothing."""
    first: dict[object, CaseFacts] = {}
    index = HashIndex[int]()
    for number, fact in enumerate(facts):
        case = fact.case
        if (other := first.setdefault(fact.image_digest if fact.hashes else case.image, fact)) is not fact:
            yield f"{other.case.name} and {case.name} are the same image. List it once."
            continue
        near = [facts[each].case for each in index.near(fact.hashes)]
        others = [each for each in near if each.patient.casefold() != case.patient.casefold()][:MAX_CANDIDATES]
        if original := next((each for each in others if is_copy(case.image, each.image)), None):
            yield (
                f"{original.name} (patient '{original.patient}') and {case.name} (patient '{case.patient}') are the "
                "same image, saved again, flipped or turned. List it once."
            )
        elif fact.hashes:
            index.add(fact.hashes[0], number)


def _class_problems(cohort: Cohort, facts: list[CaseFacts], splits: Sequence[Split]) -> Iterator[str]:
    for split in splits:
        own = [fact for fact in facts if fact.case.split == split]
        if split != "test" or any(fact.case.annotation for fact in own):
            amounts = np.sum([fact.class_px for fact in own], axis=0)
            yield from reading_of(cohort.task).split_problems(amounts, cohort.classes, split, cohort.name)
