"""Images of dark discs, and a data set of them as nuclei."""

import cv2
import numpy as np

from scenes import save

DESCRIPTION = "name: {name}\ntask: nuclei\ntarget: nucleus\nclasses:\n  nucleus: [1]\n  background: [0]\n"


def discs(height, width, seed=0):
    """RGB, and the numbers of its nuclei. They lie about 28 px apart, and so on every border of a tile."""
    rng, ids = np.random.default_rng(seed), np.zeros((height, width), np.int32)
    places = [(x, y) for y in range(14, height - 13, 28) for x in range(14, width - 13, 28)]
    for number, (x, y) in enumerate(places, 1):
        cv2.circle(
            ids, (x + int(rng.integers(-3, 4)), y + int(rng.integers(-3, 4))), int(rng.integers(7, 10)), number, -1
        )
    rgb = np.where(ids[..., None] > 0, (80, 50, 130), (230, 180, 210)) + rng.normal(0, 5, (height, width, 3))
    return rgb.clip(0, 255).astype(np.uint8), ids


def write_discs(root, name="discs", mpp=0.5, seed=0):
    root.mkdir(parents=True)
    rows = ["image,annotation,patient,mpp,split"]
    for index, split in enumerate(["train", "train", "val", *["test"] * 5]):
        rgb, ids = discs(112, 112, seed + index)
        save(root / f"{index}.png", rgb)
        save(root / f"{index}-mask.png", (ids > 0).astype(np.uint8))
        rows.append(f"{index}.png,{index}-mask.png,p{index},{mpp},{split}")
    (root / "manifest.csv").write_text("\n".join(rows) + "\n")
    (root / "dataset.yaml").write_text(DESCRIPTION.format(name=name))
    return root
