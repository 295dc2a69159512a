"""The TIGER challenge's regions. docs/datasets/tiger.md describes them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from histobench.api import Case, Classes, Cohort, Question, Split
from histobench_datasets.public import TSR, Archived, visible
from histobench_datasets.tiger_cells import CELL_CLASSES, CELL_QUESTION, with_cells

MPP = 0.5
CODES = {"tumour": [1, 3], "stroma": [2], "inflamed": [6], "necrosis": [5], "other": [4, 7]}
GLANDS_APART = {"other": [7], "glands": [4]}
PATIENT = re.compile(r"(?P<TCGA>TCGA-\w\w-\w{4})|(?P<RUMC>TC_S01_P\d+)|(?P<JB>\d+[A-Z])")
VAL_EVERY = 5
SAMPLE: dict[Split, list[str]] = {
    "train": [
        f"TC_S01_P{number:06}"
        for number in (3, 7, 10, 13, 16, 24, 30, 46, 54, 57, 71, 78, 80, 115, 130, 135, 147, 158, 159, 183)
    ],
    "val": [f"TC_S01_P{number:06}" for number in (5, 15, 39, 60, 113, 145)],
    "test": ["100B", "114S", "133S", "134B", "154B", "181S", "198B", "201B", "225B", "231S", "240S", "242B"],
}
TCGA_SAMPLE = """
    A1-A0SP A2-A04P A2-A04Q A2-A04T A2-A0CM A2-A0D0 A2-A0D2 A2-A0ST A2-A0SX A2-A0T0 A2-A0T2 A2-A0YE A2-A0YM A2-A1G6
    A2-A3XS A2-A3XT A2-A3XU A2-A3XX A2-A3XY A7-A0CE A7-A0DA A7-A26I A7-A4SD A7-A4SE A7-A6VV A7-A6VW A7-A6VY AC-A2BK
    AC-A6IW AN-A0AL AN-A0AR AN-A0AT AN-A0G0 AN-A0XU AO-A0J2 AO-A0J4 AO-A0J6 AO-A124 AO-A129 AO-A12F AO-A1KR AQ-A04J
    AQ-A54N AR-A0TS AR-A0TU AR-A0U1 AR-A0U4 AR-A1AQ AR-A1AR AR-A1AY AR-A256 BH-A0AV BH-A0B3 BH-A0B9 BH-A0BG BH-A0BL
    BH-A0BW BH-A0E0 BH-A0E6 BH-A0WA BH-A18G BH-A18V BH-A1EW BH-A1F6 C8-A12V C8-A131 C8-A1HJ C8-A26Y C8-A27B D8-A13Z
    D8-A142 D8-A143 D8-A147 D8-A1JF D8-A1JG D8-A1JL D8-A1XK D8-A1XQ D8-A27F D8-A27H D8-A27M GI-A2C9
"""


@dataclass
class Tiger(Archived):
    """Jules Bordet's patients are the test split. The presets `sample` and `tcga` are our leaderboards' cohorts.

    The preset `cells` has the challenge's lymphocytes and plasma cells.
    """

    url: str = "https://zenodo.org/records/6014422/files/roi-level-annotations.zip"
    preset: Literal["full", "sample", "tcga", "cells"] = "full"
    glands: bool = False
    """Whether healthy glands are a class of their own, and not a part of `other`."""

    name = "tiger"
    question = Question(groups={"all_stroma": ["stroma", "inflamed"]}, biomarkers={"tsr": TSR})
    checksum = "md5:51d65ecc2837a98ff5ceee17fdedd7bd"
    credit = "The TIGER challenge's training data, by Radboud University Medical Center. Licence: CC BY-NC 4.0."

    def listed(self, root: Path) -> Cohort:
        found, problems = self._unsplit(root)
        splits = self._splits({case.patient: case.site for case in found})
        cases = [replace(case, split=splits[case.patient]) for case in found if case.patient in splits]
        name = self.name if self.preset == "full" else f"{self.name}-{self.preset}"
        if self.preset == "cells":
            return Cohort(name, "cells", CELL_CLASSES, with_cells(root, cases), problems, question=CELL_QUESTION)
        classes = Classes.of(CODES | GLANDS_APART if self.glands else CODES, "tumour", [0])
        return Cohort(name, "regions", classes, tuple(cases), problems)

    def described(self, folder: Path) -> Cohort:
        return (replace(self, preset="full") if self.preset == "cells" else self).listed(folder)

    def _unsplit(self, root: Path) -> tuple[list[Case], tuple[str, ...]]:
        """The cases, and a problem for each image whose name is not TIGER's."""
        # TCGA's crops in tissue-cells are tiny, and cut from its regions in tissue-bcss. A cohort has one or the other.
        left_out = "tissue-bcss" if self.preset in ("tcga", "cells") else "tissue-cells"
        cases, problems = [], []
        for image in visible(root, "images/*"):
            if image.suffix not in (".png", ".jpg"):
                continue
            if not (match := PATIENT.match(image.name)):
                problems.append(f"{image} is not named as TIGER's files are, so its patient is unknown.")
                continue
            patient, site = match[0], match.lastgroup or ""
            if site == "TCGA" and image.parts[-3] == left_out:
                continue
            if site == "TCGA" and self.preset == "tcga":
                site = patient.split("-")[1]
            mask = image.parent.with_name("masks") / f"{image.stem}.png"
            cases.append(Case(image.relative_to(root).as_posix(), image, mask, patient, MPP, site))
        return cases, tuple(problems)

    def _splits(self, sites: dict[str, str]) -> dict[str, Split]:
        if self.preset == "sample":
            return {patient: split for split, patients in SAMPLE.items() for patient in patients}
        if self.preset == "tcga":
            return {f"TCGA-{patient}": "test" for patient in TCGA_SAMPLE.split()}
        others = sorted(patient for patient, site in sites.items() if site != "JB")
        return {
            **dict.fromkeys(sites, "test"),
            **dict.fromkeys(others, "train"),
            **dict.fromkeys(others[::VAL_EVERY], "val"),
        }
