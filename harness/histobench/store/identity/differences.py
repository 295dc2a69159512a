"""How two models were made differently."""

from collections.abc import Iterator, Sequence

from histobench.files import digest
from histobench.store.identity.ids import grouped
from histobench.store.identity.reuse import upgraded
from histobench.store.identity.scored import ScoredModel
from histobench.store.identity.versions import training_rule
from histobench.store.schema import Choice


def changes(older: ScoredModel, newer: ScoredModel) -> list[str]:
    """What was done otherwise, in words."""
    if older.scored.scoring_rules != newer.scored.scoring_rules:
        return ["another release of histobench scored it, under other rules"]
    told = list(training_changes(older, newer).values())
    if older.scored.data.digest != newer.scored.data.digest and older.scored.data.name == newer.scored.data.name:
        told.append("the scored cases or their labels changed")
    return told or ["the model was trained again"]


def training_changes(older: ScoredModel, newer: ScoredModel) -> dict[str, str]:
    """Each in a word or two, and in a clause."""
    found = {}
    for old, new in zip(_plugins(older), _plugins(newer), strict=True):
        if old.code != new.code:
            found["code"] = f"the code of '{old.name}' changed"
        if old.files != new.files:
            found["files"] = f"a file or model that '{old.name}' is given changed"
    if older.model.data.digest != newer.model.data.digest:
        found["training data"] = "the training cases or their labels changed"
    if older.model.recipe.goal != newer.model.recipe.goal:
        found["score"] = "the score that it is chosen for is defined otherwise"
    if older.model.sampling_rules != newer.model.sampling_rules:
        found["sampling"] = "histobench now draws training samples differently"
    if older.model.family == newer.model.family and older.lineage != newer.lineage:
        found["libraries"] = f"a library that '{older.model.recipe.method.name}' requires changed"
    return found


def training_versions(models: Sequence[ScoredModel]) -> Iterator[list[list[ScoredModel]]]:
    """For each data set of which they were trained on several versions: the models by version, the earliest first."""
    trained = sorted((each for each in models if each.model.recipe.steps), key=lambda each: each.model.started)
    for alike in grouped(trained, lambda each: (each.trained_on, digest(training_rule(each.model)))):
        if len(versions := grouped(alike, lambda each: each.model.data.digest)) > 1:
            yield versions


def code_versions(models: Sequence[ScoredModel]) -> list[list[ScoredModel]]:
    """The models of one method, by its code and libraries. Those that hold under the same libraries are together."""

    def is_alike(one: ScoredModel, other: ScoredModel) -> bool:
        if one.model.recipe.method.code != other.model.recipe.method.code:
            return False
        return one.lineage.environment == other.lineage.environment or not upgraded(one.model, other.model.libraries)

    versions: list[list[ScoredModel]] = []
    for each in models:
        if own := next((version for version in versions if is_alike(version[0], each)), None):
            own.append(each)
        else:
            versions.append([each])
    return versions


def _plugins(scored: ScoredModel) -> list[Choice]:
    return [scored.model.recipe.method, scored.model.recipe.augment, scored.scored.method]
