"""What a user wants to know of a data set: the score that ranks, groups of classes, and biomarkers."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from histobench.errors import UserError, suggestion
from histobench.labels import Classes, Task
from histobench.labels.reading import reading_of

AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")


def _as_list(names: Any) -> Any:
    return [each.strip() for each in names.split(",") if each.strip()] if isinstance(names, str) else names


def _with_point(number: Any) -> Any:
    if isinstance(number, str) and AMBIGUOUS.fullmatch(number):
        raise ValueError(f"the comma in {number} could mark thousands or decimals. Write it without one")
    return number.replace(",", ".") if isinstance(number, str) else number


Names = Annotated[list[str], BeforeValidator(_as_list)]
Number = Annotated[float | None, BeforeValidator(_with_point)]


class Amounts(NamedTuple):
    """Of some cases. `parts` is (cases, classes + 1): the areas or numbers that a share is of, and last of no class.

    `counts` is (cases, classes): the objects in `mm2`.
    """

    parts: np.ndarray
    counts: np.ndarray
    mm2: np.ndarray
    has_rest: bool = True
    """Whether what a model leaves without a class is among the parts. Tissue is, but cells that it missed are not."""


class Biomarker(BaseModel, extra="forbid", allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True):
    """One number for each patient: the `share` of some classes in the amount `of` others, or a `density` per mm²."""

    share: Names = []
    of: Names = []
    """By default, all classes."""
    density: Names = []
    regions: Names = Field(default=[], validation_alias="in", serialization_alias="in")
    """For cells: the classes of a model of regions in which alone they count."""
    cutoff: Number = None
    """A value of this or more is high."""
    column: str = ""
    """The manifest's column that has the reference. Without one, the annotation is the reference."""
    percent: bool = False
    """Whether that column gives a share in percent."""
    title: str = ""


class Question(BaseModel, extra="forbid"):
    """`target` is the data set's when the question was read. Editing any of these trains nothing again."""

    target: str = ""
    score: Names = []
    groups: dict[str, Names] = {}
    biomarkers: dict[str, Biomarker] = {}

    @property
    def is_plain(self) -> bool:
        return not (self.score or self.groups or self.biomarkers)

    @property
    def needs_no_annotation(self) -> bool:
        return any(each.column for each in self.biomarkers.values())

    def members(self, names: Sequence[str]) -> set[str]:
        """The classes that some names of classes and groups stand for."""
        return {member for name in names for member in self.groups.get(name, [name])}

    def checked(self, classes: Classes, task: Task) -> Self:
        if problem := next(self._problems(classes, task), None):
            raise UserError(problem)
        return self.model_copy(update={"target": classes.target})

    def terms(
        self, name: str, classes: Sequence[str], known: Sequence[str], amounts: Amounts
    ) -> tuple[np.ndarray, np.ndarray]:
        """A biomarker's numerators and denominators. They are NaN if the `known` classes do not tell it."""
        biomarker = self.biomarkers[name]
        unknown = np.full(len(amounts.mm2), np.nan)
        if counted := self.members(biomarker.density):
            counts = amounts.counts[:, np.isin(classes, [*counted])].sum(axis=1)
            return (unknown, unknown) if counted.isdisjoint(known) else (counts, amounts.mm2)
        share, whole = self.members(biomarker.share), self.members(biomarker.of or classes)
        above, below = (amounts.parts[:, :-1][:, np.isin(classes, [*own])].sum(axis=1) for own in (share, whole))
        if share.isdisjoint(known):
            return unknown, unknown
        if not (whole - share).isdisjoint(known):
            return above, below
        if whole == set(classes) and amounts.has_rest:  # the model still tells its own classes from all the rest
            return above, amounts.parts.sum(axis=1)
        return unknown, unknown

    def _problems(self, classes: Classes, task: Task) -> Iterator[str]:
        for name, members in self.groups.items():
            if name in classes.names:
                yield f"The group '{name}' has the name of a class. Give it another."
            if not members:
                yield f"The group '{name}' lists no classes."
            yield from _unknown(f"The group '{name}'", members, classes.names)
        for name, biomarker in self.biomarkers.items():
            subject = f"The biomarker '{name}'"
            if not re.fullmatch(r"\w+", name):
                yield f"{subject} needs a name of letters, digits and underscores. Its `title` may be any text."
            if bool(biomarker.share) == bool(biomarker.density):
                yield f"{subject} needs either `share` or `density`."
            yield from _unknown(
                subject, biomarker.share + biomarker.of + biomarker.density, [*classes.names, *self.groups]
            )
            if biomarker.regions and not reading_of(task).has_regions:
                yield f"{subject} has `in`, which needs a data set of cells."
            if biomarker.share:
                yield from self._share_problems(subject, biomarker, classes)
            elif not self.members(biomarker.density) <= set(reading_of(task).counted_classes(classes)):
                yield f"{subject} is a density, which counts cells, or the target of a data set of nuclei."
            elif biomarker.of or biomarker.percent:
                yield f"{subject} is a density per mm², so it has no `of` and no `percent`."

    def _share_problems(self, subject: str, biomarker: Biomarker, classes: Classes) -> Iterator[str]:
        if not self.members(biomarker.share) < self.members(biomarker.of or classes.names):
            yield f"{subject} must list under `of` the classes of its `share`, and at least one more."
        if biomarker.cutoff is not None and not 0 < biomarker.cutoff < 1:
            yield f"{subject} is a share, so its cutoff must lie between 0 and 1, such as 0.5 for 50%."
        if biomarker.percent and not biomarker.column:
            yield f"{subject} has `percent`, which describes a `column`. Name the column."


def _unknown(subject: str, names: Sequence[str], known: Sequence[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            yield f"{subject} names '{name}', which is no class. {suggestion(name, known)}"
