import contextlib
import gzip
import json
import zipfile

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histobench.api import IGNORE, Box, Classes, Size, UserError, open_annotation
from histobench.labels import codes_in, shapes
from histobench.labels.readers import drawings
from histobench.slides import Header
from scenes import damaged, feature, save, square, write_json

CLASSES = Classes.of({"tumour": ["Tumor", "Tumor: Positive", 1], "stroma": [2]}, "tumour", [0])
TUMOUR = feature("Tumor", square(2, 2, 10), square(5, 5, 4))
WHOLE = Box(0, 0, 40, 30)


def opened(path, task="regions", classes=CLASSES, origin=(0, 0), size=(40, 30)):
    return open_annotation(path, Header(Size(*size), 1, origin=origin), classes, task)


@pytest.fixture
def read(tmp_path):
    def labels(content, **options):
        path = tmp_path / ("a.xml" if isinstance(content, str) else "a.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return opened(path, **options).read(WHOLE)

    return labels


def holed():
    labels = np.full((30, 40), IGNORE)
    labels[2:12, 2:12], labels[5:9, 5:9] = 0, IGNORE
    return labels


def with_properties(identifier="x", **properties):
    return TUMOUR | {"id": identifier, "properties": properties}


@pytest.mark.parametrize(
    "content",
    [
        TUMOUR,
        [TUMOUR],
        {"type": "FeatureCollection", "features": [TUMOUR]},
        with_properties("PathAnnotationObject", classification={"name": " TUMOR ", "colorRGB": -3670016}),
        with_properties(object_type="annotation", classification={"name": "tumour"}),
        with_properties(objectType="annotation", classification={"names": ["Tumor", "Positive"], "color": [1, 2, 3]}),
        feature(None, square(0, 0, 30), childObjects=[feature(None, square(0, 0, 20), childObjects=[TUMOUR])]),
    ],
)
def test_every_way_that_qupath_saves_gives_the_same_84_pixels(read, content):
    assert np.array_equal(read(content), holed()) and np.sum(holed() == 0) == 84


def test_zipped_and_gzipped_files_give_the_same(tmp_path):
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(json.dumps(TUMOUR).encode("utf-8-sig")))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../a.geojson", json.dumps(TUMOUR))
    assert all(np.array_equal(opened(tmp_path / name).read(WHOLE), holed()) for name in ("a.geojson.gz", "a.zip"))
    assert not (tmp_path.parent / "a.geojson").exists()


def test_islands_count_and_a_hole_erases_no_other_object(read):
    islands = feature(
        "Tumor", [square(2, 2, 10), square(5, 5, 4)], [square(6, 6, 2)], [square(20, 2, 3)], kind="MultiPolygon"
    )
    assert np.sum(read(islands) == 0) == 84 + 4 + 9
    assert np.bincount(read([feature("stroma", square(0, 0, 20)), TUMOUR]).ravel())[:2].tolist() == [84, 400 - 84]


def test_the_smaller_object_wins_in_any_order(read):
    objects = [
        feature("Tumor", square(0, 0, 10)),
        feature("stroma", square(8, 8, 4)),
        feature("Tumor", square(10, 8, 4)),
        feature("Ignore*", square(0, 0, 2)),
    ]
    assert np.array_equal(read(objects), read(objects[::-1]))
    assert (read(objects)[9, 9], read(objects)[1, 1]) == (1, IGNORE)


def test_a_ring_that_crosses_itself_loses_no_area(read):
    assert np.sum(read(feature("Tumor", [[0, 0], [20, 20], [20, 0], [0, 20], [0, 0]])) == 0) == 200
    looped = [[0, 0], [20, 0], [20, 15], [5, 15], [5, 5], [15, 5], [15, 20], [0, 20], [0, 0]]
    assert np.sum(read(feature("Tumor", looped)) == 0) == 400 - 25


