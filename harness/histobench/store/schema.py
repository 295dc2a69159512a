"""Format 3, which docs/formats.md describes. A change that stored files do not meet needs a new format and a migration.

A recipe is what the user asked for, a model is one training of it, and an evaluation is one scoring of a model.
A finished part is never written again, so that folders can be copied together in any order.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from histobench.api import Classes, Plot, Question, Task
from histobench.cohort import Role
from histobench.words import amount

FORMAT = 3
SAMPLING_RULES = 1
"""Raise it when the core would train the same recipe otherwise: draw other crops, or choose another threshold.

test_rules.py pins it.
"""

Status = Literal["running", "complete", "incomplete", "failed", "damaged"]
"""The last is never stored: it is what an evaluation becomes when it, or its model, has lost files."""
Chosen = Literal["checkpoint", "threshold", "class weights"]
DeviceKind = Literal["cpu", "cuda"]
Id = Annotated[str, Field(pattern=r"^\w+$")]


class Choice(BaseModel):
    """A plugin as it was used."""

    name: str
    options: dict[str, Any] = {}
    changed: list[str] = []
    """The options that were not at their defaults."""
    code: str = ""
    distribution: str = ""
    files: dict[str, str] = {}
    """For each option that is a path, a digest of what it holds."""

    @property
    def identity(self) -> list[Any]:
        """A path counts by what it holds, not by where it lies."""
        return [self.name, self.options | self.files, self.code]

    @property
    def settings(self) -> list[Any]:
        return [self.name, self.options]


NO_AUGMENTATION = Choice(name="none")
"""That of a method that does not train."""


class Goal(BaseModel):
    """What `score=` asked a model's checkpoint, threshold and class weights to be chosen for."""

    question: Question
    """With only the groups and biomarkers that its score uses."""
    metrics: list[Choice] = []
    """Those that give its columns."""
    references: str = ""
    """A digest of the val patients' values, if a biomarker has a column."""
    rechosen_on: str = ""
    """With `from_run`: the data set on whose val split a trained model's threshold or weights were chosen again."""
    trained_for: list[str] = []
    """With `from_run`: the score that the trained model's checkpoint had been chosen for, if any."""

    @property
    def settings(self) -> list[Any]:
        return [self.question.score, self.rechosen_on, self.trained_for]

    @property
    def checkpoint_score(self) -> list[str]:
        return self.trained_for if self.rechosen_on else self.question.score

    @property
    def identity(self) -> list[Any]:
        return [self.question.model_dump(), [each.identity for each in self.metrics], self.references, self.rechosen_on]


class Recipe(BaseModel):
    """`method` holds the options that shape the model, and `shown` those of them that an entry's name always gives."""

    method: Choice
    augment: Choice
    steps: int
    budget: str
    shown: list[str] = []
    reads_pixels: bool = True
    """False for a method that finds its answers elsewhere. Its time is not that of a prediction."""
    member_settings: dict[str, str] = {}
    """For the option that lists members, a digest of how they were asked for."""
    goal: Goal | None = None


class Data(BaseModel):
    """Some cases of a data set. Where the `digest` is the same, so are the pixels, labels, patients and classes."""

    digest: str
    name: str
    source: Choice
    split: dict[str, Any]
    task: Task
    classes: list[str]
    target: str
    codes: dict[str, list[str]] = {}
    """The annotations' codes of each class, if they were recorded."""
    ignored: list[str] = []
    unlabelled: str = ""
    """The class of the tissue outside every polygon, if it has one."""
    match_um: float | None = None
    """For cells: how far a predicted one may lie from the true one."""
    question: Question = Question()
    caveat: str = ""
    manifest: str = ""
    is_drawn: bool | None = None
    """Whether histobench split the patients, if that was recorded."""

    @property
    def known_classes(self) -> Classes:
        return Classes(tuple(self.classes), self.target, {})


class CaseRef(BaseModel):
    name: str
    patient: str
    site: str
    image: str
    """A digest of the pixels."""
    looks: str = ""
    """Their perceptual hash, by which a copy is known."""
    labels: str = ""
    """A digest of the labels, if it was recorded."""
    notes: list[str] = []
    """How its files were read, as `check` tells it."""


class Census(BaseModel):
    """The cells in a case's fields. Each list has an entry for each of the `regions`, and a last one for none of them.

    An entry of cells has a number for each class. `predicted` are those that are scored, and `found` are all.
    """

    regions: list[str]
    mm2: list[float]
    true: list[list[int]]
    predicted: list[list[int]]
    found: list[list[int]]


