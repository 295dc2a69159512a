"""The user's own data set."""

from dataclasses import dataclass
from pathlib import Path

from histobench.api import Cohort, Dataset, read_folder


@dataclass
class Folder(Dataset):
    """A folder with manifest.csv and dataset.yaml."""

    root: Path

    def load(self) -> Cohort:
        return read_folder(self.root)
