"""TIGER, TNBC and MoNuSeg, from a server on loopback and from local copies."""

import dataclasses
import hashlib
import io
import shutil
import zipfile

import numpy as np
import pytest

from histobench.api import Box, OpenCase, UserError, read_folder
from histobench.contract import assert_contract
from histobench_datasets.monuseg import Monuseg
from histobench_datasets.tiger import Tiger
from histobench_datasets.tnbc import Tnbc
from scenes import save, square


def publish(server, monkeypatch, cls, files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, held in files.items():
            is_text = isinstance(held, str)
            archive.writestr(name, held if is_text else save(io.BytesIO(), np.uint8(held), format="PNG").getvalue())
    server.files["/a.zip"] = content.getvalue()
    monkeypatch.setattr(cls, "checksum", f"md5:{hashlib.md5(content.getvalue()).hexdigest()}")
    return cls(url=f"{server.url}/a.zip")


def noise(seed):
    return np.random.default_rng(seed).integers(0, 255, (32, 32, 3))


@pytest.fixture
def tnbc(server, monkeypatch):
    images = {f"TNBC/Slide_0{n}/0{n}_1.png": noise(n) for n in (1, 2, 3)}
    return publish(
        server, monkeypatch, Tnbc, images | {name.replace("Slide", "GT"): 255 * np.eye(32) for name in images}
    )


@pytest.mark.parametrize("status", [400, 403, 416, 501])
def test_a_download_whose_range_is_refused_begins_again(server, tnbc, status):
    server.faults = ["cut", status]
    assert len(tnbc.load().cases) == 3 and [start is not None for _, start in server.asked] == [False, True, False]


def test_a_download_retries_resumes_tells_the_licence_and_happens_once(server, tnbc, tmp_path, capsys):
    server.faults = [502, "cut", 503, "cut", "no range"]
    cohort = tnbc.load()
    assert [start is not None for _, start in server.asked] == [False, False, True, True, True]
    assert "CC BY 4.0" in capsys.readouterr().err
    assert [case.split for case in cohort.cases] == ["test", "train", "val"]
    assert [case.image for case in read_folder(tmp_path / "cache/tnbc").cases] == [case.image for case in cohort.cases]
    assert_contract("dataset", "tnbc", url=tnbc.url)
    assert len(server.asked) == 5


def test_a_later_command_carries_on_where_one_gave_up(server, tnbc, tmp_path):
    server.faults = ["cut", *[500] * 7]
    with pytest.raises(UserError, match="failed 7 times"):
        tnbc.load()
    assert [path.name for path in tmp_path.glob("cache/*") if path.suffix != ".lock"] == ["tnbc.zip.part"]
    assert tnbc.load().cases and server.asked[-1][1] == f"bytes={len(server.files['/a.zip']) // 2}-"


def test_a_file_that_fails_its_checksum_is_never_used(server, tnbc, tmp_path):
    server.files["/a.zip"] += b"x"
    with pytest.raises(UserError, match="checksum"):
        tnbc.load()
    assert not list(tmp_path.glob("cache/*.zip*")) and not (tmp_path / "cache/tnbc").exists()


def test_without_a_server_it_says_how_to_use_a_local_copy(server, tnbc):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"cannot be reached.*dataset\.root="):
        tnbc.load()


def test_an_archive_path_that_leaves_its_folder_is_refused(server, monkeypatch, tmp_path):
    with pytest.raises(UserError, match="leaves its folder"):
        publish(server, monkeypatch, Tnbc, {"../escaped.png": noise(0)}).load()
    assert not list(tmp_path.rglob("escaped.png"))


