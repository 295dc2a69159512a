"""The versions of a data set. The one that was scored last is current."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from pathlib import PurePath
from typing import Any

from histobench.files import digest
from histobench.store.identity.ids import grouped, labelling_target
from histobench.store.identity.scored import ScoredModel, TableKey, table_of
from histobench.store.schema import Data, Evaluation, Model, Request, Version


def split_rule(data: Data) -> dict[str, Any]:
    """The settings that decided which cases are in which split."""
    unused = {"train_patients", "train_seed"}
    if data.split.get("name") == "manifest" and not data.is_drawn:
        unused.add("seed")
    return {key: value for key, value in data.split.items() if key not in unused and value != 0}


def version_of(model: Model, scored: Evaluation, request: Request, is_tuning: bool) -> Version:
    """`is_tuning` says that the command asked for val scores alone."""
    read = model.train + model.val if request.trains and not model.members else []
    return Version(
        data=request.evaluation.data,
        split=scored.split,
        out_of_fold=scored.out_of_fold,
        scoring_rules=scored.scoring_rules,
        asked=request.asked,
        labels=sorted({(case.image, case.labels) for case in [*read, *scored.cases]}),
        tuned_on=sorted({(case.patient, case.image) for case in scored.cases}) if is_tuning else [],
    )


def is_new_version(version: Version, versions: Sequence[Version]) -> bool:
    """Whether it says anything that the stored ones do not say last."""
    known = _last_labels(versions)
    labels = _last_labels([version])
    alike = [each for each in versions if _kind(each) == _kind(version) and _images(each) & _images(version)]
    last = max(alike, key=lambda each: each.asked, default=None)
    tuned_on = {case for each in alike for case in each.tuned_on}
    is_same = last and table_of(last) == table_of(version) and tuned_on.issuperset(version.tuned_on)
    has_new_target = version.data.target not in {each.data.target for each in alike}
    return not is_same or has_new_target or any(known.get(image) != own for image, own in labels.items())


def earlier_name(moved: Iterable[Version], images: Set[str]) -> str | None:
    """That of the data set with some of these images which was named after a folder that is now gone."""
    unnamed = (each for each in moved if each.data.name == PurePath(each.data.manifest).parent.name)
    return next((each.data.name for each in unnamed if _images(each) & images), None)


def tuned_patients(scored: Evaluation, versions: Sequence[Version]) -> set[str]:
    """Those of the scored patients on whom settings may have been chosen."""
    images = {image for each in versions for _, image in each.tuned_on}
    same_set = (each for each in versions if each.data.name == scored.data.name)
    patients = {patient.casefold() for each in same_set for patient, _ in each.tuned_on}
    return {case.patient for case in scored.cases if case.image in images or case.patient.casefold() in patients}


def current_tables(models: Sequence[ScoredModel], stored: Sequence[Version]) -> dict[TableKey, TableKey | None]:
    """For each table: itself if it is current, or else the one that has taken its place, if that is known."""
    tables = {table_of(own[0].scored): own for own in grouped(models, lambda each: table_of(each.scored))}
    own_versions = {table: _version_of(own) for table, own in tables.items()}
    scored = [own_versions[table] for table, own in tables.items() if any(each.is_complete for each in own)]
    versions = [*scored, *stored]
    labels = _last_labels(versions)
    by_kind = {_kind(own[0]): own for own in grouped(versions, _kind)}

    def last_scored(table: TableKey) -> TableKey:
        own = own_versions[table]
        trained_here = (each.model for each in tables[table] if not each.scored.from_run)
        images = _images(own).union(*map(training_images, trained_here))
        alike = (each for each in by_kind.get(_kind(own), []) if table_of(each) == table or _images(each) & images)
        return table_of(max([own, *alike], key=lambda each: (each.scoring_rules, each.asked)))

    def has_corrected_labels(table: TableKey) -> bool:
        data = own_versions[table].data
        cases = next((each.scored.cases for each in tables[table] if each.is_complete), [])
        return any(case.labels not in labels.get((data.name, data.task, case.image), [case.labels]) for case in cases)

    following = {table: last_scored(table) for table in tables}
    current = {table for table in tables if following[table] == table and not has_corrected_labels(table)}

    def successor(table: TableKey, passed: frozenset[TableKey] = frozenset()) -> TableKey | None:
        if table in current:
            return table
        return successor(following[table], passed | {table}) if table in following and table not in passed else None

    return {table: successor(table) for table in tables}


def training_images(model: Model) -> set[str]:
    return {case.image for case in model.train + model.val}


def training_rule(model: Model) -> list[Any]:
    data = model.data
    return [data.task, data.target, split_rule(data), data.split.get("train_patients"), data.split.get("train_seed")]


def _version_of(models: Sequence[ScoredModel]) -> Version:
    """As a table's runs tell it, for they may have been copied without the folder's history."""
    answers = (answer for each in models for answer in each.answers)
    last = max(answers, key=lambda each: (each.evaluation.status == "complete", each.request.asked))
    return version_of(last.record.model, last.evaluation, last.request, is_tuning=False)


def _last_labels(versions: Iterable[Version]) -> dict[tuple[str, str, str], set[str]]:
    """For each data set's name and task and each image, the labels that were read last."""
    known: dict[tuple[str, str, str], set[str]] = {}
    for version in sorted(versions, key=lambda each: each.asked):
        own: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        for image, labels in version.labels:
            if labels:
                own[version.data.name, version.data.task, image].add(labels)
        known.update(own)
    return known


def _kind(version: Version) -> Hashable:
    data = version.data
    target = labelling_target(data.task, data.classes, data.target)
    return data.name, data.task, target, digest(split_rule(data)), version.split, version.out_of_fold


def _images(version: Version) -> set[str]:
    return {image for image, _ in version.labels}
