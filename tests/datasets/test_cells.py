"""TIGER's cells and NuCLS, from generated files that follow their publishers' descriptions."""

import numpy as np
import pytest

from histobench.api import OpenCase, UserError
from histobench.contract import assert_contract
from histobench_datasets.nucls import Nucls
from histobench_datasets.tiger import Tiger
from scenes import edit, save, write_json

TIGER = ["TCGA-A1-A0SK-01Z_[1, 2, 3, 4]", "TC_S01_P000003_C0001_B104_[1, 2, 3, 4]", "100B_[1, 2, 3, 4]"]
COLUMNS = ",raw_classification,main_classification,super_classification,type,xmin,ymin,xmax,ymax,coords_x,coords_y\n"


def picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(path, np.uint8(pixels))


def opened(cohort):
    return [OpenCase(case, cohort.classes, case.mpp, cohort.task).annotation for case in cohort.cases]


@pytest.fixture
def tiger(tmp_path):
    for seed, stem in enumerate(TIGER):
        picture(tmp_path / f"tissue-cells/images/{stem}.png", np.random.default_rng(seed).integers(0, 255, (32, 40, 3)))
        picture(tmp_path / f"tissue-cells/masks/{stem}.png", np.tile(2 * (np.arange(40) < 30), (32, 1)))
    picture(tmp_path / "tissue-bcss/images/TCGA-A1-A0SK-01Z_[0, 0, 9, 9].png", np.zeros((8, 8, 3)))
    images = [{"id": number, "file_name": f"./images/{stem}.png"} for number, stem in enumerate(TIGER)]
    boxes = [{"image_id": number, "category_id": 1, "bbox": [x, 4, 12, 12]} for number in (0, 2) for x in (2, 27)]
    categories = [{"id": 1, "name": "lymphocytes and plasma cells"}]
    write_json(
        tmp_path / "tissue-cells/tiger-coco.json", {"images": images, "annotations": boxes, "categories": categories}
    )
    return tmp_path


def test_tigers_cells_count_where_its_mask_excludes_nothing(tiger):
    cohort = Tiger(tiger, preset="cells").load()
    assert (cohort.name, cohort.task, [case.site for case in cohort.cases]) == (
        "tiger-cells",
        "cells",
        ["JB", "TCGA", "RUMC"],
    )
    first, _, empty = opened(cohort)
    assert first.cells.centres.tolist() == [[8, 10], [33, 10]] and first.holds(first.cells.centres).tolist() == [
        True,
        False,
    ]
    assert not len(empty.cells) and empty.labelled_px == 30 * 32
    picture(tiger / f"tissue-cells/masks/{TIGER[2]}.png", np.ones((32, 40)))
    assert opened(Tiger(tiger, preset="cells").load())[0].labelled_px == 40 * 32


def test_tigers_cells_keep_the_contract(tiger):
    edit(
        tiger / "tissue-cells/tiger-coco.json",
        '"image_id": 2, "category_id": 1, "bbox": [27',
        '"image_id": 1, "bbox": [7',
    )
    assert_contract("dataset", "tiger", root=tiger, preset="cells")


def test_tiger_without_its_coco_file_is_refused(tiger):
    (tiger / "tissue-cells/tiger-coco.json").unlink()
    with pytest.raises(UserError, match=r"must hold one tiger-coco\.json"):
        Tiger(tiger, preset="cells").load()


@pytest.fixture
def nucls(tmp_path):
    for seed, patient in enumerate(["A1-A0SP", "A2-A04P", "A2-A04Q"]):
        name, mask = f"TCGA-{patient}-DX1_id-5ea4_left-1_top-2_bottom-3_right-4", np.zeros((60, 80, 3))
        mask[10:50, 10:70, 0], mask[5:20, 5:20] = 253, (1, 1, 2)
        picture(tmp_path / f"QC/rgb/{name}.png", np.random.default_rng(seed).integers(0, 255, (60, 80, 3)))
        picture(tmp_path / f"QC/mask/{name}.png", mask)
        (tmp_path / "QC/csv").mkdir(exist_ok=True)
        (tmp_path / f"QC/csv/{name}.csv").write_text(
            COLUMNS
            + '0,tumor,tumor_nonMitotic,tumor_any,rectangle,5,5,20,20,"5,20,20,5","5,5,20,20"\n'
            + '1,plasma_cell,plasma_cell,sTIL,polyline,30,20,40,30,"30,40,35","20,20,30"\n'
            + "2,unlabeled,AMBIGUOUS,AMBIGUOUS,point,72,40,72,40,72,40\n"
        )
    return tmp_path


def test_nucls_takes_its_cells_from_the_tables_and_its_fields_from_the_masks(nucls):
    cohort = Nucls(nucls).load()
    assert [(case.patient, case.site, case.mpp) for case in cohort.cases[:1]] == [("TCGA-A1-A0SP", "A1", 0.2)]
    first, *_ = opened(cohort)
    assert first.cells.centres.tolist() == [[12.5, 12.5], [35, 25], [72, 40]] and first.cells.labels.tolist() == [
        0,
        1,
        255,
    ]
    assert first.labelled_px == 40 * 60
    assert_contract("dataset", "nucls", root=nucls)


def test_nucls_names_what_it_lacks(nucls):
    first, second, _ = sorted(nucls.glob("QC/mask/*"))
    first.unlink(), picture(second, np.zeros((60, 80, 3)))
    missing, fieldless = Nucls(nucls).load().problems
    assert "is missing" in missing and "marks no field" in fieldless
    with pytest.raises(UserError, match="with its folders rgb, csv and mask"):
        Nucls(nucls / "QC/csv").load()
