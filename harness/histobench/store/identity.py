"""What is the same, what replaces what, and what is current. These are pure functions, and no other module decides it.

A model is known by its weights. Its recipe, cases and seed only find it for reuse. A data set is known by its name and
its images. What was asked for last is current, within one given name and seed by seed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from histobench.cohort import ROLES, Role
from histobench.files import digest
from histobench.store.schema import (
    SAMPLING_RULES,
    Choice,
    Data,
    DeviceKind,
    DrawnSplit,
    Evaluation,
    Model,
    Recipe,
    Record,
    Request,
    Version,
)

if TYPE_CHECKING:
    from histobench.store.runs import Run

T = TypeVar("T")
Records = Mapping["Run", Record]
ABOUT_A_MEMBER = re.compile(r"(inputs/member-runs/\d+/)+(record\.json|checks/.*|model/\.fingerprint\.json)")
"""These files tell of an ensemble's members, and are no part of their weights."""
LOST_SCORES = "Its scores are missing from the folder `evaluations`. Repeat the command that made them."
OTHER_WEIGHTS = "Its scores are of other weights than those in its folder. Repeat the command that made them."


# What finds a result for reuse


def code_id(source: str, libraries: Mapping[str, str]) -> str:
    return digest([source, libraries]) if libraries else source


def data_id(task: str, classes: Sequence[str], target: str, cases: Sequence[str], division: Sequence[Any]) -> str:
    """From a digest of each case. `division` tells how they were divided, if they were."""
    return digest([task, classes, target, cases, *division])


def family_id(recipe: Recipe, data: Data, device: DeviceKind) -> str:
    """All that shapes a training, but for its seed."""
    return digest([recipe.method.identity, recipe.augment.identity, recipe.steps, data.digest, device, SAMPLING_RULES])


def pooled_family_id(folds: Sequence[Model]) -> str:
    return digest([fold.family for fold in folds])


def recipe_id(family: str, seed: int) -> str:
    return digest([family, seed])


def evaluation_id(model: Model, planned: Evaluation, cases: Sequence[tuple[str, str]], shifts: bool) -> str:
    """It holds within the model's folder. `cases` are their names and sites."""
    metrics = {metric.name: metric.identity for metric in planned.metrics}
    scored = [planned.split, planned.data.digest, cases]
    way = [planned.method.identity, planned.device, metrics, shifts, planned.scoring_rules]
    return digest([recipe_id(model.family, model.seed), scored, *way])


def pooled_evaluation_id(split: str, folds: Sequence[Evaluation]) -> str:
    return digest([split, *(each.id for each in folds)])


class Member(NamedTuple):
    """A model that another combines, with its options of prediction. It `follows_seed` if each seed has another."""

    model: Model
    options: dict[str, Any]
    follows_seed: bool


def members_id(members: Iterable[Member]) -> str:
    def identity(member: Member) -> str:
        family = member.model.family
        return digest([family if member.follows_seed else recipe_id(family, member.model.seed), member.options])

    return digest(sorted(map(identity, members)))


def members_settings_id(members: Iterable[Member]) -> str:
    """It stays when a member is trained again with other code or corrected files."""

    def settings(member: Member) -> str:
        recipe, data = member.model.recipe, member.model.data
        options = {name: recipe.method.options.get(name) for name in recipe.method.changed}
        options |= recipe.member_settings | member.options
        seed = None if member.follows_seed else member.model.seed
        return digest([recipe.method.name, options, recipe.augment.settings, recipe.steps, data.name, data.split, seed])

    return digest(sorted(map(settings, members)))


def search_id(model: Model, planned: Evaluation) -> str:
    """A search carries on for as long as this stays the same."""
    return digest([recipe_id(model.family, model.seed), planned.method.identity, planned.scoring_rules])


