"""Each model with its scores on one table, under one given name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from histobench.files import digest
from histobench.store.identity.ids import grouped, is_of_model, model_id
from histobench.store.identity.reuse import Records, environments_of
from histobench.store.schema import Evaluation, Model, Record, Request, Version

if TYPE_CHECKING:
    from histobench.store.runs import Run

LOST_SCORES = "Its scores are missing from the folder `evaluations`. Repeat the command that made them."
OTHER_WEIGHTS = "Its scores are of other weights than those in its folder. Repeat the command that made them."


class TableKey(NamedTuple):
    """What scores must share to be ranked together."""

    split: str
    data: str
    scoring_rules: int


def table_of(scored: Evaluation | Version) -> TableKey:
    return TableKey(scored.split, scored.data.digest, scored.scoring_rules)


class ModelKey(NamedTuple):
    """A model with its options of prediction. A damaged one is no copy of a whole one."""

    model: str
    environment: str
    is_damaged: bool
    options: str

    def has_weights_of(self, other: "ModelKey") -> bool:
        return self._replace(options="") == other._replace(options="")


class Lineage(NamedTuple):
    """Models that share it are seeds of one another."""

    family: str
    environment: str


@dataclass(frozen=True, eq=False)
class AnsweredRequest:
    """A request, and the evaluation that answers it. `environment` stands for the versions of the libraries."""

    run: "Run"
    record: Record
    environment: str
    request: Request
    evaluation: Evaluation

    @cached_property
    def model_key(self) -> ModelKey:
        options = digest(self.evaluation.method.options)
        return ModelKey(model_id(self.record.model), self.environment, bool(self.record.damage), options)

    @cached_property
    def procedure(self) -> str:
        """All that shapes a model's counts on given cases."""
        return digest([self.evaluation.method.identity, self.evaluation.device, self.evaluation.scoring_rules])


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """One model on one table, under one given name, which may be empty.

    `answers` differ in their metrics alone, and the last is the one that counts. `related` are those on any table.
    """

    name: str
    answers: list[AnsweredRequest]
    related: list[AnsweredRequest]

    @property
    def scored(self) -> Evaluation:
        return self.answers[-1].evaluation

    @property
    def run(self) -> "Run":
        """The run that has the scores."""
        return self.answers[-1].run

    @cached_property
    def holder(self) -> AnsweredRequest:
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
        """The complete ones of the same model on the data set's val split, in any version."""
        if self.scored.split == "val":
            return [each for each in self.evaluations if each.status == "complete"]
        own = [each for each in self._on_same_data if each.procedure == self.procedure]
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
    def lineage(self) -> Lineage:
        return Lineage(self.model.family, self.answers[-1].environment)

    @property
    def model_key(self) -> ModelKey:
        return self.answers[-1].model_key

    @property
    def procedure(self) -> str:
        return self.answers[-1].procedure

    @cached_property
    def _requests_to_train(self) -> list[Request]:
        return [each.request for each in self.related if each.request.trains]

    @property
    def _on_same_data(self) -> list[AnsweredRequest]:
        names = {each.evaluation.data.name for each in self.answers}
        return [each for each in self.related if each.evaluation.data.name in names]


def scored_models(records: Records) -> list[ScoredModel]:
    environments = environments_of(records)
    found = []
    answers = [each for run, record in records.items() for each in _answers(run, record, environments[run])]
    answers.sort(key=lambda each: each.request.asked)
    for (name, _), related in _by_name(answers).items():
        for own in grouped(related, lambda each: (each.procedure, table_of(each.evaluation))):
            own.sort(key=lambda each: each.evaluation.status == "complete")
            found.append(ScoredModel(name, own, related))
    return sorted(found, key=lambda each: each.model.seed)


def _answers(run: "Run", record: Record, environment: str) -> Iterator[AnsweredRequest]:
    stored = {each.id: each for each in record.evaluations}
    model = record.model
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
        yield AnsweredRequest(run, record, environment, request, evaluation.model_copy(update=changes))


def _by_name(answers: Sequence[AnsweredRequest]) -> dict[tuple[str, ModelKey], list[AnsweredRequest]]:
    """By given name and model. What has no name takes those of its model, or else that of an entry that it joins."""
    named = defaultdict(list)
    for entry in grouped(answers, lambda each: (each.record.model.family, each.environment, each.model_key.options)):
        given = [each for each in entry if each.request.name]
        for own in grouped(entry, lambda each: each.model_key):
            names = list(dict.fromkeys(each.request.name for each in own if each.request.name))
            names = names or [_joined_name(own[0], given)]
            for each in own:
                for name in [each.request.name] if each.request.name else names:
                    named[name, each.model_key].append(each)
    return dict(named)


def _joined_name(first: AnsweredRequest, given: Sequence[AnsweredRequest]) -> str:
    """The name that its fellow seeds had when it was first asked for, or got next, unless they have its seed."""
    if not given:
        return ""
    earlier = [each for each in given if each.request.asked < first.request.asked]
    name = (earlier[-1] if earlier else given[0]).request.name
    seeds = {each.record.model.seed for each in given if each.request.name == name and each.record.is_whole}
    return "" if first.record.model.seed in seeds else name


def _distinct(answers: Iterable[AnsweredRequest]) -> list[Evaluation]:
    """Each evaluation once, in the place where it came last."""
    latest = {each.evaluation.id: (index, each.evaluation) for index, each in enumerate(answers)}
    return [evaluation for _, evaluation in sorted(latest.values(), key=lambda pair: pair[0])]
