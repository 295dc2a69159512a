"""The same cells, as each program saves them."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from celled import CLASSES, CODES, WHOLE, case_of, point
from histobench.api import BETWEEN, IGNORE, UNSCORED, Box, Classes, Header, Size, UserError, codes_in, open_annotation
from scenes import feature, save, square, write_json

CELLS = [("Tumor", 10.5, 8.5), ("Immune cells", 30.5, 8.5), ("Tumor", 20.5, 30.5)]
TYPES = {"Tumor": 1, "Immune cells": 2}
HEADER = Header(Size(64, 48), 0.5)


def maps():
    numbers, types = np.zeros((2, 48, 64), np.int32)
    for number, (name, x, y) in enumerate(CELLS, 1):
        place = np.s_[int(y) - 2 : int(y) + 3, int(x) - 2 : int(x) + 3]
        numbers[place], types[place] = 7 * number, TYPES[name]
    return numbers, types


def found(x, y, kind):
    contour = [[x - 3.5, y - 0.5], [x - 0.5, y - 3.5], [x + 2.5, y - 0.5], [x - 0.5, y + 2.5]]
    return {"centroid": [x - 0.5, y - 0.5], "contour": contour, "type": kind, "type_prob": 0.75}


def text(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return path


def stored(path, write, *content):
    write(path, *content)
    return path


def asap(cells, kind):
    dots = "".join(
        f'<Annotation Type="{kind}" PartOfGroup="{name}"><Coordinates><Coordinate Order="0" X="{x}" Y="{y}"/>'
        "</Coordinates></Annotation>"
        for name, x, y in cells
    )
    return f"<ASAP_Annotations><Annotations>{dots}</Annotations></ASAP_Annotations>"


def rows(form, cells=CELLS):
    return "".join(form.format(name=name, x=x, y=y, x_um=x / 2, y_um=y / 2, code=TYPES[name]) for name, x, y in cells)


FORMS = {
    "points": lambda at: write_json(at / "a.geojson", [point(*each) for each in CELLS]),
    "QuPath's points of a class": lambda at: write_json(
        at / "a.geojson",
        [feature(own, *[[x, y] for name, x, y in CELLS if name == own], kind="MultiPoint") for own in TYPES],
    ),
    "boxes": lambda at: write_json(at / "a.geojson", [feature(name, square(x - 4, y - 4, 8)) for name, x, y in CELLS]),
    "QuPath's cells": lambda at: write_json(
        at / "a.geojson",
        [
            feature(name, square(x, y, 9), objectType="cell")
            | {"nucleusGeometry": {"type": "Polygon", "coordinates": [square(x - 2, y - 2, 4)]}}
            for name, x, y in CELLS
        ],
    ),
    "ASAP's dots": lambda at: text(at / "a.xml", asap(CELLS, "Dot")),
    "ASAP's point sets": lambda at: text(at / "a.xml", asap(CELLS, "PointSet")),
    "LabelMe": lambda at: write_json(
        at / "a.json", {"shapes": [{"label": name, "shape_type": "point", "points": [[x, y]]} for name, x, y in CELLS]}
    ),
    "COCO": lambda at: write_json(
        at / "all.json",
        {
            "images": [{"id": 4, "file_name": "image.png"}],
            "categories": [{"id": code, "name": name} for name, code in TYPES.items()],
            "annotations": [
                {"image_id": 4, "category_id": TYPES[n], "bbox": [x - 4, y - 4, 8, 8]} for n, x, y in CELLS
            ],
        },
    ),
    "CSV": lambda at: text(at / "a.csv", "x,y,class\n" + rows("{x},{y},{name}\n")),
    "Excel's CSV": lambda at: text(
        at / "a.CSV", "Class; X ;Y;\r\n" + rows('"{name}";{x};{y};\r\n').replace(".", ",") + ";;;\r\n", "utf-8-sig"
    ),
    "pandas's CSV": lambda at: text(at / "a.csv", ",centroid_x,centroid_y,label\n" + rows("0,{x},{y},{code}.0\n")),
    "QuPath's measurements": lambda at: text(
        at / "a.tsv",
        "Image\tObject type\tName\tClassification\tCentroid X µm\tCentroid Y µm\n"
        + rows("a\tCell\t\t{name}\t{x_um}\t{y_um}\n"),
    ),
    "a type map": lambda at: stored(at / "a.mat", savemat, dict(zip(["inst_map", "type_map"], maps(), strict=True))),
    "HoVer-Net's .mat": lambda at: stored(
        at / "a.mat", savemat, {"inst_map": maps()[0], "inst_uid": [[21], [14], [7]], "inst_type": [[1], [2], [1]]}
    ),
    "two channels": lambda at: stored(at / "a.npy", np.save, np.dstack(maps())),
    "two pages": lambda at: stored(at / "a.tif", tifffile.imwrite, np.stack(maps())),
    "a mask of classes": lambda at: save(at / "a.png", maps()[1].astype(np.uint8)),
    "HoVer-Net's JSON": lambda at: write_json(
        at / "a.json", {"mag": None, "nuc": {str(n): found(x, y, TYPES[name]) for n, (name, x, y) in enumerate(CELLS)}}
    ),
    "HoVer-Net's JSON at 40×": lambda at: write_json(
        at / "a.json",
        {"mag": 40, "nuc": {str(n): found(2 * x, 2 * y, TYPES[name]) for n, (name, x, y) in enumerate(CELLS)}},
    ),
    "CellViT's JSON": lambda at: write_json(
        at / "a.json",
        {"type_map": {"Tumor": 4, "Immune cells": 5}, "cells": [found(x, y, 3 + TYPES[name]) for name, x, y in CELLS]},
    ),
    "CellViT++'s JSON": lambda at: write_json(
        at / "a.json",
        {"type_map": {"4": "Tumor", "5": "Immune cells"}, "cells": [found(x, y, 3 + TYPES[n]) for n, x, y in CELLS]},
    ),
}
OUTLINED = "type map", ".mat", "two", "mask", "JSON"


@pytest.mark.parametrize("predicted", [False, True], ids=["truth", "predictions"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells(tmp_path, form, predicted):
    path, header = FORMS[form](tmp_path), replace(HEADER, path=tmp_path / "image.png")
    cells = open_annotation(path, header, WHOLE, "cells", predicted=predicted).cells
    assert np.allclose(cells.centres, [each[1:] for each in CELLS]) and cells.labels.tolist() == [0, 1, 0]
    assert (cells.outlines is not None) == any(word in form for word in OUTLINED)
    assert cells.own_scores.tolist() == [0.75 if predicted and "JSON" in form else 1] * 3
    assert sorted(codes_in(path, header, "cells").values()) == [1, 2]


@pytest.mark.parametrize("name", ["a.geojson", "a.csv", "a.png"])
def test_an_image_may_have_no_cells(tmp_path, name):
    save(tmp_path / "a.png", np.zeros((48, 64), np.uint8)), text(tmp_path / "a.csv", "x,y,class\n")
    write_json(tmp_path / "a.geojson", {"type": "FeatureCollection", "features": []})
    annotation = open_annotation(tmp_path / name, HEADER, WHOLE, "cells")
    assert not len(annotation.cells) and annotation.labelled_px == 64 * 48


def test_a_field_is_what_is_labelled_and_a_region_is_no_cell(tmp_path):
    drawn = [feature("Field", square(0, 0, 20)), feature("Tumor", square(-9, -9, 70)), point("unsure", 5, 5)]
    case = case_of(tmp_path, [*drawn, point("Immune cells", 15, 15), point("Tumor", 64, 48), point("Tumor", 70, 5)])
    labels, marks = (read(Box(0, 0, 64, 48), 1) for read in (case.labels, case.cells))
    assert case.annotation.boxes == [Box(0, 0, 20, 20)] and len(case.annotation.cells) == 3
    assert [labels[y, x] for x, y in [(5, 5), (15, 15), (10, 10), (30, 30)]] == [UNSCORED, 1, BETWEEN, IGNORE]
    assert np.argwhere(marks == 1).tolist() == [[14, 14], [14, 15], [15, 14], [15, 15]]
    assert case.annotation.notes == ["Some objects were skipped (outside the image: 1, regions: 1)."]


def test_the_only_class_needs_no_name(tmp_path):
    path = text(tmp_path / "a.csv", "x,y\n3,4\n")
    assert open_annotation(path, HEADER, Classes.of({"til": [1]}, "til"), "cells").cells.labels.tolist() == [0]


@pytest.mark.parametrize(
    ("content", "classes", "message"),
    [
        ([point("Tumor", 5, 5)], CLASSES, "has cells, but no polygon of the class field"),
        ([feature("ROI", square(0, 0, 200)), point("Tumor", 5, 5)], WHOLE, "'ROI'.*list their class under `fields`"),
        ([feature(None, square(0, 0, 200))], WHOLE, "'unclassified'.*too large for cells"),
        ([point("Stroma", 5, 5)], WHOLE, "in no class: 'Stroma'"),
        ([point(None, 5, 5)], WHOLE, "in no class: 'unclassified'"),
        ([point("Tumor", 500, 5)], WHOLE, "lie outside its image"),
        ("x,y,class\n1,5,2,5,Tumor\n", WHOLE, "line 2: it has more values"),
        ("x,y,class\n1,,Tumor\n", WHOLE, "line 2: '' is no number"),
        ("x,y,class\n1,nan,Tumor\n", WHOLE, "two numbers"),
        ("1,5,Tumor\n", WHOLE, "must begin with a header"),
        ("x,y,label,type\n", WHOLE, "'label' and 'type'"),
        ("image,x,y,class\na,1,1,1\nb,1,1,1\n", WHOLE, "the cells of 2 images"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, content, classes, message):
    path = text(tmp_path / "a.csv", content) if isinstance(content, str) else write_json(tmp_path / "a.json", content)
    with pytest.raises(UserError, match=message):
        open_annotation(path, HEADER, classes, "cells")


def test_a_whole_slide_needs_fields_and_a_field_is_no_class(tmp_path):
    path = write_json(tmp_path / "a.json", [point("Tumor", 5, 5)])
    with pytest.raises(UserError, match="whole slide"):
        open_annotation(path, Header(Size(40_000, 30_000), 0.25), WHOLE, "cells")
    with pytest.raises(UserError, match="under both 'tumour' and 'fields'"):
        Classes.of(CODES, "tumour", fields=["tumor"])


def test_an_ignored_region_without_cells_is_no_part_of_the_field(tmp_path):
    fold, tissue = feature("unsure", square(100, 100, 80)), feature("unsure", square(0, 0, 70))
    case = case_of(tmp_path, [feature("Field", square(0, 0, 200)), point("Tumor", 10, 10), fold, tissue], (256, 256))
    assert case.annotation.holds(np.array([[10, 10], [50, 50], [150, 150], [190, 190]])).tolist() == [1, 1, 0, 1]
    with pytest.raises(UserError, match="list their class under `fields`"):
        _ = case_of(
            tmp_path, [point("Tumor", 10, 10), point("Tumor", 20, 10), tissue], (256, 256), classes=WHOLE
        ).annotation


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("x,y,phenotype\n10,20,Tumor\n", "such as 'phenotype'"),
        ('x,y,class\n"1,020",20,Tumor\n5,5,Tumor\n', "thousands"),
        ("x,y,width,height,class\n10,10,16,16,Tumor\n", "may be a corner"),
        ("x,y,class\n0.1,0.2,Tumor\n0.5,0.9,Tumor\n", "from 0 to 1"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, table, message):
    (tmp_path / "a.csv").write_text(table)
    with pytest.raises(UserError, match=message):
        _ = case_of(tmp_path, tmp_path / "a.csv", classes=WHOLE).annotation


def test_only_a_tables_cells_count_and_doubled_ones_are_noted(tmp_path):
    lines = ["sep=;", "Object type;x;y;class;confidence", "Annotation;30;30;Tumor;", *["Cell;10,5;20;Tumor;high"] * 2]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    annotation = case_of(tmp_path, tmp_path / "a.csv", classes=WHOLE).annotation
    assert annotation.cells.centres.tolist() == [[10.5, 20]] * 2 and "marked twice" in annotation.notes[0]


def test_cocos_dots_are_cells_and_a_mask_of_regions_is_not(tmp_path):
    dots = [{"bbox": [30, 31, 0, 0]}, {"bbox": [10, 10, 8, 8], "keypoints": [12, 13, 2]}]
    coco = {"images": [{"id": 1, "file_name": "image.png"}], "categories": [{"id": 1, "name": "Tumor"}]}
    file = write_json(
        tmp_path / "a.json", coco | {"annotations": [each | {"image_id": 1, "category_id": 1} for each in dots]}
    )
    assert case_of(tmp_path, file, classes=WHOLE).annotation.cells.centres.tolist() == [[12, 13], [30, 31]]
    with pytest.raises(UserError, match="mask of regions"):
        _ = case_of(tmp_path, save(tmp_path / "a.png", np.ones((48, 64), np.uint8)), classes=WHOLE).annotation
