"""Small data sets of cells, and a method that answers from a list."""

from dataclasses import dataclass

import numpy as np

from histobench.api import Case, Cells, Classes, Geometry, Method, OpenCase, Setup
from histobench.inference.stream import predict_slide
from scenes import feature, save, square, write_json

CODES = {"tumour": ["Tumor", 1], "lymphocyte": ["Immune cells", 2]}
CLASSES, WHOLE = Classes.of(CODES, "tumour", ["unsure"], fields=["Field"]), Classes.of(CODES, "tumour", ["unsure"])
SETUP = Setup("cells", CLASSES, "cpu")
NAMES = {0: "Tumor", 1: "Immune cells", 255: "unsure"}
DESCRIPTION = """\
name: dots
task: cells
classes:
  tumour: [Tumor]
  lymphocyte: [Immune cells]
ignore: [unsure]
fields: [Field]
"""


def point(name, x, y, **properties):
    return feature(name, x, y, kind="Point", **properties)


def case_of(folder, annotation, size=(64, 48), mpp=1.0, classes=CLASSES):
    """`annotation` is a file, or its features."""
    image = save(folder / "image.png", np.full((*size[::-1], 3), (200, 120, 190), np.uint8))
    path = write_json(folder / "cells.geojson", annotation) if isinstance(annotation, list) else annotation
    return OpenCase(Case("a", image, path, "p"), classes, mpp, "cells")


@dataclass
class Listed(Method):
    """`cells` are in the slide's own pixels."""

    cells: Cells

    tasks, geometry = ("cells",), Geometry(margin_px=8)

    def predict(self, block):
        return self.cells.inside(block.box).moved((-block.box.x, -block.box.y))


def predicted(case, centres, labels, scores=1.0, block_px=2048, outlines=None):
    method = Listed(Cells.of(np.array(centres, float), np.array(labels), 2, np.array(scores), outlines))
    return predict_slide(method, case.slide, SETUP, block_px, case.annotation)


def write_cells(root, splits=("train",) * 3 + ("val",) * 2 + ("test",) * 5, more=""):
    """Images of 64 × 48 µm, dark on the left. Each has a field of 40 × 40 µm with a lattice of 16 cells, 10 µm apart.

    In the image n, the first 4 + n are lymphocytes. One more cell lies outside the field. `tool` has what a tool found:
    it misses the first cell, calls the last a lymphocyte, and adds one in the field and one outside.
    """
    for part in "images", "cells", "tool":
        (root / part).mkdir(parents=True)
    rows = ["image,annotation,patient,site,mpp,split,TILs"]
    for index, split in enumerate(splits):
        rgb = np.where(np.arange(64)[:, None] < 20, 110, 180) + np.random.default_rng([9, index]).normal(
            0, 9, (48, 64, 1)
        )
        save(root / f"images/c{index}.png", (rgb + np.array([10, -10, 10])).astype(np.uint8))
        cells = [(NAMES[int(n < 4 + index)], 5 + n % 4 * 10, 5 + n // 4 * 10) for n in range(16)]
        true = [feature("Field", square(0, 0, 40)), *(point(*each) for each in [*cells, ("Tumor", 55, 5)])]
        write_json(root / f"cells/c{index}.geojson", true)
        found = [*cells[1:-1], ("Immune cells", 36, 36), ("Tumor", 10, 10), ("Tumor", 55, 40)]
        (root / f"tool/c{index}.csv").write_text("x,y,class\n" + "".join(f"{x},{y},{name}\n" for name, x, y in found))
        rows.append(f"images/c{index}.png,cells/c{index}.geojson,c{index},{'AB'[index % 2]},1.0,{split},{1000 * index}")
    (root / "manifest.csv").write_text("\n".join(rows) + "\n")
    (root / "dataset.yaml").write_text(DESCRIPTION + more)
    return root
