"""The phantom as a data set folder in the user's cache."""

import hashlib
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import shapely
from filelock import FileLock
from PIL import Image
from pydantic import Field
from shapely import affinity

from histobench.api import Cohort, Dataset, Task, atomic, cache_folder, read_folder
from histobench_datasets.objects import write_objects
from histobench_datasets.phantom.tissue import MPP, Nucleus, Region, draw_region, photograph

NUCLEI = """\
name: phantom-nuclei
task: nuclei
target: nucleus
classes:
  background: [0]
  nucleus: [instances]
"""
REGIONS = """\
name: phantom
task: regions
target: tumour
classes:
  tumour: [1]
  stroma: [2]
  lymphocytes: [3]
ignore: [0]
"""
CELLS = """\
name: phantom-cells
task: cells
classes:
  tumour: [tumour]
  lymphocyte: [lymphocyte]
  stromal: [stromal]
ignore: [gland]
fields: [field]
biomarkers:
  tumour_share: {share: [tumour], title: share of tumour cells}
  tils: {density: [lymphocyte], in: [stroma, lymphocytes], title: density of stromal lymphocytes}
"""
# Patients take these in turn. Site C is seen in test alone, as another hospital would be.
TURNS = [("train", "A"), ("val", "B"), ("test", "C"), ("train", "B"), ("test", "A"), ("train", "A")]
TURNS += [("val", "A"), ("test", "C"), ("train", "B"), ("test", "B")]


@dataclass
class Phantom(Dataset):
    """One region of `size_px` for each patient, from three sites that stain differently."""

    patients: Annotated[int, Field(ge=3, le=10_000)] = 30
    size_px: Annotated[int, Field(ge=32, le=4096)] = 768
    seed: Annotated[int, Field(ge=0)] = 0
    task: Task = "regions"

    def load(self) -> Cohort:
        code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
        root = cache_folder() / f"phantom-{self.task}-{self.patients}-{self.size_px}-{self.seed}-{code.hexdigest()[:8]}"
        if not self._is_whole(root):
            with FileLock(f"{root}.lock"):
                if not self._is_whole(root):
                    shutil.rmtree(root, ignore_errors=True)
                    with atomic(root) as folder:
                        self.write(folder)
        return replace(read_folder(root), caveat="The phantom is generated, so these scores say nothing about tissue.")

    def _is_whole(self, root: Path) -> bool:
        """It has an image and a mask for each patient, and two files that describe them."""
        return sum(path.stat().st_size > 0 for path in root.rglob("*.*")) >= 2 * self.patients + 2

    def write(self, folder: Path) -> None:
        """Generate the data set into a new folder."""
        for part in "images", "masks":
            (folder / part).mkdir(parents=True)
        rows = ["image,annotation,patient,site,mpp,split"]
        for index in range(self.patients):
            rng = np.random.default_rng([self.seed, index])
            patient = f"P{index + 1:03}"
            split, site = TURNS[index % len(TURNS)]
            region = draw_region(self.size_px, rng)
            Image.fromarray(photograph(region, site, rng)).save(folder / f"images/{patient}.jpg", quality=90)
            annotation = self._annotate(region, folder / "masks" / patient)
            rows.append(f"images/{patient}.jpg,masks/{annotation.name},{patient},{site},{MPP},{split}")
        (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
        (folder / "dataset.yaml").write_text({"regions": REGIONS, "nuclei": NUCLEI, "cells": CELLS}[self.task])

    def _annotate(self, region: Region, stem: Path) -> Path:
        if self.task == "cells":
            path = stem.with_suffix(".geojson")
            field = shapely.box(0, self.size_px // 16, self.size_px, self.size_px)
            write_objects(path, [("field", field), *map(_outlined, region.cells)])
        else:
            path = stem.with_suffix(".png")
            Image.fromarray(region.codes if self.task == "regions" else region.nuclei).save(path)
        return path


def _outlined(cell: Nucleus) -> tuple[str, shapely.Polygon]:
    (x, y), (long, short), degrees = cell.ellipse
    ellipse = affinity.scale(shapely.Point(x + 0.5, y + 0.5).buffer(0.5, 4), long, short)
    return cell.name, affinity.rotate(ellipse, degrees)