def reusable(planned: Model, records: Records, libraries: Mapping[str, str], name: str) -> "Run | None":
    """The run that answers a command to train: one with a whole model, or else one whose training can go on."""

    def serves(record: Record) -> bool:
        model = record.model
        if (model.family, model.seed, _member_ids(model)) != (planned.family, planned.seed, _member_ids(planned)):
            return False
        return record.is_whole and bool(holds_under(record, libraries)) if model.fit else model.libraries == libraries

    def preference(run: "Run") -> tuple[bool, bool, bool, datetime]:
        requests, model = records[run].requests, records[run].model
        has_name, is_own = any(each.name == name for each in requests), any(each.trains for each in requests)
        return not model.fit, not has_name, not is_own, model.started

    return min((run for run, record in records.items() if serves(record)), key=preference, default=None)


def copy_of(model: Model, records: Records) -> "Run | None":
    """A run that has these very weights."""
    same = (run for run, record in records.items() if model_id(record.model) == model_id(model))
    return next(
        (run for run in same if records[run].is_whole and records[run].model.libraries == model.libraries), None
    )


# What a model is


def weights_id(checksums: Mapping[str, str]) -> str:
    return digest({name: each for name, each in checksums.items() if not ABOUT_A_MEMBER.fullmatch(name)})


def pooled_weights_id(folds: Iterable[Model]) -> str:
    return digest([model_id(fold) for fold in folds])


def model_id(model: Model) -> str:
    """The same for every copy, and for two trainings that ended alike."""
    return digest([model.family, model.seed, model.fit.weights if model.fit else model.id])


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


def upgraded(model: Model, libraries: Mapping[str, str]) -> dict[str, str]:
    """Those of the libraries that had other versions when the model was trained, with the versions of then."""
    then = model.libraries or (model.fit.cost.packages if model.fit else {})
    return {name: then[name] for name, version in libraries.items() if then.get(name, version) != version}


def holds_under(record: Record, libraries: Mapping[str, str]) -> bool | None:
    """Whether the model predicts under these libraries as it did when it was trained. None until that is checked."""
    if record.model.libraries == libraries:
        return True
    return next((check.agrees for check in record.checks if check.libraries == libraries), None)


def _member_ids(model: Model) -> set[str]:
    return set(map(model_id, model.members))


def _environments(records: Records) -> dict["Run", str]:
    """Of the versions of libraries that each model holds under, those that its family met last."""
    met: dict[tuple[str, str], datetime] = {}
    holding: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records.values():
        model = record.model
        agreeing = [(check.libraries, check.checked) for check in record.checks if check.agrees]
        for libraries, moment in (model.libraries, model.started), *agreeing:
            key = model.family, digest(libraries)
            met[key] = max(moment, met.get(key, moment))
            holding[model.id, model_id(model)].add(digest(libraries))

    def latest(model: Model) -> str:
        return max(holding[model.id, model_id(model)], key=lambda each: (met[model.family, each], each))

    return {run: latest(record.model) for run, record in records.items()}


# Models with their scores


class Table(NamedTuple):
    """What scores must share to be ranked together."""

    split: str
    data: str
    scoring_rules: int


def table_of(scored: Evaluation | Version) -> Table:
    return Table(scored.split, scored.data.digest, scored.scoring_rules)