@given(st.lists(st.tuples(st.floats(-5, 45), st.floats(-5, 35)), min_size=3, max_size=9))
def test_pixels_agree_with_shapelys_test_of_their_centres(tmp_path_factory, ring):
    path = write_json(
        tmp_path_factory.getbasetemp() / "ring.json", [feature("Tumor", ring), feature("Tumor", square(0, 0, 0.1))]
    )
    area, (y, x) = shapes.area_of(shapes.polygon_of(ring)), np.indices((30, 40)) + 0.5
    differing = (opened(path).read(WHOLE) == 0) != shapely.contains_xy(area, x, y)
    assert all(
        area.boundary.distance(shapely.Point(point)) < 1e-6 for point in zip(x[differing], y[differing], strict=True)
    )


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 9)] * 2), max_size=7), min_size=1, max_size=9))
def test_areas_are_those_of_each_shape_repaired_by_shapely(rings):
    drawn = [shapes.Shape("a", shapes.polygon_of(ring)) for ring in [*rings, [(5, 9), (2, 0), (9, 6), (0, 6), (8, 0)]]]
    expected = [shapes.area_of(each.polygons).area for each in drawn]
    assert shapes.measured(drawn)[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("grid", [(13, 10), (40, 30), (97, 73)])
def test_polygons_and_their_mask_read_alike_on_any_grid(tmp_path, grid):
    polygons = opened(write_json(tmp_path / "a.json", [TUMOUR, feature("stroma", [[9, 1], [38.2, 7.7], [20.5, 33]])]))
    mask = opened(save(tmp_path / "a.png", polygons.read(WHOLE) + np.uint8(1)))
    assert polygons.boxes == mask.boxes
    assert np.array_equal(*(each.read(Box(-2, 3, *grid), Size(*grid)) for each in (polygons, mask)))


def test_what_is_no_classified_area_is_skipped_and_counted(tmp_path):
    others = [
        feature(None, square(20, 2, 5), name="Tumor"),
        feature("Tumor", 3, 3, kind="Point"),
        feature("Tumor", [0, 0], [9, 9], kind="LineString"),
    ]
    cells = [
        feature("Tumor", square(20, 20, 3), objectType="detection"),
        feature(None, square(23, 20, 3), objectType=None) | {"id": "PathCellObject"},
    ]
    path = write_json(tmp_path / "a.json", [TUMOUR, *others, *cells])
    assert np.array_equal(opened(path).read(WHOLE), holed())
    assert "detections: 2, points or lines: 2, unclassified: 1" in opened(path).notes[0]
    assert sorted(np.unique(opened(path, "nuclei").nuclei(WHOLE), return_counts=True)[1][1:]) == [9, 9, 84]


def test_outside_the_polygons_is_a_class_only_where_the_data_set_says_so(read):
    exhaustive = Classes.of({"tumour": ["Tumor"], "stroma": []}, "tumour", unlabelled="stroma")
    assert np.array_equal(read(TUMOUR, classes=exhaustive), holed() == IGNORE)


def asap(group, points, kind="Polygon"):
    vertices = "".join(f'<Coordinate Order="{order}" X="{x},0" Y="{y}"/>' for order, (x, y) in points)
    return f'<Annotation Type="{kind}" PartOfGroup="{group}"><Coordinates>{vertices}</Coordinates></Annotation>'


CORNERS = list(enumerate(square(2, 2, 10)[:4]))
ASAP = f"""<?xml version="1.0"?><ASAP_Annotations><Annotations>{asap("Tumor", [CORNERS[i] for i in (0, 2, 1, 3)])}
{asap("None", enumerate(square(20, 2, 5)))}{asap("Tumor", enumerate(square(20, 20, 5)), "PointSet")}
</Annotations></ASAP_Annotations>"""


def region(points, **attributes):
    vertices, stated = (
        "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points),
        " ".join(f'{k}="{v}"' for k, v in attributes.items()),
    )
    return f"<Region {stated}><Vertices>{vertices}</Vertices></Region>"


def aperio(*layers):
    return "<Annotations>{}</Annotations>".format(
        "".join(
            f'<Annotation Id="{index + 1}" Name="{name}"><Regions>{"".join(regions)}</Regions></Annotation>'
            for index, (name, *regions) in enumerate(layers)
        )
    )


APERIO = aperio(("Tumor", region(square(2, 2, 10), Type=0, Text="a remark"), region(square(5, 5, 4), NegativeROA=1)))


def test_asap_gives_groups_and_orders_vertices(read):
    assert np.sum(read(ASAP) == 0) == np.sum(read(ASAP)[2:12, 2:12] == 0) == 100


def test_aperio_cuts_holes_in_its_own_layer_and_draws_ellipses(read):
    assert np.array_equal(read(APERIO), holed())
    layers = (
        ("", region(square(0, 0, 10)), region(square(2, 2, 6), NegativeROA=1), region(square(3, 3, 1))),
        ("", region(square(4, 4, 2))),
    )
    assert np.bincount(read(aperio(*layers)).ravel())[:2].tolist() == [100 - 36 + 1, 4]
    ellipse = read(aperio(("", region([(0, 0), (40, 20)], Type=2, Text="Stroma"))))
    assert np.sum(ellipse == 1) == pytest.approx(np.pi * 20 * 10, rel=0.01)


def test_qupath_alone_counts_from_the_corner_of_the_scanned_area(read):
    assert np.array_equal(read(TUMOUR, origin=(20, 10)), np.roll(holed(), (10, 20), (0, 1)))
    assert np.array_equal(read(APERIO, origin=(20, 10)), holed())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (feature("Tumr", square(0, 0, 5)), r"no class: 'Tumr' \(1\)"),
        (feature("Tumor", square(500, 500, 5)), "outside its image"),
        (feature("Tumor", square(0, 0, float("nan"))), "not two numbers"),
        ("[" * 100_000, "nested deeper"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
        ("<svg/>", "neither ASAP's nor ImageScope's"),
    ],
    ids=range(6),
)
def test_what_cannot_be_right_is_refused_by_name(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.zip"])
def test_a_file_past_the_limit_is_refused_however_it_is_packed(tmp_path, monkeypatch, name):
    content = b" " * 9000 + b"[]"
    (tmp_path / "a.json").write_bytes(content)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", content)
    monkeypatch.setattr(drawings, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="the limit"):
        opened(tmp_path / name)


@given(st.sampled_from([json.dumps([TUMOUR]), ASAP, APERIO]).map(str.encode).flatmap(damaged))
def test_a_damaged_file_is_read_or_refused_with_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(content)
    with contextlib.suppress(UserError):
        assert set(np.unique(opened(path).read(WHOLE))) <= {0, 1, IGNORE}


def test_real_files_of_each_viewer_are_read(shared):
    found = {path.name: codes_in(path, Header(Size(1, 1), 1)) for path in (shared / "annotations").glob("*/*")}
    assert found["qupath-polygon-cell-classified.json"].keys() == {"Cell", "Nucleus"} and not found["qupath05.geojson"]
    (monuseg,) = (shared / "annotations/aperio").iterdir()
    nuclei = opened(monuseg, "nuclei", size=(1000, 1000)).nuclei(Box(0, 0, 1000, 1000))
    assert len(np.unique(nuclei)) - 1 == pytest.approx(monuseg.read_text().count("<Region "), rel=0.03)
