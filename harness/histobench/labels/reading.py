"""What a task says of its annotations and its classes. `histobench.tasks` has the rest of each task's rules."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from histobench.labels.annotation import Annotation
from histobench.labels.classes import Classes, Code, Task
from histobench.slides import Header


class AnnotationSource(NamedTuple):
    """An annotation's file, and how to read it. `open_annotation` explains the parts."""

    path: Path
    slide: Header
    classes: Classes
    predicted: bool
    tissue: np.ndarray | None
    channel: int | None


class Contents(NamedTuple):
    """A digest of an annotation's labels, each class's pixels or cells, and the pixels that one of those stands for."""

    digest: str
    amounts: list[int]
    px_each: float = 1


class AnnotationRules(ABC):
    table_suffixes: ClassVar[tuple[str, ...]] = ()
    """Of the tables that it reads as annotations."""
    mask_folder_word: ClassVar[str] = "object"
    """That of the folder that it takes from Pascal VOC, which has masks both by class and by object."""
    example_classes: ClassVar[tuple[str, ...]]
    """For a first dataset.yaml."""
    own_keys: ClassVar[dict[str, str]]
    """The keys of dataset.yaml that only some tasks have, each with its line in a first one."""
    needs_target: ClassVar[bool] = True
    """Whether a data set must name a target. If not, the first class is, and it only has a colour of its own."""
    labels_depend_on_target: ClassVar[bool] = False
    shares_are_counts: ClassVar[bool] = False
    """Whether a class's share is of the objects, and not of the area."""
    has_regions: ClassVar[bool] = False
    """Whether its objects can be counted in each kind of region."""

    @abstractmethod
    def open(self, source: AnnotationSource) -> Annotation: ...

    @abstractmethod
    def codes_in(self, path: Path, slide: Header) -> Counter[Code]: ...

    @abstractmethod
    def contents(self, annotation: Annotation) -> Contents: ...

    @abstractmethod
    def split_problems(self, amounts: np.ndarray, classes: Classes, split: str, name: str) -> Iterator[str]:
        """Why a split of the data set `name` cannot be used, which has these amounts of each class."""

    def depends_on_tissue(self, path: Path, classes: Classes) -> bool:
        """Whether the truth gives its `unlabelled` class to the tissue alone."""
        return False

    def counted_classes(self, classes: Classes) -> tuple[str, ...]:
        """Those whose objects are counted, and so have a density."""
        return ()


def reading_of(task: Task) -> AnnotationRules:
    """The tasks build on this package, so they are looked up only when they are used, as plugins are."""
    return import_module("histobench.tasks").TASKS[task]
