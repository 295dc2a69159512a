"""The field's other files of drawn objects, each against a mask that is worked out by hand."""

import base64
import io
import json

import numpy as np
import pytest
from pycocotools import mask as run_lengths

from histobench.api import IGNORE, Box, Classes, Header, Size, UserError, open_annotation
from scenes import feature, save, square

CLASSES = Classes.of({"tumour": ["Tumor", 1], "stroma": [2]}, "tumour", [0])
WHOLE = Box(0, 0, 200, 150)


@pytest.fixture
def opened(tmp_path):
    def annotation(content, name="a.json", image="images/a.png", task="regions", classes=CLASSES, **header):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return open_annotation(
            tmp_path / name, Header(Size(200, 150), 1, path=tmp_path / image, **header), classes, task
        )

    return annotation


def painted(*squares):
    labels = np.full((150, 200), IGNORE)
    for x, y, side, label in squares:
        labels[y : y + side, x : x + side] = label
    return labels


def layer(head, *regions, vertex="Vertex"):
    """Each region is its attributes and its points."""
    drawn = "".join(
        f"<Region {own}><Vertices>{''.join(f'''<{vertex} X='{x}' Y='{y}'/>''' for x, y in points)}</Vertices></Region>"
        for own, points in regions
    )
    return f"<Annotation {head}<Regions>{drawn}</Regions></Annotation>"


def layers(*each):
    return f"<Annotations>{''.join(each)}</Annotations>"


STROKES = [[(70, 20), (120, 20), (120, 70)], [(120, 72), (120, 120), (70, 120)], [(68, 120), (20, 120), (20, 70)]]
STROKES += [[(20, 68), (20, 20), (55, 20)], [(56, 20), (69, 20)]]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [4, 5])
def test_strokes_in_any_order_and_direction_are_one_outline(opened, seed, count):
    rng = np.random.default_rng(seed)
    strokes = [("Type='0'", STROKES[index][:: rng.choice([1, -1])]) for index in rng.permutation(count)]
    assert np.array_equal(
        opened(layers(layer("Name='Tumor'>", *strokes)), "a.xml").read(WHOLE), painted((20, 20, 100, 0))
    )


def test_a_hole_in_strokes_is_a_hole_and_closed_neighbours_stay_apart(opened):
    hole = [("Type='0' NegativeROA='1'", each) for each in STROKES]
    found = opened(layers(layer("Name='Tumor'>", ("Type='0'", square(0, 0, 140)), *hole)), "a.xml")
    assert np.array_equal(found.read(WHOLE), painted((0, 0, 140, 0), (20, 20, 100, IGNORE)))
    nuclei = [("Type='0'", square(x, 10, 12)[:4]) for x in (10, 23, 36)]
    found = opened(layers(layer("Name='Tumor'>", *nuclei)), "a.xml", task="nuclei")
    assert np.bincount(found.nuclei(WHOLE).ravel())[1:].tolist() == [144] * 3


@pytest.mark.parametrize(
    ("name", "attribute", "text", "label"),
    [
        ("Stroma", "Tumor", "", 1),
        ("", "Stroma", "Tumor", 1),
        ("", "Description", "Stroma", 1),
        ("", "Description", "", 0),
    ],
)
def test_a_layers_class_is_its_name_its_attribute_the_regions_text_or_its_id(opened, name, attribute, text, label):
    head = f"Id='1' Name='{name}'><Attributes><Attribute Name='{attribute}' Value=''/></Attributes>"
    found = opened(layers(layer(head, (f"Text='{text}'", square(5, 5, 9)))), "a.xml")
    assert np.array_equal(found.read(WHOLE), painted((5, 5, 9, label)))


