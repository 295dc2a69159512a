"""What is current, and what has replaced the rest."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from histobench.files import digest
from histobench.store.identity.ids import MemberKey, grouped, member_ids, members_settings_id, model_id
from histobench.store.identity.reuse import Records
from histobench.store.identity.scored import AnsweredRequest, ScoredModel, TableKey, scored_models, table_of
from histobench.store.identity.versions import current_tables, training_images, training_rule
from histobench.store.schema import Data, Evaluation, Model, Request, Version

if TYPE_CHECKING:
    from histobench.store.runs import Run


Tables = Mapping[TableKey, TableKey | None]
"""As `current_tables` gives them."""


@dataclass(frozen=True)
class Standing:
    """`table` is the one that a scored model is listed in or under."""

    table: TableKey
    is_outdated: bool
    """Whether it was scored on an earlier version of its data set."""
    successor: ScoredModel | None
    """What has replaced it."""
    is_retrained: bool
    """Whether its seed was trained again, though that model may not have been scored on this table."""
    later: ScoredModel | None
    """A later training of its settings, with any seed and with other code, libraries or files."""
    val: tuple[Evaluation, ...]
    """Its complete evaluations on the current version of the val split."""
    training: int = 1
    """It counts the trainings of one recipe and seed that ended differently."""
    replaced_members: tuple[Model, ...] = ()

    @property
    def is_current(self) -> bool:
        return not (self.is_outdated or self.successor)


def standings(records: Records, versions: Sequence[Version]) -> dict[ScoredModel, Standing]:
    models = scored_models(records)
    tables = current_tables(models, versions)
    rivals = _rivals(models)
    found: dict[ScoredModel, Standing] = {}
    in_use: dict[str, Model] = {}
    for each in sorted(models, key=lambda each: _depth(each.model)):  # members before what combines them
        found[each] = _standing(each, rivals[each], tables, in_use)
        if not (found[each].is_retrained or each.is_lost) and each.model.fit:
            in_use[model_id(each.model)] = each.model
    trainings = _trainings([each for each in models if model_id(each.model) in in_use or not found[each].successor])
    return {each: replace(found[each], training=trainings.get(each, 1)) for each in models}


def entry_id(scored: ScoredModel, standing: Standing) -> str:
    """The same for the seeds of one entry, on every table."""
    return digest([scored.name, scored.lineage, scored.model.device, standing.training, scored.scored.method.options])


def row_id(scored: ScoredModel, standing: Standing) -> Hashable:
    """Complete seeds that were scored in one way share a row. Any other has its own: a failure is never a gap."""
    own = None if scored.is_complete else scored.model_key
    place = table_of(scored.scored), standing.successor and (standing.successor.lineage, standing.successor.name)
    return entry_id(scored, standing), scored.procedure, place, own


def models_in_use(found: Mapping[ScoredModel, Standing]) -> list[ScoredModel]:
    """Each whole model that has not been trained again, once for each name and set of prediction options."""
    whole = (each for each in found if each.holder.record.is_whole and not found[each].is_retrained)
    return [own[0] for own in grouped(whole, lambda each: (each.name, each.model_key))]


def are_known(requests: Iterable[Request], run: "Run", found: Mapping[ScoredModel, Standing]) -> bool:
    """Whether storing these requests for finished evaluations would change nothing."""
    return all(_is_known(request, run, found) for request in requests)


def _is_known(request: Request, run: "Run", found: Mapping[ScoredModel, Standing]) -> bool:
    planned = request.evaluation
    on_table = [each for each in found if table_of(each.scored) == table_of(planned)]

    def is_alike(answer: AnsweredRequest) -> bool:
        return answer.run == run and answer.evaluation.id == planned.id and request.name in ("", answer.request.name)

    answered = [each for each in on_table if any(map(is_alike, each.answers))]
    if not answered or _place(max(on_table, key=lambda each: each.asked).scored.data) != _place(planned.data):
        return False

    def stands(each: ScoredModel) -> bool:
        standing = found[each]
        successor = standing.successor
        if request.trains and (not each.is_own or standing.later or standing.is_retrained):
            return False
        if standing.is_outdated or (successor and model_id(successor.model) == model_id(each.model)):
            return False
        last = {digest(metric.settings): metric.identity for own in each.evaluations for metric in own.metrics}
        has_metrics = all(last.get(digest(metric.settings)) == metric.identity for metric in planned.metrics)
        return has_metrics and (request.trials or 0) <= (each.trials or 0)

    return any(map(stands, answered))


def _place(data: Data) -> list[Any]:
    return [data.name, data.source.settings, data.manifest]


def _standing(own: ScoredModel, rivals: Sequence[ScoredModel], tables: Tables, in_use: Mapping[str, Model]) -> Standing:
    same_seed = [each for each in rivals if each.model.seed == own.model.seed]
    retrainings = [each for each in same_seed if _is_retraining(each, own, in_use)]
    successors = [each for each in retrainings if _takes_place_of(each, own, tables)]
    if own.is_lost and not successors:
        successors = retrainings
    successors = successors + [each for each in same_seed if _is_later_attempt(each, own, tables)]
    is_outdated = not _is_current(own.scored, tables)
    return Standing(
        table=_listed_under(own, tables),
        is_outdated=is_outdated,
        successor=max(successors, key=lambda each: (each.trained, _recency(each, tables)), default=None),
        is_retrained=bool(retrainings),
        later=_later_training(own, rivals, in_use),
        val=tuple(each for each in own.val if is_outdated or _is_current(each, tables)),
        replaced_members=tuple(_replaced_members(own.model, in_use)),
    )


def _is_current(evaluation: Evaluation, tables: Tables) -> bool:
    return tables[table_of(evaluation)] == table_of(evaluation)


def _listed_under(scored: ScoredModel, tables: Tables) -> TableKey:
    return tables[table_of(scored.scored)] or table_of(scored.scored)


def _recency(scored: ScoredModel, tables: Tables) -> tuple[bool, datetime]:
    return _is_current(scored.scored, tables), scored.asked


def _takes_place_of(newer: ScoredModel, older: ScoredModel, tables: Tables) -> bool:
    """Whether it was scored on the older one's kind of device, and on its table or the one that has followed that."""
    table = _listed_under(older, tables)
    is_alike = newer.scored.device == older.scored.device and _listed_under(newer, tables) == table
    return is_alike and table_of(newer.scored) in (table, table_of(older.scored))


