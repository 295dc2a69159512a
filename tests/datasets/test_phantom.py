import numpy as np

from histobench_datasets.phantom import Phantom
from histobench_datasets.phantom.tissue import SITES, draw_region, photograph
from scenes import load


def test_the_same_options_give_the_same_files(tmp_path):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        Phantom(patients=3, size_px=64, seed=seed).write(tmp_path / name)
    a, b, c = (load(tmp_path / name / "images/P001.jpg") for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)


def test_sites_stain_the_same_tissue_differently():
    region = draw_region(128, np.random.default_rng(0))
    colours = [photograph(region, site, np.random.default_rng(0)).mean(axis=(0, 1)) for site in SITES]
    assert all(np.abs(colours[index] - colours[index - 1]).max() > 10 for index in range(3))


def test_one_site_is_seen_in_test_alone():
    cohort = Phantom(patients=10, size_px=32).load()
    assert {case.site for case in cohort.of("test")} - {case.site for case in cohort.of("train")} == {"C"}
