"""`histobench predict` on whole slides. The baseline is the last release, as a whole command too."""

import numpy as np
import pytest
import tifffile

from commands import measured, predictor
from paved import TILE, pavers, write_slide
from released import FORMAT_2, release_in
from scenes import ROOT, SHARED, environment, install, write_dataset

PAPER_SLIDE = 29_314, 17_432


@pytest.fixture
def versions(tmp_path):
    """The environments of the last release and of this code."""
    source = (ROOT / "tests/instant.py").read_text()
    site = install(tmp_path / "site", "instant", "[histobench.methods]\ninstant = instant:Instant", instant=source)
    return environment(site, *release_in(tmp_path, commit=FORMAT_2)), environment(site)


def predictors(tmp_path, versions, data, *keys):
    return (predictor(data, tmp_path / name, env, *keys) for name, env in zip(("old", "new"), versions, strict=True))


def test_a_network_that_takes_no_time(benchmark, note, versions, tmp_path):
    old, new = predictors(tmp_path, versions, write_dataset(tmp_path / "data"), "method=instant")
    slide, mpx = write_slide(tmp_path / "paper.tif", *PAPER_SLIDE, 1), np.prod(PAPER_SLIDE) / 1e6
    (old_s, old_mb), (new_s, new_mb) = old(slide), benchmark.pedantic(new, (slide,), rounds=1)
    note(f"With no network: {mpx / new_s:.0f} Mpx/s in {new_mb:.0f} MB, against {mpx / old_s:.0f} in {old_mb:.0f} MB")
    assert old_s / new_s >= 3


def test_a_speckled_map(benchmark, note, versions, tmp_path):
    old, new = predictors(tmp_path, versions, write_dataset(tmp_path / "data"), "method=instant")
    small, large = (write_slide(tmp_path / f"{side}.tif", side, side, 1) for side in (8192, 25_905))
    found = [old(small, "method.flipped=0.02"), new(small, "method.flipped=0.02")]
    found.append(benchmark.pedantic(new, (large, "method.flipped=0.02"), rounds=1))
    note(
        "2% speckles on 67 Mpx took {:.0f} s and {:.0f} MB, and take {:.0f} s and {:.0f} MB; ".format(
            *found[0], *found[1]
        )
        + "on ten times that, {:.0f} s and {:.0f} MB".format(*found[2])
    )
    assert max(found[1][1], found[2][1]) < 1000


def test_the_default_tile_cnn(benchmark, note, versions, tmp_path):
    data = write_dataset(tmp_path / "data")
    tiger = [f"++dataset.root={SHARED / 'tiger'}"] if SHARED.is_dir() else []
    old, new = predictors(tmp_path, versions, data, *tiger, "budget.steps=200", "metrics=[dice]")
    slide = write_slide(tmp_path / "paper.tif", *PAPER_SLIDE, 1)
    (old_s, _), (new_s, new_mb) = old(slide), benchmark.pedantic(new, (slide,), rounds=1)
    note(f"The default tile CNN on 511 Mpx: {new_s:.1f} s and {new_mb:.0f} MB, against {old_s:.1f} s")
    assert old_s / new_s >= 1


def write_sparse_slide(path, width, height):
    """At 1 µm/px and with no coarser level. The tiles between its few islands of tissue were never scanned."""
    tile, places = pavers(1)[0][:TILE, :TILE].copy(), np.ndindex(-(-height // TILE), -(-width // TILE))
    tiles = (tile if y * TILE % 32768 < 2048 and x * TILE % 32768 < 2048 else None for y, x in places)
    options = {"tile": (TILE, TILE), "compression": "jpeg", "metadata": None, "bigtiff": True}
    tifffile.imwrite(path, tiles, shape=(height, width, 3), dtype="uint8", **options)
    return path


def test_the_tissue_of_a_sparse_slide(benchmark, note, versions, tmp_path):
    code = "import sys; from histobench.api import Slide; assert Slide(pathlib.Path(sys.argv[1]), 1).tissue.any()"
    small, large = (write_sparse_slide(tmp_path / f"{n}.tif", n * 100, n * 80) for n in (1000, 3162))
    found = [measured(code, [small], env) for env in versions]
    found.append(benchmark.pedantic(measured, (code, [large], versions[1]), rounds=1))
    note(
        "The tissue of 8 Gpx took {:.0f} s and {:.0f} MB, and takes {:.0f} s and {:.0f} MB; ".format(
            *found[0], *found[1]
        )
        + "of ten times that, {:.0f} s and {:.0f} MB".format(*found[2])
    )
    assert max(found[1][1], found[2][1]) < 1000