@dataclass(frozen=True, eq=False)
class Answer:
    """A request, and the evaluation that answers it. `environment` stands for the versions of the libraries."""

    run: "Run"
    record: Record
    environment: str
    request: Request
    evaluation: Evaluation

    @cached_property
    def model_key(self) -> tuple[str, str, bool, str]:
        """The model with its options of prediction. A damaged one is no copy of a whole one."""
        options = digest(self.evaluation.method.options)
        return model_id(self.record.model), self.environment, bool(self.record.damage), options

    @cached_property
    def way(self) -> str:
        """All that shapes a model's counts on given cases."""
        return digest([self.evaluation.method.identity, self.evaluation.device, self.evaluation.scoring_rules])


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """One model on one table, under one given name, which may be empty.

    `answers` differ in their metrics alone, and the last is the one that counts. `related` are those on any table.
    """

    name: str
    answers: list[Answer]
    related: list[Answer]

    @property
    def scored(self) -> Evaluation:
        return self.answers[-1].evaluation

    @property
    def run(self) -> "Run":
        """The run that has the scores."""
        return self.answers[-1].run

    @cached_property
    def holder(self) -> Answer:
        """One whose run has the weights, if any has."""
        return next((each for each in [self.answers[-1], *self.related] if each.record.is_whole), self.answers[-1])

    @property
    def model(self) -> Model:
        return self.answers[-1].record.model

    @property
    def is_complete(self) -> bool:
        return self.scored.status == "complete"

    @property
    def is_lost(self) -> bool:
        """An export never had its weights, so it has not lost them."""
        record = self.holder.record
        return bool(record.damage or (record.model.fit and record.model.fit.checksums and not record.has_weights))

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        return _distinct(self.answers)

    @cached_property
    def val(self) -> list[Evaluation]:
        """The complete ones of the same model on the data set's val split."""
        if self.scored.split == "val":
            return [each for each in self.evaluations if each.status == "complete"]
        own = [each for each in self._on_same_data if each.way == self.answers[-1].way]
        return [e for e in _distinct(own) if e.split == "val" and e.status == "complete" and not e.out_of_fold]

    @property
    def is_tested(self) -> bool:
        """Whether this is on val, and the model was scored on test too."""
        return self.scored.split == "val" and any(each.evaluation.split == "test" for each in self._on_same_data)

    @cached_property
    def asked(self) -> datetime:
        return max(each.request.asked for each in self.answers)

    @cached_property
    def trained(self) -> datetime:
        """When a command last asked to train the model."""
        return max((each.asked for each in self._requests_to_train), default=self.model.started)

    @cached_property
    def is_own(self) -> bool:
        """False for a model that was only brought in."""
        return any(each.request.trains or not each.record.model.brought_in for each in self.related)

    @property
    def trials(self) -> int | None:
        return max(each.request.trials or 0 for each in self.related) or None

    @property
    def options(self) -> dict[str, Any]:
        """The method's options, for fitting and predicting alike."""
        return self.model.recipe.method.options | self.scored.method.options

    @property
    def trained_on(self) -> str:
        """The name of the model's data set, as it was last given."""
        return (self._requests_to_train[-1].evaluation if self._requests_to_train else self.model).data.name

    @property
    def lineage(self) -> tuple[str, str]:
        """Models that share it are seeds of one another."""
        return self.model.family, self.answers[-1].environment

    @cached_property
    def _requests_to_train(self) -> list[Request]:
        return [each.request for each in self.related if each.request.trains]

    @property
    def _on_same_data(self) -> list[Answer]:
        names = {each.evaluation.data.name for each in self.answers}
        return [each for each in self.related if each.evaluation.data.name in names]


def scored_models(records: Records) -> list[ScoredModel]:
    environments, found = _environments(records), []
    answers = [each for run, record in records.items() for each in _answers(run, record, environments[run])]
    answers.sort(key=lambda each: each.request.asked)
    for (name, _), related in _by_name(answers).items():
        for own in grouped(related, lambda each: (each.way, table_of(each.evaluation))):
            own.sort(key=lambda each: each.evaluation.status == "complete")
            found.append(ScoredModel(name, own, related))
    return sorted(found, key=lambda each: each.model.seed)


def _answers(run: "Run", record: Record, environment: str) -> Iterator[Answer]:
    stored, model = {each.id: each for each in record.evaluations}, record.model
    renamed = sorted(record.requests, key=lambda request: request.renamed or request.asked)
    requests = list({(request.evaluation.id, request.asked): request for request in renamed}.values())
    asked_for = {request.evaluation.id for request in requests}
    for each in record.evaluations:
        if each.id not in asked_for:  # its requests are lost
            requests.append(Request(evaluation=each.as_planned(), asked=each.started, trains=not each.from_run))
    for request in requests:
        evaluation = stored.get(request.evaluation.id, request.evaluation)
        changes: dict[str, Any] = {"data": request.evaluation.data}
        if evaluation.id not in stored:
            changes |= {"status": "damaged", "reason": LOST_SCORES}
        elif record.damage:
            changes |= {"status": "damaged", "reason": f"{record.damage} Repeat the command that trained it."}
        elif evaluation.status == "complete" and not is_of_model(evaluation, model):
            changes |= {"status": "damaged", "reason": OTHER_WEIGHTS}
        yield Answer(run, record, environment, request, evaluation.model_copy(update=changes))