def test_halo_gives_polygons_rectangles_and_holes_and_skips_rulers(opened):
    regions = [
        ("Type='Polygon' HasEndcaps='0' NegativeROA='0'", square(10, 10, 50)),
        ("Type='Rectangle' HasEndcaps='0' NegativeROA='1'", [(20, 20), (30, 30)]),
        ("Type='Ruler' HasEndcaps='1'", [(100, 10), (150, 90)]),
    ]
    found = opened(layers(layer("Name='Tumor' LineColor='255'>", *regions, vertex="V")), "a.annotations")
    assert np.array_equal(found.read(WHOLE), painted((10, 10, 50, 0), (20, 20, 10, IGNORE)))
    assert "points or lines: 1" in found.notes[0]


def labelme(*shapes, **stated):
    shapes = [dict(zip(("label", "shape_type", "points", "group_id", "mask"), each, strict=False)) for each in shapes]
    return {"version": "5.4.1", "shapes": shapes, "imageWidth": 200, "imageHeight": 150} | stated


def test_labelme_gives_each_kind_of_shape(opened):
    png = base64.b64encode(save(io.BytesIO(), np.ones((7, 7), bool), format="PNG").getvalue()).decode()
    shapes = [
        ("Tumor", "polygon", square(5, 5, 10)[:4]),
        ("stroma", "rectangle", [(40, 40), (20, 20)]),
        ("stroma", "mask", [(60, 10), (66, 16)], None, png),
        ("Tumor", "linestrip", square(90, 5, 10)),
    ]
    assert np.array_equal(opened(labelme(*shapes)).read(WHOLE), painted((5, 5, 10, 0), (20, 20, 20, 1), (60, 10, 7, 1)))
    circle = opened(labelme(("Tumor", "circle", [(70, 70), (100, 110)]))).read(WHOLE)
    assert np.sum(circle == 0) == pytest.approx(np.pi * 50**2, rel=0.005)
    parts = [("Tumor", "polygon", square(x, 5, 4), group) for x, group in [(0, 1), (9, 1), (20, None), (30, None)]]
    assert sorted(np.bincount(opened(labelme(*parts), task="nuclei").nuclei(WHOLE).ravel())[1:]) == [16, 16, 32]


def test_what_was_drawn_on_another_size_or_a_turned_photograph_is_refused(opened):
    with pytest.raises(UserError, match="drawn on an image of 400 × 150"):
        opened(labelme(imageWidth=400))
    with pytest.raises(UserError, match="EXIF"):
        opened(labelme(), orientation=3)


def coco(*objects):
    images = [{"id": index, "file_name": name} for index, name in enumerate(["x\\a.png", "y/a.png", "b.jpg"])]
    annotations = [{"image_id": image, "category_id": kind, "segmentation": own} for image, kind, own in objects]
    return {
        "images": images,
        "categories": [{"id": 1, "name": "Stroma"}, {"id": 2, "name": "Tumor"}],
        "annotations": annotations,
    }


@pytest.mark.parametrize("compressed", [False, True])
def test_coco_gives_each_image_its_own_polygons_and_run_lengths(opened, compressed):
    expected = painted((10, 30, 40, 0), (20, 40, 5, IGNORE), (150, 100, 50, 0))
    edges = np.flatnonzero(np.diff((expected == 0).ravel("F"), prepend=False))
    runs = {"size": [150, 200], "counts": np.diff([0, *edges, expected.size]).tolist()}
    if compressed:
        runs["counts"] = run_lengths.frPyObjects(runs, 150, 200)["counts"].decode()
    content = coco((0, 2, runs), (1, 1, [np.ravel(square(5, 5, 10)).tolist()]))
    assert np.array_equal(opened(content, image="x/a.png").read(WHOLE), expected)
    assert np.array_equal(opened(content, image="y/a.png").read(WHOLE), painted((5, 5, 10, 1)))
    assert not opened(content, image="b.png").boxes
    for image, message in ("z/a.png", "2 images that could be"), ("c.png", "lists no image"):
        with pytest.raises(UserError, match=message):
            opened(content, image=image)


@pytest.mark.parametrize(
    ("name", "words"), [("a.ndpi.ndpa", "NDP.view"), ("a.qpdata", "GeoJSON"), ("a_seg.npy", "Cellpose")]
)
def test_a_format_that_is_known_and_not_read_is_named_with_the_way_out(tmp_path, name, words):
    with (tmp_path / name).open("wb") as file:
        np.save(file, {"masks": 1})
    with pytest.raises(UserError, match=words):
        open_annotation(tmp_path / name, Header(Size(2, 2), 1), CLASSES)


