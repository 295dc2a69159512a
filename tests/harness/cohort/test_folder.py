"""A data set that is written as a folder is the same when it is read again."""

import pytest

from histobench.api import Case, Classes, Cohort, read_folder, write_folder


@pytest.mark.parametrize(
    ("task", "classes"),
    [
        ("nuclei", Classes.of({"background": [], "nucleus": [1]}, "nucleus", unlabelled="background")),
        ("cells", Classes.of({"tumour": ["Tumor"]}, "tumour", ["unsure"], fields=["Field"], match_um=6.0)),
    ],
)
def test_a_written_folder_keeps_the_classes_and_the_pixel_size(tmp_path, task, classes):
    case = Case("a.png", tmp_path / "a.png", tmp_path / "a.xml", "p")
    write_folder(tmp_path, Cohort("mine", task, classes, (case,), mpp=0.25))
    cohort = read_folder(tmp_path)
    assert (cohort.task, cohort.classes, cohort.mpp, cohort.cases) == (task, classes, 0.25, (case,))
