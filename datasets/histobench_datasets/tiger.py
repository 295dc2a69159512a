"""The TIGER challenge's regions. docs/datasets/tiger.md describes them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from histobench.api import Case, Classes, Cohort, Split
from histobench_datasets.public import Archived, visible

MPP = 0.5
CLASSES = Classes.of(
    {"tumour": [1, 3], "stroma": [2], "inflamed": [6], "necrosis": [5], "other": [4, 7]}, "tumour", [0]
)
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


@dataclass
class Tiger(Archived):
    """Jules Bordet's patients are the test split. The preset `sample` keeps the 38 patients of our own results."""

    url: str = "https://zenodo.org/records/6014422/files/roi-level-annotations.zip"
    preset: Literal["full", "sample"] = "full"

    name = "tiger"
    checksum = "md5:51d65ecc2837a98ff5ceee17fdedd7bd"
    credit = "The TIGER challenge's training data, by Radboud University Medical Center. Licence: CC BY-NC 4.0."

    def listed(self, root: Path) -> Cohort:
        named = [
            (image, PATIENT.match(image.name))
            for image in visible(root, "images/*")
            if image.suffix in (".png", ".jpg")
        ]
        # TCGA's crops in tissue-cells are tiny, and cut from its regions in tissue-bcss.
        found = [
            (image, each[0], each.lastgroup or "")
            for image, each in named
            if each and not (each["TCGA"] and image.parts[-3] == "tissue-cells")
        ]
        splits = self._splits({patient: site for _, patient, site in found})
        cases = (
            Case(
                image.relative_to(root).as_posix(),
                image,
                image.parent.with_name("masks") / f"{image.stem}.png",
                patient,
                MPP,
                site,
                splits[patient],
            )
            for image, patient, site in found
            if patient in splits
        )
        problems = tuple(
            f"{image} is not named as TIGER's files are, so its patient is unknown."
            for image, each in named
            if not each
        )
        return Cohort(
            "tiger-sample" if self.preset == "sample" else self.name, "regions", CLASSES, tuple(cases), problems
        )

    def _splits(self, sites: dict[str, str]) -> dict[str, Split]:
        if self.preset == "sample":
            return {patient: split for split, patients in SAMPLE.items() for patient in patients}
        others = sorted(patient for patient, site in sites.items() if site != "JB")
        return {
            **dict.fromkeys(sites, "test"),
            **dict.fromkeys(others, "train"),
            **dict.fromkeys(others[::VAL_EVERY], "val"),
        }
