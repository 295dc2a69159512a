"""The data set contract."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from histobench.cohort import Cohort


@dataclass
class Dataset(ABC):
    """Fetches its files and lists them. The harness reads, splits and checks them."""

    @abstractmethod
    def load(self) -> Cohort:
        """Make sure that the files are on disk, and list the cases and classes."""
