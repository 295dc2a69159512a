import pytest

from histobench.contract import assert_contract
from histobench.discovery import find, installed

BUILT_IN = [(each.kind, each.name) for each in installed() if each.distribution == "histobench"]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_in_plugins_keep_the_contract(kind, name):
    small = {"patients": 6, "size_px": 320}
    root = find("dataset", "phantom").load()(**small).load().cases[0].image.parent.parent
    options = {
        "phantom": small,
        "folder": {"root": root},
        "predictions": {"root": root / "masks"},
        "segformer": {"window_px": 64},
        "unet": {"window_px": 64},
        "vit": {"window_px": 56, "depth": 2},
    }
    assert_contract(kind, name, **options.get(name, {}))
