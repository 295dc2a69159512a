import pytest

from histobench.contract import CHECKS, assert_contract
from histobench.discovery import find, installed

BUILT_IN = [(each.kind, each.name) for each in installed() if each.distribution == "histobench" and each.kind in CHECKS]
PUBLIC = ("bcss", "monuseg", "nucls", "tiger", "tnbc")  # tests/datasets gives these a server or a copy
GIVEN_MODELS = (
    "cells_in_regions",
    "ensemble",
    "onnx",
    "cellpose",
    "instanseg",
    "stardist",
)  # their own tests give them some
SEGMENTERS = ("segformer", "poolformer", "mask2former", "convnext", "fcn", "unet", "smp")


@pytest.mark.parametrize(("kind", "name"), [each for each in BUILT_IN if each[1] not in (*PUBLIC, *GIVEN_MODELS)])
def test_built_in_plugins_keep_the_contract(kind, name):
    small = {"patients": 6, "size_px": 320}
    root = find("dataset", "phantom").load()(**small).load().cases[0].image.parent.parent
    options = {
        "phantom": small,
        "folder": {"root": root},
        "predictions": {"root": root / "masks"},
        **{each: {"window_px": 64, "batch": 2, "mpp": 2, "validations": 1} for each in SEGMENTERS},
        "tile_cnn": {"batch": 4, "validations": 1, "macenko": True},
        "blob": {"epochs": 2},
        "probe": {"window_px": 56, "depth": 2, "pools": [3], "views": 0.2, "validations": 1},
        "vit": {"window_px": 56, "depth": 2},
    }
    task = "regions" if name in (*SEGMENTERS, "vit", "blob", "predictions") else None  # the next tests have the others
    assert_contract(kind, name, task=task, **options.get(name, {}))


@pytest.mark.parametrize(
    ("name", "options"), [("blob", {"epochs": 2}), ("unet", {"window_px": 64, "batch": 2, "mpp": 1, "validations": 1})]
)
def test_methods_keep_the_contract_on_nuclei(name, options):
    assert_contract("method", name, task="nuclei", **options)


@pytest.mark.parametrize("name", ["blob", "unet", "predictions"])
def test_methods_keep_the_contract_on_cells(name):
    root = find("dataset", "phantom").load()(patients=6, size_px=320, task="cells").load().cases[0].annotation.parent
    options = {"blob": {"epochs": 2}, "unet": {"window_px": 64, "batch": 2, "mpp": 1, "validations": 1}}
    assert_contract("method", name, task="cells", **options.get(name, {"root": root}))
