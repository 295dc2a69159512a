import contextlib
import dataclasses
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histobench.api import UserError, read_folder
from histobench.cohort import SPLITS, examine, with_splits
from histobench.errors import raise_problems
from scenes import DESCRIPTION, damaged, edit, load, save


def problems_of(data, splits=SPLITS):
    return examine(read_folder(data), splits)[1]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("1.0", "1,0"),
        lambda text: text.replace(",", "\t"),
        lambda text: "My slides,,,,,\n\n" + text + ",,,,,\n\n",
        lambda text: text.replace("image,annotation,patient", "Image, Annotation ,PATIENT"),
        lambda text: text.replace("train", "Train").replace(",val", ",validation").replace("test", "TEST "),
        lambda text: text.replace("/", "\\"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it_lists_the_same_cases(data, resave):
    clean = read_folder(data)
    (data / "manifest.csv").write_bytes(resave((data / "manifest.csv").read_text()).encode())
    assert read_folder(data) == clean


def test_patients_are_text(data):
    for old, new in ("p0", "007"), ("p2", "7"), ("p3", "NA"):
        edit(data / "manifest.csv", old, new)
    assert {"007", "7", "NA"} < {case.patient for case in read_folder(data).cases}
    assert not problems_of(data)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("manifest.csv", "patient", "who", "no header row with the columns"),
        ("manifest.csv", "split", "spilt", "'spilt' but none named 'split'"),
        ("manifest.csv", "p2,A", "p2,a", "differ only in letter case"),
        ("manifest.csv", "split", "subset", "'subset' but none named 'split'"),
        ("manifest.csv", "mpp", "MPP (µm)", "but none named 'mpp'"),
        ("manifest.csv", "p2,A", 'p2,"A', "line 4: a quote is not closed"),
        ("manifest.csv", ",val", ",vall", "line 4: the split is 'vall'"),
        ("manifest.csv", "p2", "", "line 4: 'patient' is empty"),
        ("manifest.csv", "1.0,val", "1,0,val", "line 4: it has more cells"),
        ("manifest.csv", "1.0,val", "20x,val", "line 4: mpp is '20x'"),
        ("dataset.yaml", "ignore", "ignor", "unknown key 'ignor'. Did you mean 'ignore'"),
        ("dataset.yaml", "target: tumour", "target: tumor", "Did you mean 'tumour'"),
        ("dataset.yaml", "stroma", "tumour", "'tumour' is given twice"),
        ("dataset.yaml", "[1]", "#ff0000", "A colour needs quotes"),
        ("dataset.yaml", "[1]", "[1, #ff0000]", "A colour needs quotes"),
        ("dataset.yaml", "[1]", "[" * 5000, "nested too deeply"),
        ("dataset.yaml", "[1]", "[1]" + " " * 200_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_listing_is_named(data, file, old, new, message):
    edit(data / file, old, new)
    with pytest.raises(UserError, match=message):
        raise_problems(problems_of(data))


def test_a_description_is_data_and_never_code(data):
    edit(data / "dataset.yaml", "toy", "!!python/name:os.system ${oc.env:HOME}")
    assert read_folder(data).name == "${oc.env:HOME}"


def test_all_problems_are_found_in_one_pass(data):
    edit(data / "manifest.csv", "p3", "P0")
    edit(data / "manifest.csv", "p4,A,1.0", "p4,A,")
    edit(data / "manifest.csv", "p6,A,1.0", "p6,A,20x")
    (data / "images/1.png").unlink()
    save(data / "masks/4.png", np.full((48, 64), 9, np.uint8))
    save(data / "images/5.tif", load(data / "images/2.png"))
    edit(data / "manifest.csv", "images/5.png", "images/5.tif")
    found = "\n".join(problems_of(data))
    for text in "in both test and train", "4.png has no pixel size", "1.png is missing", "5.tif are the same image":
        assert text in found
    assert "mpp is '20x'" in found and "9 (3,072 px)" in found


def test_a_pixel_size_of_72_dpi_is_refused_and_a_real_one_is_read(data):
    edit(data / "manifest.csv", "p0,A,1.0", "p0,A,")
    save(data / "images/0.png", load(data / "images/0.png"), dpi=(72, 72))
    assert "`mpp` column" in problems_of(data)[0]
    save(data / "images/0.png", load(data / "images/0.png"), dpi=(50_800, 50_800))
    assert examine(read_folder(data), SPLITS)[0][0].mpp == pytest.approx(0.5)


@pytest.mark.parametrize(("code", "message"), [(2, "No val case of toy has any 'tumour'"), (1, "Only 'tumour'")])
def test_a_split_needs_the_target_and_something_else(data, code, message):
    save(data / "masks/2.png", np.full((48, 64), code, np.uint8))
    assert message in problems_of(data)[0]


def test_a_changed_file_is_examined_again(data):
    assert not problems_of(data)
    shutil.copy(data / "images/0.png", data / "images/1.png")
    assert "the same image" in problems_of(data)[0]


def test_without_splits_patients_are_split_whole_whatever_their_order(data):
    cohort = read_folder(data)
    cases = [dataclasses.replace(cohort.cases[0], name=str(n), patient=f"p{n % 10}", split=None) for n in range(30)]

    def splits(cases, seed):
        return {
            (case.patient, case.split) for case in with_splits(dataclasses.replace(cohort, cases=cases), seed).cases
        }

    assert sorted(split for _, split in splits(cases, 0)) == ["test"] * 2 + ["train"] * 6 + ["val"] * 2
    assert splits(cases, 0) == splits(cases[::-1], 0) != splits(cases, 1)


def test_the_real_data_sets_pass(shared):
    for name, count in ("tiger", 117), ("tnbc", 50):
        facts, problems = examine(read_folder(shared / name), SPLITS)
        assert (len(facts), problems) == (count, [])


def test_names_with_commas_brackets_and_accents_in_either_spelling_are_found(data):
    (data / "images/0.png").rename(data / unicodedata.normalize("NFD", "images/Zoë [1, 2].png"))
    edit(data / "manifest.csv", "images/0.png", '"images/Zoë [1, 2].png"')
    assert not problems_of(data)


def test_a_manifest_that_is_not_utf_8_says_how_to_save_it(data):
    (data / "manifest.csv").write_bytes((data / "manifest.csv").read_text().replace("p0", "Zoë").encode("cp1252"))
    with pytest.raises(UserError, match="CSV UTF-8"):
        read_folder(data)


def test_the_descriptions_pixel_size_serves_only_where_there_is_no_other(data):
    for patient in "p0,A,", "p1,B,":
        edit(data / "manifest.csv", f"{patient}1.0", patient)
    save(data / "images/1.png", load(data / "images/1.png"), dpi=(50_800, 50_800))
    edit(data / "dataset.yaml", "name", "mpp: 0,25\nname")
    assert [round(fact.mpp, 3) for fact in examine(read_folder(data), SPLITS)[0][:3]] == [0.25, 0.5, 1.0]


MANIFEST = b'image,annotation,patient,site,mpp,split\na.png,b.png,007,A,0.5,train\n"c,d.png",e.png,2,B,"0,25",test\n'


@given(
    st.one_of(
        st.tuples(damaged(MANIFEST), st.just(DESCRIPTION.encode())),
        st.tuples(st.just(MANIFEST), damaged(DESCRIPTION.encode())),
    )
)
def test_a_damaged_listing_is_read_or_refused_with_a_message(tmp_path_factory, files):
    root = tmp_path_factory.getbasetemp()
    for name, content in zip(["manifest.csv", "dataset.yaml"], files, strict=True):
        (root / name).write_bytes(content)
    with contextlib.suppress(UserError):
        assert problems_of(root)