class CaseScore(CaseRef):
    """Over any cases, Dice or PQ is the sum of `numerator` over the sum of `denominator`.

    For cells, that is the F1 of all classes together, and there are no areas of the target.
    """

    numerator: float
    denominator: float
    target_mm2: float | None
    false_positive_mm2: float | None
    area_mm2: float
    predict_s: float
    confusion: list[list[int]]
    fold: int | None = None
    pixel_mm2: float | None = None
    nuclei: tuple[int, int] | None = None
    """The true and the predicted number."""
    census: Census | None = None
    tissue_mm2: list[float] = []
    """Of a case without annotation: the predicted area of each class, and last that of no class."""


class Hardware(BaseModel):
    """What a method really computed on."""

    device: str
    name: str
    cores: int
    backend: str
    precision: str

    @property
    def title(self) -> str:
        return f"{self.name}, {amount(self.cores, 'core')}"


class Cost(BaseModel):
    """The price of a fit or of an evaluation. `work_s` leaves out start-up and warm-up."""

    work_s: float
    encode_s: float | None = None
    """What a fit's cached features took to encode, whichever job did it. It is no part of `work_s`."""
    startup_s: float
    warmup_s: float = 0
    peak_mb: float
    peak_gpu_mb: float | None
    hardware: Hardware
    shared: bool = False
    """Whether another job used the device meanwhile."""
    packages: dict[str, str]


class Appearance(BaseModel):
    """How some cases look. Each is the lowest, the median and the highest."""

    mpp: tuple[float, float, float]
    density: tuple[float, float, float]

    @classmethod
    def of(cls, mpps: Sequence[float], densities: Sequence[float]) -> Self:
        return cls(
            mpp=(min(mpps), median(mpps), max(mpps)), density=(min(densities), median(densities), max(densities))
        )


class Fit(BaseModel):
    cost: Cost
    curves: dict[str, list[tuple[int, float]]]
    threshold: float | None
    class_weights: list[float] | None = None
    chosen_on_val: list[Chosen] = []
    parameters: int | None = None
    appearance: Appearance | None = None
    """Of a sample of the training cases."""
    checksums: dict[str, str] = {}
    """Of the files that predicting needs, by their paths in the run's folder."""
    weights: str = ""
    """A digest of those files. It stays in an export, which has neither them nor their checksums."""
    folds: list[str] = []
    """For a pooled model, the folder of each fold's run."""


class Model(BaseModel):
    """record.json. Models with the same `family` differ in their seed alone."""

    format: int = FORMAT
    id: Id
    """Drawn anew for each training. A copy of the model keeps it."""
    family: str
    recipe: Recipe
    data: Data
    train: list[CaseRef]
    val: list[CaseRef]
    unused: list[str] = []
    """The patients of the train split whom it did not train on."""
    seed: int
    device: DeviceKind
    sampling_rules: int = SAMPLING_RULES
    libraries: dict[str, str] = {}
    """The versions of those that its method required."""
    started: datetime
    members: list["Model"] = []
    """The models that it combines, without their cases, which are among its own."""
    trained_elsewhere: bool = False
    """Whether it, or a member of it, was trained on patients that the record does not list."""
    has_seen: list[str] = []
    """The data sets that those are known to include."""
    pooled: bool = False
    """Whether it stands for the models of several folds, and has no weights of its own."""
    brought_in: bool = False
    """Whether `from_run` brought it from another folder."""
    origin: str = ""
    """The model whose threshold or class weights were chosen again to make this one."""
    fit: Fit | None = None

    @property
    def depends_on_seed(self) -> bool:
        return bool(self.recipe.steps or self.members)

    def was_trained_on(self, data: Data) -> bool:
        """Elsewhere, by the name of the data set's plugin, or by how its own name begins, as in MoNuSeg-test."""
        titles = data.name, data.source.name
        return any(re.match(rf"{re.escape(name)}(?![a-z])", title, re.I) for name in self.has_seen for title in titles)

    def without_cases(self) -> "Model":
        """As a member."""
        fit = self.fit and self.fit.model_copy(update={"curves": {}, "checksums": {}})
        return self.model_copy(update={"train": [], "val": [], "unused": [], "fit": fit})


def pooled_checksums(folds: Mapping[str, Model]) -> dict[str, str]:
    """From the model of each fold, by its folder's name."""
    fits = {folder: model.fit for folder, model in folds.items() if model.fit}
    return {f"folds/{folder}/{name}": each for folder, fit in fits.items() for name, each in fit.checksums.items()}


