"""The data set contract."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from histobench.api.plugin import Plugin
from histobench.cohort import Cohort, Question


@dataclass
class Dataset(Plugin):
    """Fetches its files and lists them. The harness reads, splits and checks them."""

    question: ClassVar[Question] = Question()
    """Its usual score, groups and biomarkers. Boards read them afresh, so runs that are already stored gain them."""

    @abstractmethod
    def load(self) -> Cohort:
        """Make sure that the files are on disk, and list the cases and classes."""
