"""What the plots show."""

from histobench.board.figures import sheets
from histobench.board.results import read_results
from scenes import run_on, write_dataset

READERS = ["anna", "ben", "cleo"]


def test_a_biomarkers_figure_has_every_reader_beside_the_first_entries(tmp_path, monkeypatch):
    data = write_dataset(tmp_path / "data", ["train"] * 2 + ["val"] + ["test"] * 3)
    header, *lines = (data / "manifest.csv").read_text().splitlines()
    header += "".join(f",annotation_{name}" for name in READERS)
    lines = [line + f",masks/{index}.png" * len(READERS) for index, line in enumerate(lines)]
    (data / "manifest.csv").write_text("\n".join([header, *lines]))
    with (data / "dataset.yaml").open("a") as file:
        file.write("biomarkers:\n  tumour_share: {share: [tumour]}\n")
    run_on(data, "method=darkness", "augment=none", "budget.steps=3")

    monkeypatch.setattr(sheets, "ON_THE_PAGE", 2)
    (summary,) = read_results(tmp_path / "runs").summaries
    (chart,) = sheets.own_charts(summary)
    assert [name for name in READERS if f"{name} (reader)" in chart] == READERS
    assert "darkness" in chart
