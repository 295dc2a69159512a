"""record.json. docs/formats.md describes it; a change that old files do not meet needs a new format and a migration."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from histobench.api import Task

FORMAT = 1

Status = Literal["running", "complete", "incomplete", "failed"]


class Choice(BaseModel):
    """A plugin as it was used."""

    name: str
    options: dict[str, Any] = {}
    changed: list[str] = []
    """The options that were not at their defaults."""
    code: str = ""
    distribution: str = ""


class Config(BaseModel):
    """What was asked of the fit."""

    dataset: Choice
    method: Choice
    augment: Choice
    split: dict[str, Any]
    budget: str
    steps: int
    seed: int
    device: Literal["cpu", "cuda"]


class CaseRef(BaseModel):
    name: str
    patient: str
    site: str
    image: str
    """A digest of the pixels."""
    looks: str = ""
    """Their perceptual hash, by which a copy is known."""
    notes: list[str] = []
    """How its files were read, as `check` tells it."""


class CaseScore(CaseRef):
    """One case's counts. Over any cases, the score that ranks is the sum of `earned` over the sum of `possible`."""

    earned: float
    possible: float
    target_mm2: float
    false_positive_mm2: float
    area_mm2: float
    predict_s: float
    confusion: list[list[int]]
    statistics: dict[str, Any]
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


class Shifted(BaseModel):
    """The terms of the ranking score under one shift, case by case."""

    earned: list[float]
    possible: list[float]

    @property
    def score(self) -> float:
        return sum(self.earned) / sum(self.possible)


class Evaluation(BaseModel):
    """The model, scored on one split. Evaluations with the same `data` had the same cases, labels and classes."""

    id: str = Field(pattern=r"^\w+$")
    split: Literal["val", "test"]
    data: str
    options: dict[str, Any]
    metrics: list[Choice]
    started: datetime
    sweep: str = ""
    status: Status = "running"
    reason: str = ""
    notes: list[str] = []
    """The method's own."""
    cases: list[CaseScore] = []
    scores: dict[str, float | None] = {}
    shifts: dict[str, Shifted] = {}
    pictures: dict[int, str] = {}
    """Why each pictured case was chosen, by its index."""
    cost: Cost | None = None


class Record(BaseModel):
    """One fit and all its evaluations. Runs with the same `entry` differ in their seed alone."""

    format: int = FORMAT
    id: str
    entry: str
    status: Status = "running"
    dataset: str
    task: Task
    classes: list[str]
    target: str
    config: Config
    train: list[CaseRef]
    val: list[CaseRef]
    from_run: str | None = None
    trained_on: str | None = None
    model_classes: list[str] | None = None
    """With `from_run`: the data set that the model was trained on, and its classes. `train` and `val` are its cases."""
    trials: int | None = None
    """Of the search that chose these settings."""
    fit: Fit | None = None
    evaluations: list[Evaluation] = []
