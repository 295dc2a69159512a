"""The digests by which things are known."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from histobench.files import digest
from histobench.labels import Task, reading_of
from histobench.store.schema import SAMPLING_RULES, Data, DeviceKind, Evaluation, Goal, Model, Recipe

ABOUT_A_MEMBER = re.compile(r"(inputs/member-runs/\d+/)+(record\.json|checks/.*|model/\.fingerprint\.json)")
"""These files tell of an ensemble's members, and are no part of their weights."""


def code_id(source: str, libraries: Mapping[str, str]) -> str:
    return digest([source, libraries]) if libraries else source


def data_id(task: Task, classes: Sequence[str], target: str, cases: Sequence[str], division: Sequence[Any]) -> str:
    """From a digest of each case. `division` tells how they were divided, if they were."""
    return digest([task, classes, labelling_target(task, classes, target), cases, *division])


def labelling_target(task: Task, classes: Sequence[str], target: str) -> str:
    """Where the labels are the same whichever class is the target, the first class stands for any."""
    return target if reading_of(task).labels_depend_on_target else classes[0]


def family_id(recipe: Recipe, data: Data, device: DeviceKind) -> str:
    """All that shapes a training, but for its seed."""
    parts = [recipe.method.identity, recipe.augment.identity, recipe.steps, data.digest, device, SAMPLING_RULES]
    if data.target != labelling_target(data.task, data.classes, data.target):
        parts.append(data.target)
    if recipe.goal:
        parts += recipe.goal.identity
    return digest(parts)


def rechosen_family_id(source: Model, goal: Goal, val: Data) -> str:
    return digest([source.family, goal.identity, val.digest])


def pooled_family_id(folds: Sequence[Model]) -> str:
    return digest([fold.family for fold in folds])


def recipe_id(family: str, seed: int) -> str:
    return digest([family, seed])


def evaluation_id(
    model: Model, planned: Evaluation, cases: Sequence[tuple[str, str]], shifts: bool | Sequence[str]
) -> str:
    """It holds within the model's folder. `cases` are their names and sites."""
    metrics = {metric.name: metric.identity for metric in planned.metrics}
    scored = [planned.split, planned.data.digest, cases]
    way = [planned.method.identity, planned.device, metrics, shifts, planned.scoring_rules]
    return digest([recipe_id(model.family, model.seed), scored, *way])


def pooled_evaluation_id(split: str, folds: Sequence[Evaluation]) -> str:
    return digest([split, *(each.id for each in folds)])


class MemberKey(NamedTuple):
    """A model that another combines, with its options of prediction. It `follows_seed` if each seed has another."""

    model: Model
    options: dict[str, Any]
    follows_seed: bool


def members_id(members: Iterable[MemberKey]) -> str:
    def identity(member: MemberKey) -> str:
        family = member.model.family
        return digest([family if member.follows_seed else recipe_id(family, member.model.seed), member.options])

    return digest(sorted(map(identity, members)))


def members_settings_id(members: Iterable[MemberKey]) -> str:
    """It stays when a member is trained again with other code or corrected files."""

    def settings(member: MemberKey) -> str:
        recipe = member.model.recipe
        data = member.model.data
        options = {name: recipe.method.options.get(name) for name in recipe.method.changed}
        options |= recipe.member_settings | member.options
        seed = None if member.follows_seed else member.model.seed
        parts = [recipe.method.name, options, recipe.augment.settings, recipe.steps, data.name, data.split, seed]
        if recipe.goal:
            parts += recipe.goal.settings
        return digest(parts)

    return digest(sorted(map(settings, members)))


def search_id(model: Model, planned: Evaluation) -> str:
    """A search carries on for as long as this stays the same."""
    return digest([recipe_id(model.family, model.seed), planned.method.identity, planned.scoring_rules])


def weights_id(checksums: Mapping[str, str]) -> str:
    return digest({name: each for name, each in checksums.items() if not ABOUT_A_MEMBER.fullmatch(name)})


def pooled_weights_id(folds: Iterable[Model]) -> str:
    return digest([model_id(fold) for fold in folds])


def model_id(model: Model) -> str:
    """The same for every copy, and for two trainings that ended alike."""
    return digest([model.family, model.seed, model.fit.weights if model.fit else model.id])


def member_ids(model: Model) -> set[str]:
    return set(map(model_id, model.members))


def is_of_model(evaluation: Evaluation, model: Model) -> bool:
    return bool(model.fit and evaluation.weights == model.fit.weights)


def prediction_id(weights: str, options: Mapping[str, Any], code: str, libraries: Mapping[str, str]) -> str:
    """All that shapes a map of `predict`."""
    return digest([weights, options, code, libraries])


def tracked_id(model: Model, evaluation: Evaluation) -> str:
    """A tracker has one run for each training and its options of prediction, and one for each other data set."""
    if evaluation.from_run and evaluation.data.name != model.data.name:
        return digest([model.id, evaluation.method.options, evaluation.data.digest])
    return digest([model.id, evaluation.method.options])


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