class Shifted(BaseModel):
    """The terms of the ranking score under one shift, case by case, and the cases' confusion matrix together."""

    numerator: list[float]
    denominator: list[float]
    confusion: list[list[int]] = []


class Evaluation(BaseModel):
    """A model, scored on one split. `method` holds the options of prediction alone, and the code that predicted."""

    id: Id
    split: Literal["val", "test"]
    out_of_fold: bool = False
    data: Data
    method: Choice
    device: DeviceKind
    metrics: list[Choice]
    scoring_rules: int
    weights: str = ""
    """Those of the model that was scored."""
    from_run: bool = False
    sweep: str = ""
    started: datetime
    status: Status = "running"
    reason: str = ""
    notes: list[str] = []
    cases: list[CaseScore] = []
    predicted: list[str] = []
    """The classes that the model can find."""
    scores: dict[str, dict[str, float | None]] = {}
    """Each metric's columns."""
    statistics: dict[str, list[Any]] = Field(default={}, exclude=True)
    """Each metric's packed statistic for each case. They have a file of their own, which `Run.statistics` reads."""
    definitions: dict[str, str] = {}
    plots: dict[str, Plot] = {}
    shifts: dict[str, Shifted] = {}
    pictures: dict[int, str] = {}
    """Why each pictured case was chosen, by its index."""
    cost: Cost | None = None

    @property
    def columns(self) -> dict[str, float | None]:
        return {name: value for columns in self.scores.values() for name, value in columns.items()}

    def as_planned(self) -> "Evaluation":
        """Without its outcome."""
        planned = "id split out_of_fold data method device metrics scoring_rules from_run sweep started"
        return Evaluation(**{name: getattr(self, name) for name in planned.split()})


class Request(BaseModel):
    """A command asked for an evaluation. A command that would change nothing leaves no request."""

    evaluation: Evaluation
    """As it was planned: it has no scores, and it says where its data set lay."""
    asked: datetime
    trains: bool
    """Whether the command gave the recipe, rather than a trained model."""
    name: str = ""
    renamed: datetime | None = None
    """Renaming stores the request again. Of two that differ in their names alone, the one renamed last counts."""
    trials: int | None = None
    """Of the search that chose these settings."""


class Check(BaseModel):
    """Whether a model predicts under other versions of its libraries as it did under its own."""

    libraries: dict[str, str]
    agrees: bool
    checked: datetime


class Version(BaseModel):
    """A data set as it was when one of its splits was scored. It outlives the runs that were scored on it."""

    data: Data
    split: Literal["val", "test"]
    out_of_fold: bool
    scoring_rules: int
    asked: datetime
    labels: list[tuple[str, str]]
    """The digests of the pixels and of the labels of each case that the job read."""
    tuned_on: list[tuple[str, str]] = []
    """If the job was asked for val scores alone: the name and the pixels' digest of each case's patient."""


class ReaderCounts(BaseModel):
    """Another reader, scored where both annotated. `labels` is a digest of theirs."""

    labels: str
    scored: Evaluation
    statistics: dict[str, list[Any]]


class Standard(BaseModel):
    """What a table's scores are set against, beside the annotations. It names cases by their images' digests alone."""

    question: Question = Question()
    references: dict[str, dict[str, float]] = {}
    """For each biomarker that has a column: the value of each case's patient."""
    readers: dict[str, ReaderCounts] = {}

    @staticmethod
    def by_image(by_name: Mapping[str, Mapping[str, float]], cases: Sequence[CaseRef]) -> dict[str, dict[str, float]]:
        return {
            name: {case.image: own[case.name] for case in cases if case.name in own} for name, own in by_name.items()
        }


class DrawnSplit(BaseModel):
    """The roles that histobench gave to a data set's patients."""

    name: str
    rule: dict[str, Any]
    roles: dict[str, Role]
    patients: dict[str, str]
    """Each image's patient, by the digest of its pixels."""


@dataclass(frozen=True)
class Record:
    """All that a run's folder says, with the evaluations and requests in the order in which they were made."""

    model: Model
    evaluations: list[Evaluation]
    requests: list[Request] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    has_weights: bool = True
    """False for an export, and for any other run that was copied without its model."""
    damage: str = ""
    """What is wrong with the model's files, if it has them."""

    @property
    def is_whole(self) -> bool:
        return bool(self.model.fit and self.has_weights and not self.damage)
