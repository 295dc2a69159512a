"""The official tables, and each scan's pixel size."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

from histobench.api import UserError
from histobench_datasets.downloads import Unreachable, fetch

BOUNDS, SLIDES = "roiBounds.csv", "slide_magnifications.csv"
BARCODE = len("TCGA-A1-A0SK")
MPP_AT_1X = 10.0
A8_MPP = 0.2325
"""The table lists this site at 20×, but its published masks show that it was scanned at this size."""


@dataclass(frozen=True)
class Region:
    """`corners` are left, top, right and bottom, in pixels of the scan."""

    slide: str
    item: str
    magnification: float
    corners: tuple[int, ...]
    mask_url: str

    @property
    def patient(self) -> str:
        return self.slide[:BARCODE]

    @property
    def site(self) -> str:
        return self.slide.split("-")[1]

    @property
    def stem(self) -> str:
        """How the official script begins its files' names."""
        return f"{self.slide}_xmin{self.corners[0]}_ymin{self.corners[1]}"

    @property
    def nominal_mpp(self) -> float:
        return A8_MPP if self.site == "A8" else MPP_AT_1X / self.magnification

    def stated_mpp(self, meta: Path) -> float | None:
        """The scan's pixel size, if the server has told it."""
        stated = json.loads(self.note(meta).read_bytes()).get("mm_x") if self.note(meta).exists() else None
        return 1000 * stated if stated else None

    def note(self, meta: Path) -> Path:
        return meta / f"{self.slide}.json"

    def fetch_note(self, api_url: str, meta: Path) -> None:
        fetch(f"{api_url}/item/{self.item}/tiles", self.note(meta), _is_json, self.slide)


def fetch_tables(url: str, meta: Path) -> None:
    """They have no checksum, but each has a line for every region."""
    paths = [fetch(f"{url}/{name}", meta / name, _is_table, name) for name in (BOUNDS, SLIDES)]
    if len({len(path.read_bytes().splitlines()) for path in paths}) > 1:
        for path in paths:
            path.unlink()
        raise Unreachable(f"A table from {url} was cut off.")


def read_regions(meta: Path) -> list[Region]:
    try:
        bounds, slides = (
            list(csv.DictReader((meta / name).read_text("utf-8-sig").splitlines())) for name in (BOUNDS, SLIDES)
        )
        scans = {row[""]: (row["_id"], float(row["magnification"])) for row in slides}
        return [
            Region(
                Path(row[""]).name,
                *scans[row[""][:BARCODE]],
                tuple(int(row[key]) for key in ("xmin", "ymin", "xmax", "ymax")),
                row["mask_link"],
            )
            for row in bounds
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"The tables in {meta} are not BCSS's as published ({error!r}). Copy them again.") from error


def _is_table(path: Path) -> bool:
    return path.read_bytes().startswith(b",") and path.read_bytes().endswith(b"\n")


def _is_json(path: Path) -> bool:
    try:
        return isinstance(json.loads(path.read_bytes()), dict)
    except ValueError:
        return False