def test_tiger_splits_by_hospital_and_leaves_out_the_repeated_crops(server, monkeypatch):
    stems = [
        "bcss/{}/TCGA-A1-A0SK-01Z_[1, 2]",
        "cells/{}/TCGA-A1-A0SK-01Z_[3]",
        "cells/{}/100B_[1]",
        "cells/{}/TC_S01_P000003_C0001_[1]",
    ]
    files = {f"roi/tissue-{stem.format('images')}.png": noise(index) for index, stem in enumerate(stems)}
    tiger = publish(
        server, monkeypatch, Tiger, files | {f"roi/tissue-{stem.format('masks')}.png": 1 + np.eye(32) for stem in stems}
    )
    found = [(case.patient, case.site, case.split) for case in tiger.load().cases]
    assert found == [("TCGA-A1-A0SK", "TCGA", "val"), ("100B", "JB", "test"), ("TC_S01_P000003", "RUMC", "train")]
    classes = dataclasses.replace(tiger, glands=True).load().classes
    assert [classes.names[classes.codes[code]] for code in (4, 7)] == ["glands", "other"]
    assert_contract("dataset", "tiger", url=tiger.url)


def test_a_bare_copy_of_tnbc_gives_the_manifests_cases_and_is_left_as_it_lies(shared, tmp_path):
    copy = shutil.copytree(shared / "tnbc", tmp_path / "tnbc", ignore=shutil.ignore_patterns("*.csv", "*.yaml"))
    before, expected, found = sorted(copy.rglob("*")), read_folder(shared / "tnbc"), Tnbc(copy).load()
    moved = [
        dataclasses.replace(
            case, image=copy / case.name, annotation=copy / case.annotation.relative_to(shared / "tnbc")
        )
        for case in expected.cases
    ]
    assert (
        found == dataclasses.replace(expected, cases=tuple(moved), manifest=None, question=found.question)
        and sorted(copy.rglob("*")) == before
    )


def test_tigers_sample_preset_gives_the_cases_of_our_results(shared):
    found, expected = Tiger(shared / "tiger", preset="sample").load(), read_folder(shared / "tiger")
    assert set(found.cases) == set(expected.cases) and (found.name, found.classes) == (expected.name, expected.classes)


def test_tigers_tcga_preset_takes_the_crops_and_not_the_regions(server, monkeypatch):
    stems = ["bcss/{}/TCGA-A1-A0SP-01Z_[1, 2]", "cells/{}/TCGA-A1-A0SP-01Z_[3]", "cells/{}/100B_[1]"]
    files = {f"roi/tissue-{stem.format(part)}.png": 1 + np.eye(32) for stem in stems for part in ("images", "masks")}
    (case,) = dataclasses.replace(publish(server, monkeypatch, Tiger, files), preset="tcga").load().cases
    assert (case.image.stem, case.patient, case.site, case.split) == (
        "TCGA-A1-A0SP-01Z_[3]",
        "TCGA-A1-A0SP",
        "A1",
        "test",
    )


@pytest.mark.parametrize("name", ["tiger-tcga", "monuseg"])
def test_the_second_cohorts_have_the_cases_of_our_results(shared, name):
    found = (Monuseg(shared / name) if name == "monuseg" else Tiger(shared / name, preset="tcga")).load()
    expected = read_folder(shared / name)
    assert set(found.cases) == {dataclasses.replace(case, split="test") for case in expected.cases}
    assert found.classes == expected.classes


def test_monuseg_is_downloaded_with_its_outlines(server, monkeypatch):
    corners = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in square(4, 4, 10))
    xml = f'<Annotations><Annotation Id="1" Name=""><Regions><Region Type="0"><Vertices>{corners}</Vertices></Region>'
    stem = "MoNuSegTestData/TCGA-2Z-A9J9-01A-01-TS1"
    files = {f"{stem}.tif": noise(0), f"{stem}.xml": xml + "</Regions></Annotation></Annotations>"}
    cohort = publish(server, monkeypatch, Monuseg, files).load()
    assert_contract("dataset", "monuseg", url=f"{server.url}/a.zip")
    (case,) = cohort.cases
    labels = OpenCase(case, cohort.classes, case.mpp, cohort.task).labels(Box(0, 0, 32, 32), case.mpp)
    assert (case.patient, case.split, np.bincount(labels.ravel()).tolist()) == ("TCGA-2Z-A9J9", "test", [924, 100])
