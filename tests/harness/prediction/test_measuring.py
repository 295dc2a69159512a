"""`predict` measures biomarkers, over all tissue or within an outline."""

import pytest

from scenes import board_of, edit, feature, histobench, load, run_on, square, table_of, write_json


@pytest.fixture
def predict(data, tmp_path):
    run_on(data, "method=shades", "augment=none", "budget.steps=3")
    with (data / "dataset.yaml").open("a") as file:  # after the training
        file.write("biomarkers: {tsr: {share: [stroma]}}\n")
    run = tmp_path / "runs" / board_of(tmp_path / "runs")[0]["run"]
    return lambda *more: histobench("predict", run, data / "images/4.png", "--mpp=1", "--out", tmp_path / "maps", *more)


def share_of_stroma(tmp_path, rows=slice(None), columns=slice(None)):
    (path,) = tmp_path.glob("maps/4*mask*")
    labels = load(path)[rows, columns]
    return (labels == 2).sum() / (labels > 0).sum()


def test_a_biomarker_follows_the_outline_that_is_given_each_time(predict, tmp_path):
    assert predict().returncode == 0
    assert float(table_of(tmp_path / "maps/summary.csv")[0]["tsr"]) == pytest.approx(
        share_of_stroma(tmp_path), abs=1e-4
    )
    for left in 10, 30:
        bed = write_json(tmp_path / "bed.geojson", [feature("Tumour bed", square(left, 8, 20))])
        assert predict("--within", bed).returncode == 0
        (row,) = table_of(tmp_path / "maps/summary.csv")
        expected = share_of_stroma(tmp_path, slice(8, 28), slice(left, left + 20))
        assert (float(row["within_tsr"]), float(row["within_tissue_mm2"])) == pytest.approx(
            (expected, 400e-6), abs=1e-4
        )


def test_an_outline_must_be_told_from_other_classes_and_found_for_its_slide(predict, tmp_path):
    (beds := tmp_path / "beds").mkdir()
    drawn = [feature("Tumour bed", square(10, 8, 20)), feature("Fat", square(40, 8, 10))]
    write_json(beds / "5.geojson", drawn)
    assert "named after 4.png" in predict("--within", beds).stderr
    write_json(beds / "4.geojson", drawn)
    assert "--within-class" in predict("--within", beds).stderr
    assert predict("--within", beds, "--within-class", "fat").returncode == 0
    assert float(table_of(tmp_path / "maps/summary.csv")[0]["within_tissue_mm2"]) == pytest.approx(100e-6)


def test_every_row_follows_an_edit_of_the_biomarker_and_keeps_its_outline(predict, data, tmp_path):
    bed = write_json(tmp_path / "bed.geojson", [feature("Tumour bed", square(10, 8, 20))])
    assert predict("--within", bed).returncode == 0
    (before,), run = table_of(tmp_path / "maps/summary.csv"), tmp_path / "runs" / board_of(tmp_path / "runs")[0]["run"]
    edit(data / "dataset.yaml", "share: [stroma]", "share: [tumour]")
    assert histobench("predict", run, data / "images/5.png", "--mpp=1", "--out", tmp_path / "maps").returncode == 0
    after, other = table_of(tmp_path / "maps/summary.csv")
    assert [float(before[key]) + float(after[key]) for key in ("tsr", "within_tsr")] == pytest.approx([1, 1])
    assert other["tsr"] and not other["within_tsr"]
