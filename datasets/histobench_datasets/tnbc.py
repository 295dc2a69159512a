"""Nuclei in triple-negative breast cancer. docs/datasets/tnbc.md describes it."""

from dataclasses import dataclass
from pathlib import Path

from histobench.api import Case, Classes, Cohort, Split
from histobench_datasets.public import Archived, visible

MPP = 0.25
HELD_OUT: dict[str, Split] = {"01": "test", "05": "test", "09": "test", "03": "val", "07": "val"}


@dataclass
class Tnbc(Archived):
    url: str = "https://zenodo.org/records/1175282/files/TNBC_NucleiSegmentation.zip"

    name = "tnbc"
    checksum = "sha256:da708c3a988f4ad4b9bbb9283b387faf703f0bc0e5e689927306bd27ea13a57f"
    credit = "By Naylor, Laé, Reyal and Walter (IEEE TMI, 2019). Licence: CC BY 4.0."

    def listed(self, root: Path) -> Cohort:
        cases = []
        for image in visible(root, "Slide_*/*.png"):
            patient = image.parent.name.removeprefix("Slide_")
            mask = image.parent.with_name(f"GT_{patient}") / image.name
            split = HELD_OUT.get(patient, "train")
            cases.append(Case(f"{image.parent.name}/{image.name}", image, mask, patient, MPP, "Curie", split))
        return Cohort(self.name, "nuclei", Classes.of({"background": [0], "nucleus": [255]}, "nucleus"), tuple(cases))