def _by_name(answers: Sequence[Answer]) -> dict[tuple[str, Hashable], list[Answer]]:
    """By given name and model. What has no name takes that of its model, or else of an entry that lacks its seed."""

    def entry_of(answer: Answer) -> Hashable:
        return answer.record.model.family, answer.environment, answer.model_key[-1]

    of_model: dict[Hashable, dict[str, None]] = defaultdict(dict)
    of_entry: dict[Hashable, str] = {}
    taken = set()
    for each in answers:
        if name := each.request.name:
            of_model[each.model_key][name], of_entry[entry_of(each)] = None, name
            if each.record.is_whole:
                taken.add((name, entry_of(each), each.record.model.seed))

    def names(answer: Answer) -> list[str]:
        if answer.request.name:
            return [answer.request.name]
        if answer.model_key in of_model:
            return list(of_model[answer.model_key])
        name = of_entry.get(entry_of(answer), "")
        return [""] if (name, entry_of(answer), answer.record.model.seed) in taken else [name]

    named = defaultdict(list)
    for each in answers:
        for name in names(each):
            named[name, each.model_key].append(each)
    return dict(named.items())


def _distinct(answers: Iterable[Answer]) -> list[Evaluation]:
    """Each evaluation once, in the place where it came last."""
    latest = {each.evaluation.id: (index, each.evaluation) for index, each in enumerate(answers)}
    return [evaluation for _, evaluation in sorted(latest.values(), key=lambda pair: pair[0])]


# Versions of a data set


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
    known, labels = _last_labels(versions), _last_labels([version])
    alike = [each for each in versions if _kind(each) == _kind(version) and _images(each) & _images(version)]
    last = max(alike, key=lambda each: each.asked, default=None)
    tuned_on = {case for each in alike for case in each.tuned_on}
    is_same = last and table_of(last) == table_of(version) and tuned_on.issuperset(version.tuned_on)
    return not is_same or any(known.get(image) != own for image, own in labels.items())


def tuned_patients(scored: Evaluation, versions: Sequence[Version]) -> set[str]:
    """Those of the scored patients on whom settings may have been chosen."""
    images = {image for each in versions for _, image in each.tuned_on}
    same_set = (each for each in versions if each.data.name == scored.data.name)
    patients = {patient.casefold() for each in same_set for patient, _ in each.tuned_on}
    return {case.patient for case in scored.cases if case.image in images or case.patient.casefold() in patients}


def training_versions(models: Sequence[ScoredModel]) -> Iterator[list[list[ScoredModel]]]:
    """For each data set of which they were trained on several versions: the models by version, the earliest first."""
    trained = sorted((each for each in models if each.model.recipe.steps), key=lambda each: each.model.started)
    for alike in grouped(trained, lambda each: (each.trained_on, digest(_training_rule(each.model)))):
        if len(versions := grouped(alike, lambda each: each.model.data.digest)) > 1:
            yield versions


def _current_tables(models: Sequence[ScoredModel], stored: Sequence[Version]) -> dict[Table, Table | None]:
    """For each table: itself if it is current, or else the one that has taken its place, if that is known."""
    tables = {table_of(own[0].scored): own for own in grouped(models, lambda each: table_of(each.scored))}
    own_versions = {table: _version_of(own) for table, own in tables.items()}
    scored = [own_versions[table] for table, own in tables.items() if any(each.is_complete for each in own)]
    versions = [*scored, *stored]
    labels = _last_labels(versions)
    by_kind = {_kind(own[0]): own for own in grouped(versions, _kind)}

    def last_scored(table: Table) -> Table:
        own = own_versions[table]
        trained_here = (each.model for each in tables[table] if not each.scored.from_run)
        images = _images(own).union(*map(_training_images, trained_here))
        alike = (each for each in by_kind.get(_kind(own), []) if table_of(each) == table or _images(each) & images)
        return table_of(max([own, *alike], key=lambda each: (each.scoring_rules, each.asked)))

    def has_corrected_labels(table: Table) -> bool:
        data = own_versions[table].data
        cases = next((each.scored.cases for each in tables[table] if each.is_complete), [])
        return any(case.labels not in labels.get((data.name, data.task, case.image), [case.labels]) for case in cases)

    following = {table: last_scored(table) for table in tables}
    current = {table for table in tables if following[table] == table and not has_corrected_labels(table)}

    def successor(table: Table, passed: frozenset[Table] = frozenset()) -> Table | None:
        if table in current:
            return table
        return successor(following[table], passed | {table}) if table in following and table not in passed else None

    return {table: successor(table) for table in tables}


