"""What the public data sets share."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from filelock import FileLock

from histobench.api import Biomarker, Cohort, Dataset, UserError, cache_folder, tell, write_folder
from histobench_datasets.downloads import Unreachable, fetch, has_digest, unpack

TSR = Biomarker(share=["all_stroma"], of=["tumour", "all_stroma"], cutoff=0.5, title="tumour–stroma ratio")


@dataclass
class Public(Dataset):
    """Without `root`, it is downloaded into the user's cache. A copy at `root` is only ever read."""

    root: Path | None = None

    name: ClassVar[str]
    credit: ClassVar[str]

    @abstractmethod
    def download(self, folder: Path) -> None:
        """Fill the folder, carrying on from what an earlier call left."""

    @abstractmethod
    def listed(self, root: Path) -> Cohort:
        """The cases of a copy as its publisher lays it out."""

    def described(self, folder: Path) -> Cohort:
        """What the manifest of a downloaded copy lists. All its files lie in the folder."""
        return self.listed(folder)

    def load(self) -> Cohort:
        if self.root:
            cohort = self.listed(self.root) if self.root.is_dir() else None
            if not (cohort and cohort.cases):
                raise UserError(f"{self.root} holds no images of {self.name}. Point dataset.root at the unpacked copy.")
            return cohort
        folder = cache_folder() / self.name
        if not (folder / "dataset.yaml").exists():
            with FileLock(f"{folder}.lock"):
                if not (folder / "dataset.yaml").exists():
                    self._fetch(folder)
        return self.listed(folder)

    def _fetch(self, folder: Path) -> None:
        tell(f"Downloading {self.name} into {folder}\n{self.credit}")
        try:
            self.download(folder)
        except Unreachable as error:
            raise UserError(
                f"{error} The same command carries on later. To use a local copy, give dataset.root=FOLDER."
            ) from error
        write_folder(folder, self.described(folder))


@dataclass
class Archived(Public):
    """Published as one zip file. `url` can name a mirror."""

    url: str = ""
    checksum: ClassVar[str]

    def download(self, folder: Path) -> None:
        archive = folder.with_suffix(".zip")
        if not folder.exists():
            unpack(fetch(self.url, archive, has_digest(self.checksum), self.name), folder)
        archive.unlink(missing_ok=True)


def visible(root: Path, pattern: str) -> list[Path]:
    """Without what macOS and editors leave in folders."""
    return [
        path
        for path in sorted(root.rglob(pattern))
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(root).parts)
    ]
