from importlib import import_module

import numpy as np
import pytest

from histobench.api import Box, Setup
from histobench.runner.stream import predict_slide
from histobench_plugins.tile_cnn import TileCnn
from histobench_plugins.tile_cnn.sliding import window_scores
from scenes import CLASSES, slide_of
from slow_tile_cnn import each_window, tissue, trained_network


@pytest.fixture(scope="module")
def network():
    return trained_network()


def test_the_network_has_the_papers_size(network):
    assert (network.count_params(), network.layers[-1].count_params()) == (64_386, 130)


@pytest.mark.parametrize("step_px", [8, 16, 32, 64, 128])
@pytest.mark.parametrize("runtime", ["compiled", "network"], ids=["cpu", "keras"])
def test_one_pass_equals_window_by_window(network, runtime, step_px):
    from histobench_plugins.tile_cnn.network import folded

    one_pass = import_module(f"histobench_plugins.tile_cnn.{runtime}").one_pass
    rgb = tissue(384)[:256, : 384 if step_px > 8 else 200]
    expected = each_window(network, rgb, step_px)
    assert np.ptp(expected) > 0.05
    assert np.abs(window_scores(one_pass, folded(network), rgb, step_px) - expected).max() < 1e-4


@pytest.mark.parametrize("block_px", [32, 2048])
def test_a_pixels_score_is_the_mean_of_the_windows_that_cover_it(network, tmp_path, block_px):
    slide = slide_of(tmp_path, tissue(384)[:70, :100])
    method = TileCnn(mpp=1.0)
    method.start(Setup("regions", CLASSES, "cpu"))
    method._use(network)
    around = Box(0, 0, 128, 96).grown(96)
    total = np.zeros((around.height, around.width))
    for (row, column), score in np.ndenumerate(each_window(network, slide.read(around, 1.0), 32)):
        total[Box(32 * column, 32 * row, 128, 128).slices] += score
    prediction = predict_slide(method, slide, CLASSES, block_px)
    found = prediction.on_grid(prediction.scores, Box(0, 0, 100, 70), slide.size)
    assert np.abs(found - total[96:166, 96:196] / 16).max() < 1e-4