def _version_of(models: Sequence[ScoredModel]) -> Version:
    """As a table's runs tell it, for they may have been copied without the folder's history."""
    answers = (answer for each in models for answer in each.answers)
    last = max(answers, key=lambda each: (each.evaluation.status == "complete", each.request.asked))
    return version_of(last.record.model, last.evaluation, last.request, is_tuning=False)


def _last_labels(versions: Iterable[Version]) -> dict[tuple[str, str, str], set[str]]:
    """For each data set's name and task and each image, the labels that were read last."""
    known: dict[tuple[str, str, str], set[str]] = {}
    for version in sorted(versions, key=lambda each: each.asked):
        own = defaultdict(set)
        for image, labels in version.labels:
            if labels:
                own[version.data.name, version.data.task, image].add(labels)
        known.update(own)
    return known


def _kind(version: Version) -> Hashable:
    data = version.data
    return data.name, data.task, digest(split_rule(data)), version.split, version.out_of_fold


def _images(version: Version) -> set[str]:
    return {image for image, _ in version.labels}


def _training_images(model: Model) -> set[str]:
    return {case.image for case in model.train + model.val}


def _training_rule(model: Model) -> list[Any]:
    split = model.data.split
    return [model.data.task, split_rule(model.data), split.get("train_patients"), split.get("train_seed")]


# The patients' roles


def drawing_rule(split: Mapping[str, Any]) -> dict[str, Any]:
    """Of a job's `split`, the settings that a drawn split follows. Folds leave out the same test patients as none."""
    if split["name"] == "site":
        return {key: split.get(key) or [] for key in ("test", "val")} | {"name": "site", "seed": split.get("seed", 0)}
    return {"name": "manifest", "seed": split.get("seed", 0)}


def splits_told_by(records: Iterable[Record]) -> list[DrawnSplit]:
    """What runs tell of their patients' roles, for they may have been copied without the folder's history."""
    splits = []
    for record in records:
        model, data = record.model, record.model.data
        if model.members or (model.pooled and data.split["name"] == "site_folds"):
            continue
        own = (each for each in record.evaluations if each.data.name == data.name and not each.out_of_fold)
        tested = [case for each in own if each.split == "test" for case in each.cases]
        roles: dict[str, Role] = {case.patient: "test" for case in tested}
        roles |= dict.fromkeys([*model.unused, *(case.patient for case in model.train)], "train")
        roles |= {case.patient: "val" for case in model.val}
        if model.pooled or "fold" in data.split:
            roles = {patient: "folds" for patient, role in roles.items() if role != "test"}
        patients = {case.image: case.patient for case in [*tested, *model.train, *model.val]}
        splits.append(DrawnSplit(name=data.name, rule=drawing_rule(data.split), roles=roles, patients=patients))
    return splits


def kept_roles(
    splits: Iterable[DrawnSplit], name: str, rule: Mapping[str, Any], patients: Iterable[str], images: Mapping[str, str]
) -> dict[str, Role]:
    """The roles that some of `patients` have had. Where splits disagree, training goes before val, and test last.

    `images` gives each image's patient. It finds a data set or a patient that was renamed. Without it, names decide.
    """
    spelt, had = {patient.casefold(): patient for patient in patients}, defaultdict(list)
    for split in splits:
        shared = split.patients.keys() & images.keys()
        if split.rule == rule and (shared if images else split.name == name):
            known = {(spelt[each.casefold()], each) for each in split.roles if each.casefold() in spelt}
            for now, then in known | {(images[image], split.patients[image]) for image in shared}:
                if then in split.roles:
                    had[now].append(split.roles[then])
    return {patient: min(roles, key=ROLES.index) for patient, roles in had.items()}


# What is current


