"""Patients are stated, never guessed."""

import re
import shlex

import numpy as np
import openpyxl
import pytest

from histobench.api import read_folder
from scenes import board_of, call, edit, run_on, save, table_of


def drafted(root, names, *flags):
    """The manifest's rows by image, or None."""
    for index, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        save(root / name, np.random.default_rng(index).integers(99, 256, (8, 8, 3), np.uint8))
        save(root / name.replace(".png", "_mask.png"), np.eye(8, dtype=np.uint8))
    if call("init", root, "--mpp", 1, "--class", "tumour=1", "--class", "rest=0", *flags):
        assert not (root / "manifest.csv").exists() and not (root / "dataset.yaml").exists()
        return None
    return {row["image"]: row for row in table_of(root / "manifest.csv")}


def groups(patients):
    return {frozenset(name for name in patients if patients[name] == patient) for patient in patients.values()}


@pytest.mark.parametrize(
    "layout",
    [
        "{p}x/scan_{n}.png",
        "images/roi{r}_P{p}.png",
        "{kind}_P{p}.png",
        "s{p} [x={r},y=512].png",
        "P{p}/{kind}/{n}.png",
        "site{s}/case {p}/{n}.png",
        "train/{p}_{r}.png",
    ],
)
def test_without_a_statement_nothing_is_written_and_one_of_the_flags_shown_is_right(tmp_path, capsys, layout):
    kinds = ["biopsy", "resection"]
    truth = {layout.format(p=p, r=r, n=2 * p + r, s=p % 2, kind=kinds[r]): p for p in range(10, 14) for r in range(2)}
    assert drafted(tmp_path, truth) is None
    found = []
    for flag in re.findall(r"^  (--patient (?:'.+?'|\w+)) ", capsys.readouterr().err, re.M):
        found.append(
            groups({name: row["patient"] for name, row in drafted(tmp_path, truth, *shlex.split(flag)).items()})
        )
        (tmp_path / "manifest.csv").unlink()
    assert groups(truth) in found and groups({name: name for name in truth}) in found


def test_folder_skips_splits_and_kinds_and_refuses_to_choose_among_levels(tmp_path, capsys):
    rows = drafted(tmp_path / "a", ["train/Ann/images/1.png", "test/Bo/images/1.png"], "--patient", "folder")
    assert [(row["patient"], row["split"]) for row in rows.values()] == [("Bo", "test"), ("Ann", "train")]
    assert drafted(tmp_path / "b", ["A/biopsy/1.png", "B/resection/2.png"], "--patient", "folder") is None
    assert "folders within folders" in capsys.readouterr().err


def test_file_parts_no_barcode_and_joins_no_two_folders(tmp_path):
    rows = drafted(
        tmp_path, ["TCGA-A1-0001-DX1.png", "TCGA-A1-0001-DX2.png", "x/1.png", "y/1.png"], "--patient", "file"
    )
    assert [row["patient"] for row in rows.values()] == ["TCGA-A1-0001", "TCGA-A1-0001", "x/1", "y/1"]


SHEET = [["Our cohort"], [], ["Grade", "Slide file", "Patient ID", "Site", "Note"]]
SHEET += [
    [2, "C:\\scans\\1.png", "007", "Leeds", "a; b, c"],
    [3, "2", 7, "York", "é"],
    [1, "3.PNG", 7, "York", ""],
    [1, "9.png", 9],
]


@pytest.mark.parametrize("kind", ["xlsx", ",", ";", "\t"])
def test_a_sheet_gives_the_patients_by_file_and_its_other_columns_are_kept(tmp_path, kind):
    if kind == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Read me", "first"])
        page = book.create_sheet()
        for row in SHEET:
            page.append(row)
        book.save(sheet := tmp_path / "cases.xlsx")
    else:
        lines = [kind.join(f'"{cell}"' for cell in row) for row in SHEET]
        (sheet := tmp_path / "cases.csv").write_text("\r\n".join(lines), "utf-8-sig")
    rows = drafted(tmp_path, ["1.png", "2.png", "3.png"], "--sheet", sheet)
    assert [(row["Grade"], row["Note"]) for row in rows.values()] == [("2", "a; b, c"), ("3", "é"), ("1", "")]
    assert [(case.patient, case.site) for case in read_folder(tmp_path).cases] == [
        ("007", "Leeds"),
        ("7", "York"),
        ("7", "York"),
    ]


def test_a_sheet_of_patients_joins_through_a_pattern_or_a_barcode(tmp_path):
    (tmp_path / "s.csv").write_text("case,grade,split\np1,2,train\nTCGA-A1-0001,3,test\n")
    rows = drafted(
        tmp_path, ["P1_a.png", "P1_b.png", "TCGA-A1-0001.png"], "--sheet", tmp_path / "s.csv", "--patient", r"(P\d)_"
    )
    assert [(row["patient"], row["grade"], row["split"]) for row in rows.values()] == [
        *[("P1", "2", "train")] * 2,
        ("TCGA-A1-0001", "3", "test"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,patient\na.png,1\n", "No patient is stated for b.png"),
        ("file,patient\na.png,1\nb.png,\n", "No patient is stated for b.png"),
        ("file,patient\na.png,1\nb.png,2\na.png,3\n", "rows that differ"),
        ("file,patient\nc.png,1\n", "No column"),
        ("file,case\na.png,1\nb.png,2\n", "('file', 'case') is the patient"),
        ("file,subject,patient no\na.png,1,1\nb.png,2,1\n", "Name one"),
    ],
)
def test_a_sheet_that_leaves_a_patient_open_is_refused(tmp_path, capsys, text, message):
    (tmp_path / "s.csv").write_text(text)
    assert drafted(tmp_path, ["a.png", "b.png"], "--sheet", tmp_path / "s.csv") is None
    assert message in capsys.readouterr().err


def test_a_row_is_joined_neither_by_a_running_number_nor_to_a_namesake(tmp_path):
    (tmp_path / "s.csv").write_text("Slide no,Filename,Patient\n1,2.png,A\n2,1.png,B\n3,x/HE.png,C\n")
    rows = drafted(tmp_path / "a", ["1.png", "2.png"], "--sheet", tmp_path / "s.csv")
    assert [row["patient"] for row in rows.values()] == ["B", "A"]
    assert drafted(tmp_path / "b", ["1.png", "y/HE.png"], "--sheet", tmp_path / "s.csv") is None


def test_the_flag_can_name_the_sheets_column(tmp_path):
    (tmp_path / "s.csv").write_text("file,Case\na.png,x\nb.png,x\n")
    rows = drafted(tmp_path, ["a.png", "b.png"], "--sheet", tmp_path / "s.csv", "--patient", "case")
    assert {row["patient"] for row in rows.values()} == {"x"}


def test_a_patient_in_two_letter_cases_is_one_in_the_folds(data, tmp_path):
    edit(data / "manifest.csv", ",test", ",train")
    edit(data / "manifest.csv", "p4", "P3")
    run_on(data, "method=constant", "split=kfold", "split.k=3")
    assert board_of(tmp_path / "runs")[0]["patients"] == "7"
