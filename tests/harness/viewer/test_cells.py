"""Cells in the viewer. `write_cells` says which are found."""

import requests

from celled import write_cells
from histobench.store.colours import CELL_ERRORS, OTHERS, TARGET
from scenes import histobench, run_on, viewing
from viewed import in_colour, listed, ready, whole


def test_the_four_kinds_of_cells_are_drawn_counted_and_saved(tmp_path):
    cells = write_cells(tmp_path / "dots")
    run_on(cells, "method=predictions", f"method.root={cells / 'tool'}")
    with viewing(tmp_path / "runs") as (_, address):
        cases, (entry,) = listed(address)
        case = cases["images/c5.png"]
        errors, truth = (whole(f"{case}/{kind}/{entry}", 64, 48) for kind in ("errors", "truth"))
        told = ready(f"{case}/errors/{entry}").json()
        saved = requests.get(f"{case}/errors/{entry}/geojson").json()["features"]
    places = (15, 5), (5, 5), (10, 10), (36, 36)
    assert all(in_colour(errors, colour)[y, x] for colour, (x, y) in zip(CELL_ERRORS, places, strict=True))
    assert in_colour(truth, OTHERS[0])[5, 5] and in_colour(truth, TARGET)[35, 35] and not errors[40, 55, 3]
    assert [key["amount"] for key in told["legend"]] == ["14", "1", "1", "1"] and not told["note"]
    assert [each["properties"]["classification"]["name"] for each in saved] == ["missed", "spurious", "misclassified"]


def test_the_cells_that_predict_wrote_are_drawn(tmp_path):
    cells = write_cells(tmp_path / "dots")
    run_on(cells, "method=lattice", "augment=none")
    assert (
        histobench(
            "predict",
            *tmp_path.glob("runs/lattice*"),
            cells / "images/c0.png",
            "--mpp",
            1,
            "--out",
            "maps",
            cwd=tmp_path,
        ).returncode
        == 0
    )
    with viewing(tmp_path / "maps") as (_, address):
        cases, (entry,) = listed(address)
        drawn, scores = (whole(f"{cases['c0.png']}/{kind}/{entry}", 64, 48) for kind in ("prediction", "probability"))
        told = ready(f"{cases['c0.png']}/prediction/{entry}").json()
    assert (
        in_colour(drawn, OTHERS[0])[5, 5]
        and in_colour(drawn, TARGET)[35, 55]
        and scores[5, 5, 3]
        and not scores[10, 10, 3]
    )
    assert [key["amount"] for key in told["legend"]] == ["18", "12"]
