"""The study contract."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from histobench.api.method import Method
from histobench.api.options import Space
from histobench.api.plugin import Plugin
from histobench.cohort import OpenCase
from histobench.statistics import MIN_PATIENTS, Estimate, Jackknife, compare_pair

Settings = Mapping[str, Any]
"""Keys as on the command line, with plain values: `{"method.lr": 0.001}`."""


class Counted(NamedTuple):
    """One case's terms of the task's usual score: the target's Dice, or PQ."""

    patient: str
    fold: int | None
    numerator: float
    denominator: float


class Terms(Protocol):
    @property
    def numerator(self) -> float: ...
    @property
    def denominator(self) -> float: ...


def pooled(cases: Sequence[Terms]) -> float:
    """The usual score, over the cases together. NaN where they hold nothing to find, and nothing was found."""
    denominator = sum(case.denominator for case in cases)
    return sum(case.numerator for case in cases) / denominator if denominator else np.nan


@dataclass(frozen=True)
class Result:
    """A run, on val or, under folds, out of fold. One that failed has a `reason`, and NaN for its numbers."""

    settings: Settings
    reason: str = ""
    score: float = np.nan
    fit_s: float = np.nan
    encode_s: float | None = None
    s_per_mm2: float = np.nan
    parameters: int | None = None
    threshold: float | None = None
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)
    cases: Sequence[Counted] = ()
    fold_scores: Mapping[int, float] = field(default_factory=dict)
    jackknife: Jackknife | None = None
    """Of `score`, where there are enough patients for an interval."""


def difference_interval(ones: Sequence[Result], others: Sequence[Result]) -> tuple[float, float]:
    """The 95% interval of the first's mean score minus the other's, as `compare` would give it, or else NaN.

    Each side is one run, or several on the same patients, such as seeds.
    """
    one, other = ([each.jackknife for each in side if each.jackknife] for side in (ones, others))
    if not (one and other) or len({len(each.without) for each in one + other}) > 1:
        return np.nan, np.nan
    found = compare_pair(Estimate.of(one), Estimate.of(other))
    return found.low, found.high


def repeated_interval(ones: Sequence[Sequence[Counted]], others: Sequence[Sequence[Counted]]) -> tuple[float, float]:
    """As `paired_interval`, with several runs on each side, such as seeds. NaN where the patients are too few."""
    if len({case.patient for cases in ones for case in cases}) < MIN_PATIENTS:
        return np.nan, np.nan
    return _interval(ones, others)


def paired_interval(one: Sequence[Counted], other: Sequence[Counted]) -> tuple[float, float]:
    """The 95% interval of the first's pooled score minus the other's, over patients, as `compare` would give it."""
    return _interval([one], [other])


def _interval(*sides: Sequence[Sequence[Counted]]) -> tuple[float, float]:
    names = sorted({case.patient for runs in sides for cases in runs for case in cases})
    patients = {name: index for index, name in enumerate(names)}
    estimates = []
    for runs in sides:
        sums = np.zeros((2, len(runs), len(names)))
        for run, cases in enumerate(runs):
            for case in cases:
                sums[:, run, patients[case.patient]] += case.numerator, case.denominator
        numerators, denominators = sums
        estimates.append(Estimate.of(list(map(Jackknife.of_ratio, numerators, denominators))))
    found = compare_pair(*estimates)
    return found.low, found.high


@dataclass(frozen=True)
class Report:
    """`findings` are sentences, `tables` lists of rows, and `pictures` PNG files. The first table is report.csv."""

    title: str
    findings: Sequence[str]
    tables: Mapping[str, Sequence[Mapping[str, Any]]]
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    command: str = ""


class Lab(ABC):
    """Runs the user's settings with a study's own on top. Finished runs are skipped, and no test case is opened."""

    folder: Path
    budget: str
    given: Settings
    """The keys for which the user gave one value, and the study's defaults."""
    swept: Space
    """The keys for which the user gave several values."""

    @abstractmethod
    def merit(self, score: float) -> float:
        """A number that is higher the better the score is. For an error, the lowest score is the best."""

    @abstractmethod
    def run(
        self, settings: Settings, sweep: Mapping[str, Sequence[Any]] | None = None, without: Collection[str] = ()
    ) -> list[Result]:
        """Every combination of the sweep, in order, through the user's launcher.

        A key that both the user and the study set is refused, unless it is left out: `without` holds keys or groups.
        """

    @abstractmethod
    def trial(self, settings: Settings, watch: Callable[[int, Mapping[str, float]], None]) -> Result:
        """One run, whose failure is no failure of the study. `watch` hears its curves, and may raise to stop it."""

    @abstractmethod
    def enter(self, settings: Settings, trials: int) -> None:
        """Put a finished run on the board, as the best of so many trials."""

    @abstractmethod
    def method(self, settings: Settings) -> Method:
        """An untrained instance, for its options."""

    @abstractmethod
    def steps(self, settings: Settings) -> int:
        """How long the method would train."""

    @abstractmethod
    def train_patients(self, settings: Settings) -> int:
        """How many patients it would train on; under folds, the fewest."""

    @abstractmethod
    def identity(self, settings: Settings) -> str:
        """A digest of all that would shape the score."""

    @abstractmethod
    def val_cases(self) -> Sequence[OpenCase]:
        """For pictures."""

    @abstractmethod
    def command(self, settings: Settings) -> str:
        """The `histobench run` command of the user's settings with these."""


@dataclass
class Study(Plugin):
    """A protocol of many runs, with a report of its own."""

    sweeps: ClassVar[tuple[str, ...] | None] = ()
    """The keys for which a user may give several values; None for any."""
    refuses: ClassVar[tuple[str, ...]] = ("from_run",)
    """How settings begin that would make nonsense of it."""

    def defaults(self, budget: str) -> Settings:
        """Settings that hold unless the user gives others."""
        return {}

    @abstractmethod
    def run(self, lab: Lab) -> Report:
        """Do the runs, and say what they show."""