def test_qupaths_objects_on_several_planes_are_refused_and_on_one_are_read(opened):
    def on(**plane):
        each = feature("Tumor", square(5, 5, 10))
        return each | {"geometry": each["geometry"] | {"plane": {"c": -1} | plane}}

    assert np.array_equal(opened([on(z=2), on(z=2)]).read(WHOLE), painted((5, 5, 10, 0)))
    for other in on(z=1), on(t=3):
        with pytest.raises(UserError, match="2 z planes or time points"):
            opened([feature("Tumor", square(5, 5, 10)), other])


def test_a_class_that_ends_in_a_star_is_ignored_unless_it_is_listed(opened):
    content = [feature("Tumor", square(0, 0, 20)), feature("Region*", square(5, 5, 5))]
    assert np.array_equal(opened(content).read(WHOLE), painted((0, 0, 20, 0), (5, 5, 5, IGNORE)))
    listed = Classes.of({"tumour": ["Tumor"], "stroma": ["region*"]}, "tumour")
    assert np.array_equal(opened(content, classes=listed).read(WHOLE), painted((0, 0, 20, 0), (5, 5, 5, 1)))


def test_geojson_with_heights_open_rings_and_measurements_that_are_no_number_is_read(opened):
    ring = [[*point, 0] for point in square(5, 5, 10)[:4]]
    content = feature("Tumor", ring, measurements={"area": float("nan")})
    assert np.array_equal(opened(content).read(WHOLE), painted((5, 5, 10, 0)))


def test_halo_counts_from_the_scanned_area_rounded_down_and_skips_an_open_line(opened):
    regions = [
        ("Type='Polygon' HasEndcaps='0'", square(-200, -230, 50)),
        ("Type='Polygon' HasEndcaps='0'", [(-140, -160), (-120, -110), (-80, -110), (-60, -160)]),
        ("Type='Polygon' NegativeROA='1'", [(-200, -230), (-190, -200), (-150, -180)]),
    ]
    found = opened(layers(layer("Name='Tumor'>", *regions, vertex="V")), "a.annotations", origin=(300, 511))
    assert np.array_equal(found.read(WHOLE), painted((56, 26, 50, 0))) and "points or lines: 2" in found.notes[0]


@pytest.mark.parametrize("kind", ["images", "categories"])
def test_coco_exports_that_were_joined_are_refused(opened, kind):
    content = coco((2, 2, [np.ravel(square(5, 5, 10)).tolist()]))
    content[kind][1]["id"] = content[kind][0]["id"]
    with pytest.raises(UserError, match=f"the {kind} .* have the same id"):
        opened(content, image="b.png")


@pytest.mark.parametrize("name", ["b.jpg", "upload/1/5e7a90b2-b.jpg", f"b_png.rf.{'0f' * 16}.jpg"])
def test_cocos_boxes_are_rectangles_under_the_names_that_tools_give_uploads(opened, name):
    content = coco((2, 2, [[]] if "upload" in name else []))
    content["annotations"][0]["bbox"], content["images"][2]["file_name"] = [10, 30, 40, 40], name
    assert np.array_equal(opened(content, image="b.png").read(WHOLE), painted((10, 30, 40, 0)))
    with pytest.raises(UserError, match=r"no image with the `file_name` c\.png\. It lists .*a\.png"):
        opened(content, image="c.png")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("<annotations><version>1.1</version><image name='a.png'/></annotations>", "In CVAT, export"),
        ([{"id": 1, "data": {"image": "a.png"}, "annotations": []}], "In Label Studio, export"),
    ],
)
def test_a_tools_own_format_is_named_with_the_export_to_choose(opened, content, words):
    with pytest.raises(UserError, match=words):
        opened(content, "a.xml" if isinstance(content, str) else "a.json")