@dataclass(frozen=True)
class Standing:
    """`table` is the one that a scored model is listed in or under."""

    table: Table
    is_outdated: bool
    """Whether it was scored on an earlier version of its data set."""
    successor: ScoredModel | None
    """What has replaced it."""
    is_retrained: bool
    """Whether its seed was trained again, though that model may not have been scored on this table."""
    later: ScoredModel | None
    """A later training of its settings, with any seed and with other code, libraries or files."""
    training: int = 1
    """It counts the trainings of one recipe and seed that ended differently."""
    replaced_members: tuple[Model, ...] = ()

    @property
    def is_current(self) -> bool:
        return not (self.is_outdated or self.successor)


def standings(records: Records, versions: Sequence[Version]) -> dict[ScoredModel, Standing]:
    models = scored_models(records)
    tables, rivals = _current_tables(models, versions), _rivals(models)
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
    own = None if scored.is_complete else scored.answers[-1].model_key
    place = table_of(scored.scored), standing.successor and (standing.successor.lineage, standing.successor.name)
    return entry_id(scored, standing), scored.answers[-1].way, place, own


def models_in_use(found: Mapping[ScoredModel, Standing]) -> list[ScoredModel]:
    """Each whole model that has not been trained again, once for each name and set of prediction options."""
    whole = (each for each in found if each.holder.record.is_whole and not found[each].is_retrained)
    return [own[0] for own in grouped(whole, lambda each: (each.name, each.answers[-1].model_key))]


def are_known(requests: Iterable[Request], run: "Run", found: Mapping[ScoredModel, Standing]) -> bool:
    """Whether storing these requests for finished evaluations would change nothing."""
    return all(_is_known(request, run, found) for request in requests)


def _is_known(request: Request, run: "Run", found: Mapping[ScoredModel, Standing]) -> bool:
    planned = request.evaluation
    on_table = [each for each in found if table_of(each.scored) == table_of(planned)]
    answered = [
        each
        for each in on_table
        if request.name in ("", each.name)
        and any(answer.run == run and answer.evaluation.id == planned.id for answer in each.answers)
    ]
    if not answered or _place(max(on_table, key=lambda each: each.asked).scored.data) != _place(planned.data):
        return False

    def stands(each: ScoredModel) -> bool:
        standing, successor = found[each], found[each].successor
        if request.trains and (not each.is_own or standing.later or standing.is_retrained):
            return False
        if standing.is_outdated or (successor and model_id(successor.model) == model_id(each.model)):
            return False
        last = {digest(metric.settings): metric.identity for own in each.evaluations for metric in own.metrics}
        has_metrics = all(last.get(digest(metric.settings)) == metric.identity for metric in planned.metrics)
        return has_metrics and (request.trials or 0) <= (each.trials or 0)

    return any(map(stands, answered))


def changes(older: ScoredModel, newer: ScoredModel) -> list[str]:
    """What was done otherwise, in words."""
    if older.scored.scoring_rules != newer.scored.scoring_rules:
        return ["another release of histobench scored it, under other rules"]
    told = list(training_changes(older, newer).values())
    if older.scored.data.digest != newer.scored.data.digest and older.scored.data.name == newer.scored.data.name:
        told.append("the scored cases or their labels changed")
    return told or ["the model was trained again"]


def code_versions(models: Sequence[ScoredModel]) -> list[list[ScoredModel]]:
    """The models of one method, by its code and libraries. Those that hold under the same libraries are together."""

    def is_alike(one: ScoredModel, other: ScoredModel) -> bool:
        if one.model.recipe.method.code != other.model.recipe.method.code:
            return False
        return one.lineage[1] == other.lineage[1] or not upgraded(one.model, other.model.libraries)

    versions: list[list[ScoredModel]] = []
    for each in models:
        if own := next((version for version in versions if is_alike(version[0], each)), None):
            own.append(each)
        else:
            versions.append([each])
    return versions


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
    if older.model.sampling_rules != newer.model.sampling_rules:
        found["sampling"] = "histobench now draws training samples differently"
    if older.model.family == newer.model.family and older.lineage != newer.lineage:
        found["libraries"] = f"a library that '{older.model.recipe.method.name}' requires changed"
    return found