def _is_later_attempt(newer: ScoredModel, older: ScoredModel, tables: Tables) -> bool:
    """Whether it repeats a training that never finished, or scores the same weights again."""
    scores_again = newer.model_key.has_weights_of(older.model_key) and (newer.is_complete or not older.is_complete)
    is_later = _takes_place_of(newer, older, tables) and _recency(newer, tables) > _recency(older, tables)
    return is_later and (scores_again or not older.model.fit)


def _later_training(own: ScoredModel, rivals: Sequence[ScoredModel], in_use: Mapping[str, Model]) -> ScoredModel | None:
    latest = max((each for each in rivals if each.is_complete), key=lambda each: each.trained, default=own)
    is_behind = latest.trained > max(each.trained for each in [own, *rivals] if each.lineage == own.lineage)
    return latest if is_behind and not _keeps_members(own, latest, in_use) else None


def _is_retraining(newer: ScoredModel, older: ScoredModel, in_use: Mapping[str, Model]) -> bool:
    """Two whole models of one recipe are equals. So is a model that was brought in, and not trained here."""
    if not (newer.is_complete and older.model.fit) or newer.is_lost:
        return False
    if older.is_lost and newer.model.family == older.model.family:
        return newer.holder.record.is_whole
    if not (newer.is_own and older.is_own and newer.trained > older.trained):
        return False
    differs = newer.lineage != older.lineage or member_ids(newer.model) != member_ids(older.model)
    return differs and not _keeps_members(older, newer, in_use)


def _keeps_members(older: ScoredModel, newer: ScoredModel, in_use: Mapping[str, Model]) -> bool:
    """Whether the older combines a model that is still in use, of an entry that the newer does not draw on."""
    families = {member.family for member in newer.model.members}
    return any(model_id(each) in in_use and each.family not in families for each in older.model.members)


def _replaced_members(model: Model, in_use: Mapping[str, Model]) -> Iterator[Model]:
    def settings(each: Model) -> str:
        return members_settings_id([MemberKey(each, {}, follows_seed=False)])

    for member in (each for each in model.members if each.fit):  # an export of format 2 did not keep its members
        if model_id(member) in in_use:
            yield from _replaced_members(member, in_use)
        elif any(each.seed == member.seed and settings(each) == settings(member) for each in in_use.values()):
            yield member


def _rivals(models: Sequence[ScoredModel]) -> dict[ScoredModel, list[ScoredModel]]:
    """For each, the others that have its settings, its given name and a version of its training data."""

    def recipe(each: ScoredModel) -> str:
        model = each.model
        own = model.recipe
        goal = own.goal and own.goal.settings
        return digest([own.method.name, own.augment.settings, own.steps, goal, model.device, training_rule(model)])

    def is_rival(other: ScoredModel, own: ScoredModel) -> bool:
        has_name = other.name == own.name or (not own.name and any(not each.request.name for each in other.related))
        if other is own or not has_name:
            return False
        if other.model.data.digest == own.model.data.digest:
            return True
        return other.trained_on == own.trained_on and bool(images[other] & images[own])

    images = {each: training_images(each.model) for each in models}
    rivals: dict[ScoredModel, list[ScoredModel]] = {}
    for alike in grouped(models, recipe):
        for same in _by_options(alike):
            rivals |= {own: [other for other in same if is_rival(other, own)] for own in same}
    return rivals


def _by_options(models: Sequence[ScoredModel]) -> list[list[ScoredModel]]:
    """An option that only some have is from another release. At its default, it does not tell them apart."""
    shared = set.intersection(*(set(each.options) for each in models))

    def settings(each: ScoredModel) -> str:
        recipe = each.model.recipe
        options = {name: value for name, value in each.options.items() if name in {*shared, *recipe.method.changed}}
        return digest(options | recipe.member_settings)

    return grouped(models, settings)


def _trainings(models: Sequence[ScoredModel]) -> dict[ScoredModel, int]:
    numbers: dict[ScoredModel, int] = {}
    trained = sorted((each for each in models if each.model.fit), key=lambda each: (each.model.started, each.model.id))
    for alike in grouped(trained, lambda each: (each.name, each.lineage, each.model.seed)):
        for number, own in enumerate(grouped(alike, lambda each: model_id(each.model)), 1):
            numbers |= dict.fromkeys(own, number)
    return numbers


def _depth(model: Model) -> int:
    return 1 + max(map(_depth, model.members), default=0)
