"""Workbooks as laboratories keep them. Four images are of two patients."""

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference

from scenes import call, table_of, write_dataset

HEADER = ["Patient ID", "File"]


@pytest.fixture
def patients_by(tmp_path, capsys):
    """Each image's patient, or what `init` said in refusing."""
    data = write_dataset(tmp_path / "data", ["test"] * 4)
    for name in "manifest.csv", "dataset.yaml":
        (data / name).unlink()

    def drafted(book, *flags):
        book.save(tmp_path / "cases.xlsx")
        if call("init", data, "--sheet", tmp_path / "cases.xlsx", *flags):
            return capsys.readouterr().err
        return [row["patient"] for row in table_of(data / "manifest.csv")]

    return drafted


def listing(*patients, first=0):
    return [HEADER, *([patient, f"{number}.png"] for number, patient in enumerate(patients, first))]


def workbook(**tabs):
    book = openpyxl.Workbook()
    for title, rows in tabs.items():
        tab = book.create_sheet(title)
        for row in rows:
            tab.append(row)
    return book


def test_a_merged_cell_counts_in_each_of_its_rows(patients_by):
    book = workbook(Cases=listing("A", None, "B", None))
    for cells in "A2:A3", "A4:A5":
        book["Cases"].merge_cells(cells)
    assert patients_by(book) == ["A", "A", "B", "B"]


def test_a_hidden_tab_is_passed_over(patients_by):
    book = workbook(Old=listing("A", "B", "C", "D"), Cases=listing("A", "A", "B", "B"))
    book["Old"].sheet_state = "hidden"
    assert patients_by(book) == ["A", "A", "B", "B"]


def test_cases_on_several_tabs_are_refused_by_the_tabs_names(patients_by):
    assert "'North' and 'South'" in patients_by(workbook(North=listing("A", "A"), South=listing("A", "A", first=2)))


def test_a_title_that_is_there_twice_is_refused(patients_by):
    rows = [["ID", "ID", "File"], *([f"P{number // 2}", f"B{number}", f"{number}.png"] for number in range(4))]
    assert "two columns titled 'ID'" in patients_by(workbook(Cases=rows), "--patient", "ID")


def test_a_number_that_is_shown_as_a_text_is_refused(patients_by):
    book = workbook(Cases=listing("007", 7, "008", "008"))
    book["Cases"]["A3"].number_format = "000"
    assert "the text 007 and the number 7" in patients_by(book)


@pytest.mark.parametrize("rounded", ["2.02101E+11", 2021011234567890123])
def test_a_number_that_excel_has_rounded_is_refused(patients_by, rounded):
    assert "has been rounded" in patients_by(workbook(Cases=listing(rounded, rounded, "B", "B")))


def test_a_number_in_two_formats_or_beside_its_own_text_is_refused(patients_by):
    book = workbook(Cases=listing(7, 7, "C", "C"))
    book["Cases"]["A2"].number_format, book["Cases"]["A3"].number_format = '"A"0', '"B"0'
    assert "in two formats" in patients_by(book)
    book = workbook(Cases=listing("1.10", 1.1, "C", "C"))
    book["Cases"]["A3"].number_format = "0.00"
    assert "the text 1.10 and the number 1.1" in patients_by(book)


def test_a_cell_that_stands_for_no_value_is_no_patient(patients_by):
    assert "'n/a' as a patient" in patients_by(workbook(Cases=listing("n/a", "n/a", "B", "B")))


def test_two_columns_of_patients_that_disagree_need_a_choice(patients_by):
    rows = [["patient", *HEADER], *([number, f"P{number // 2}", f"{number}.png"] for number in range(4))]
    assert "Name one as the patient" in patients_by(workbook(Cases=rows))


def test_a_tab_with_a_chart_is_passed_over(patients_by):
    book, chart = workbook(Cases=listing("A", "A", "B", "B")), BarChart()
    chart.add_data(Reference(book["Cases"], 1, 1, 1, 4))
    book.create_chartsheet("Chart").add_chart(chart)
    assert patients_by(book) == ["A", "A", "B", "B"]


def test_a_cell_that_excel_shows_in_percent_keeps_its_sign(tmp_path):
    book = workbook(Cases=[["file", "patient", "TSR"], ["0.png", "A", 0.07]])
    book["Cases"]["C2"].number_format = "0%"
    book.save(tmp_path / "cases.xlsx")
    data = write_dataset(tmp_path / "data", ["train"])
    for name in "manifest.csv", "dataset.yaml":
        (data / name).unlink()
    assert call("init", data, "--sheet", tmp_path / "cases.xlsx", "--mpp", "1") == 0
    assert table_of(data / "manifest.csv")[0]["TSR"] == "7%"


def test_two_columns_of_patients_that_agree_need_a_choice_too(patients_by):
    rows = [["patient", *HEADER], *([f"A{n // 2}", f"B{n // 2}", f"{n}.png"] for n in range(4))]
    assert "Name one as the patient" in patients_by(workbook(Cases=rows))
    assert patients_by(workbook(Cases=rows), "--patient", "patient") == ["A0", "A0", "A1", "A1"]