def _standing(
    own: ScoredModel, rivals: Sequence[ScoredModel], tables: Mapping[Table, Table | None], in_use: Mapping[str, Model]
) -> Standing:
    def home(each: ScoredModel) -> Table:
        return tables[table_of(each.scored)] or table_of(each.scored)

    def recency(each: ScoredModel) -> tuple[bool, datetime]:
        return tables[table_of(each.scored)] == table_of(each.scored), each.asked

    def takes_its_place(other: ScoredModel) -> bool:
        is_alike = other.scored.device == own.scored.device and home(other) == home(own)
        return is_alike and table_of(other.scored) in (home(own), table_of(own.scored))

    same_seed = [each for each in rivals if each.model.seed == own.model.seed]
    retrained = [each for each in same_seed if _is_retraining(each, own, in_use)]
    successors = [each for each in retrained if takes_its_place(each)] or (retrained if own.is_lost else [])
    for other in filter(takes_its_place, same_seed):
        is_same_model = other.answers[-1].model_key[:-1] == own.answers[-1].model_key[:-1]
        is_retry = not own.model.fit or (is_same_model and (other.is_complete or not own.is_complete))
        if is_retry and recency(other) > recency(own):
            successors.append(other)
    latest = max((each for each in rivals if each.is_complete), key=lambda each: each.trained, default=own)
    is_behind = latest.trained > max(each.trained for each in [own, *rivals] if each.lineage == own.lineage)
    return Standing(
        table=home(own),
        is_outdated=not recency(own)[0],
        successor=max(successors, key=lambda each: (each.trained, recency(each)), default=None),
        is_retrained=bool(retrained),
        later=latest if is_behind and not _keeps_members(own, latest, in_use) else None,
        replaced_members=tuple(_replaced_members(own.model, in_use)),
    )


def _is_retraining(newer: ScoredModel, older: ScoredModel, in_use: Mapping[str, Model]) -> bool:
    """Two whole models of one recipe are equals. So is a model that was brought in, and not trained here."""
    if not (newer.is_complete and older.model.fit) or newer.is_lost:
        return False
    if older.is_lost and newer.model.family == older.model.family:
        return newer.holder.record.is_whole
    if not (newer.is_own and older.is_own and newer.trained > older.trained):
        return False
    differs = newer.lineage != older.lineage or _member_ids(newer.model) != _member_ids(older.model)
    return differs and not _keeps_members(older, newer, in_use)


def _keeps_members(older: ScoredModel, newer: ScoredModel, in_use: Mapping[str, Model]) -> bool:
    """Whether the older combines a model that is still in use, of an entry that the newer does not draw on."""
    families = {member.family for member in newer.model.members}
    return any(model_id(each) in in_use and each.family not in families for each in older.model.members)


def _replaced_members(model: Model, in_use: Mapping[str, Model]) -> Iterator[Model]:
    def settings(each: Model) -> str:
        return members_settings_id([Member(each, {}, follows_seed=False)])

    for member in model.members:
        if model_id(member) in in_use:
            yield from _replaced_members(member, in_use)
        elif any(each.seed == member.seed and settings(each) == settings(member) for each in in_use.values()):
            yield member


def _rivals(models: Sequence[ScoredModel]) -> dict[ScoredModel, list[ScoredModel]]:
    """For each, the others that have its settings, its given name and a version of its training data."""

    def recipe(each: ScoredModel) -> str:
        model, own = each.model, each.model.recipe
        return digest([own.method.name, own.augment.settings, own.steps, model.device, _training_rule(model)])

    def is_rival(other: ScoredModel, own: ScoredModel) -> bool:
        has_name = other.name == own.name or (not own.name and any(not each.request.name for each in other.related))
        if other is own or not has_name:
            return False
        if other.model.data.digest == own.model.data.digest:
            return True
        return other.trained_on == own.trained_on and bool(images[other] & images[own])

    images = {each: _training_images(each.model) for each in models}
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


def _place(data: Data) -> list[Any]:
    return [data.name, data.source.settings, data.manifest]


def _plugins(scored: ScoredModel) -> list[Choice]:
    return [scored.model.recipe.method, scored.model.recipe.augment, scored.scored.method]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
