"""The test images of the MoNuSeg challenge. docs/datasets/monuseg.md describes them."""

from dataclasses import dataclass
from pathlib import Path

from histobench.api import Case, Classes, Cohort
from histobench_datasets.public import Archived, visible

MPP = 0.25
CLASSES = Classes.of({"background": [], "nucleus": [1]}, "nucleus", unlabelled="background")
"""The nuclei are drawn in ImageScope, in a layer whose id is 1."""


@dataclass
class Monuseg(Archived):
    """Nuclei of seven organs. Every case is a test case."""

    url: str = "https://drive.usercontent.google.com/download?id=1NKkSQ5T0ZNQ8aUhh0a8Dt2YKYCQXIViw&confirm=t"

    name = "monuseg"
    checksum = "sha256:13e522387ae8b1bcc0530e13ff9c7b4d91ec74959ef6f6e57747368d7ee6f88a"
    credit = "By Kumar et al. (IEEE TMI, 2020). Licence: CC BY-NC-SA 4.0."

    def listed(self, root: Path) -> Cohort:
        cases = []
        for image in visible(root, "TCGA-*.tif"):
            project, site, participant, *_ = image.stem.split("-")
            patient = f"{project}-{site}-{participant}"
            cases.append(Case(image.name, image, image.with_suffix(".xml"), patient, MPP, site, "test"))
        return Cohort(self.name, "nuclei", CLASSES, tuple(cases))
