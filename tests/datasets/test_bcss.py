import dataclasses
import io
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from histobench.api import IGNORE, read_folder
from histobench.cohort import SPLITS, examine
from histobench.contract import assert_contract
from histobench_datasets.bcss import Bcss, tables
from histobench_datasets.bcss.protocols import classes_of, split_of
from scenes import load, save

CLASS_OF = [
    "ignore",
    "tumour",
    "stroma",
    "inflammatory",
    "necrosis",
    "other",
    "other",
    "ignore",
    "other",
    "other",
    "inflammatory",
    "inflammatory",
    "other",
    "other",
    "other",
    "ignore",
    "other",
    "other",
    "other",
    "tumour",
    "tumour",
    "other",
]


@pytest.mark.parametrize("code", range(22))
def test_each_code_has_its_class(code):
    for preset, expected in ("default", CLASS_OF[code]), ("paper", "other" if code in (7, 15) else CLASS_OF[code]):
        classes = classes_of(preset)
        assert {**dict(enumerate(classes.names)), IGNORE: "ignore"}[classes.codes[code]] == expected


def test_the_splits_have_the_official_sizes(shared):
    regions = tables.read_regions(shared / "bcss/meta")
    assert Counter(split_of(region.site, "default") for region in regions) == {"train": 76, "val": 30, "test": 45}
    paper = Counter(split_of(region.site, "paper") for region in regions)
    assert (paper["train"], paper["test"]) == (106, sum(region.site == "E2" for region in regions))


def png(pixels):
    return save(io.BytesIO(), pixels, format="PNG").getvalue()


def serve(server, masks):
    """As the real servers are described: 16-bit masks of their region's size, and no pixel size for one scan."""
    bounds, slides = [",xmin,ymin,xmax,ymax,mask_link"], [",name,_id,magnification"]
    for index, (slide, codes) in enumerate(masks.items()):
        right, bottom = 100 + codes.shape[1], 50 + codes.shape[0]
        bounds.append(f"{slide},100,50,{right},{bottom},{server.url}/masks/{index}")
        slides.append(f"{slide[:12]},a.svs,id{index},20.0")
        server.files[f"/masks/{index}"] = png(codes.astype(np.uint16))
        server.files[f"/item/id{index}/tiles"] = json.dumps({"mm_x": 0.0002456 if index else None}).encode()
        region = f"/item/id{index}/tiles/region?left=100&top=50&right={right}&bottom={bottom}&encoding=PNG"
        server.files[region] = png(np.random.default_rng(index).integers(0, 255, (*codes.shape, 3), np.uint8))
    server.files |= {
        f"/{name}": "\n".join([*rows, ""]).encode() for name, rows in [(tables.BOUNDS, bounds), (tables.SLIDES, slides)]
    }
    return {"tables_url": server.url, "api_url": server.url}


def test_a_download_survives_faults_and_gives_each_region_its_own_pixel_size(server, tmp_path):
    options = serve(server, {f"TCGA-{site}-A000-DX1": 1 + np.eye(40) for site in ("OL", "A1", "A2")})
    server.faults = [
        502,
        "cut silently",
        None,
        "cut",
        None,
        "cut silently",
        None,
        "cut silently",
        None,
        502,
        502,
        "cut",
        "no range",
    ]
    cohort = Bcss(**options).load()
    assert [(case.site, case.split, case.mpp) for case in cohort.cases] == [
        ("A1", "val", 0.2456),
        ("A2", "train", 0.2456),
        ("OL", "test", 0.5),
    ]
    assert dataclasses.replace(read_folder(tmp_path / "cache/bcss"), manifest=None, question=cohort.question) == cohort
    assert not server.faults and not list(tmp_path.rglob("*.part"))
    assert_contract("dataset", "bcss", **options)


def test_real_masks_pass_through_the_download(server, shared):
    masks = {path.name[:16]: load(path)[::8, ::8] for path in (shared / "bcss/masks").iterdir()}
    facts, problems = examine(Bcss(**serve(server, masks)).load(), SPLITS)
    assert not problems and sum(fact.class_px[0] for fact in facts) == sum(
        np.isin(codes, [1, 19, 20]).sum() for codes in masks.values()
    )


@pytest.mark.parametrize(("folder", "shrink"), [("images", 1), ("rgbs_colorNormalized", 4)])
def test_a_local_copy_gets_its_pixel_size_from_its_width_and_not_its_name(
    server, shared, tmp_path, folder, shrink, capsys
):
    root = shutil.copytree(shared / "bcss", tmp_path / "copy", copy_function=shutil.copyfile)
    root.chmod(0o755)
    (root / folder).mkdir()
    for mask in (root / "masks").iterdir():
        Image.new("1", [side // shrink for side in Image.open(mask).size]).save(root / folder / mask.name)
    cohort = Bcss(root, tables_url=server.url, api_url=server.url).load()
    assert [case.mpp for case in cohort.cases] == pytest.approx([0.3 * shrink] * 13, rel=0.03)
    said = capsys.readouterr().err
    assert "13 of BCSS's 151" in said and "pixel sizes are estimated" in said
