"""Format 2, which docs/formats.md describes. A change that stored files do not meet needs a new format and a migration.

A recipe is what the user asked for, a model is one training of it, and an evaluation is one scoring of a model.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from histobench.api import Plot, Task

FORMAT = 2
SAMPLING_RULES = 1
"""Raise it when the core would train the same recipe otherwise: draw other crops, or choose another threshold."""
SCORING_RULES = 2
"""Raise it when the core would count the same model's predictions otherwise. tests/harness/test_rules.py pins both."""

Status = Literal["running", "complete", "incomplete", "failed"]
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


class Recipe(BaseModel):
    """`method` holds the options that shape the model, and `shown` those of them that an entry's name always gives."""

    method: Choice
    augment: Choice
    steps: int
    budget: str
    shown: list[str] = []
    member_settings: dict[str, str] = {}
    """For the option that lists members, a digest of how they were asked for."""


class Data(BaseModel):
    """Some cases of a data set. Where the `digest` is the same, so are the pixels, labels, patients and classes."""

    digest: str
    name: str
    source: Choice
    split: dict[str, Any]
    task: Task
    classes: list[str]
    target: str
    caveat: str = ""
    manifest: str = ""
    is_drawn: bool | None = None
    """Whether histobench split the patients, if that was recorded."""

    def has_origin_of(self, other: "Data") -> bool:
        """Whether these are the other's cases, or were asked for in the same way before some files were corrected."""
        asked = [(each.name, each.source.settings, each.split) for each in (self, other)]
        return self.digest == other.digest or asked[0] == asked[1]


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


class CaseScore(CaseRef):
    """Over any cases, the score that ranks is the sum of `numerator` over the sum of `denominator`."""

    numerator: float
    denominator: float
    target_mm2: float
    false_positive_mm2: float
    area_mm2: float
    predict_s: float
    confusion: list[list[int]]
    fold: int | None = None


class Hardware(BaseModel):
    """What a method really computed on."""

    device: str
    name: str
    cores: int
    backend: str
    precision: str

    @property
    def title(self) -> str:
        return f"{self.name}, {self.cores} core{'s' * (self.cores > 1)}"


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


class Fit(BaseModel):
    cost: Cost
    curves: dict[str, list[tuple[int, float]]]
    threshold: float | None
    parameters: int | None = None
    checksums: dict[str, str] = {}
    """Of the files that predicting needs, by their paths in the run's folder."""


class Model(BaseModel):
    """record.json. Models with the same `family` differ in their seed alone."""

    format: int = FORMAT
    id: Id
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
    asked: datetime
    """When a command last asked to train it. That tells which code and files are the user's current ones."""
    members: list[Id] = []
    """The models that it combines. Their cases are among its own."""
    trained_elsewhere: bool = False
    """Whether it, or a member of it, was trained on patients that the record does not list."""
    pooled: bool = False
    """Whether it stands for the models of several folds, and has no weights of its own."""
    stored_in: str | None = None
    """Under `from_run`, the run that has the weights, as a path from this one."""
    fit: Fit | None = None

    @property
    def depends_on_seed(self) -> bool:
        return bool(self.recipe.steps or self.members)


class Shifted(BaseModel):
    """The terms of the ranking score under one shift, case by case."""

    numerator: list[float]
    denominator: list[float]

    @property
    def score(self) -> float:
        return sum(self.numerator) / sum(self.denominator)


class Evaluation(BaseModel):
    """A model, scored on one split. `method` holds the options of prediction alone, and the code that predicted."""

    id: Id
    split: Literal["val", "test"]
    out_of_fold: bool = False
    data: Data
    method: Choice
    device: DeviceKind
    metrics: list[Choice]
    scoring_rules: int = SCORING_RULES
    weights: str = ""
    """A digest of the model's checksums."""
    from_run: str | None = None
    name: str = ""
    trials: int | None = None
    """Of the search that chose these settings."""
    sweep: str = ""
    started: datetime
    asked: datetime
    """When a command last asked for it."""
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


@dataclass(frozen=True)
class Record:
    """All that a run's folder says, with the evaluations in the order in which they were made."""

    model: Model
    evaluations: list[Evaluation]
