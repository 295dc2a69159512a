from importlib import import_module

import numpy as np
import pytest

from histobench.api import Box, UserError
from histobench.discovery.options import build
from histobench.inference.stream import predict_slide
from histobench.training.context import FitContext
from histobench_plugins.tile_cnn import TileCnn
from histobench_plugins.tile_cnn.sliding import window_scores
from scenes import CLASSES, SETUP, slide_of
from slow_tile_cnn import assert_normalisations_agree, each_window, tissue, trained_network, windows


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
    assert np.abs(np.asarray(window_scores(one_pass, folded(network), rgb, step_px)) - expected).max() < 1e-4


@pytest.mark.parametrize("block_px", [32, 2048])
def test_a_pixels_score_is_the_mean_of_the_windows_that_cover_it(network, tmp_path, block_px):
    slide = slide_of(tmp_path, tissue(384)[:70, :100])
    method = TileCnn(mpp=1.0)
    method.start(SETUP)
    method.use(network)
    around = Box(0, 0, 128, 96).grown(96)
    total = np.zeros((around.height, around.width))
    for (row, column), score in np.ndenumerate(each_window(network, slide.read(around, 1.0), 32)):
        total[Box(32 * column, 32 * row, 128, 128).slices] += score
    prediction = predict_slide(method, slide, SETUP, block_px)
    found = prediction.scores(Box(0, 0, 100, 70), slide.size)
    assert np.abs(found - total[96:166, 96:196] / 16).max() < 1e-4


def test_tiles_side_by_side_get_the_scores_that_keras_gives_each(network):
    method = TileCnn()
    method.start(SETUP)
    method.use(network)
    tiles = windows(tissue(384), 64).reshape(-1, 128, 128, 3)
    expected = network.predict(tiles.astype(np.float32), verbose=0)[:, 1]
    assert np.ptp(expected) > 0.05 and np.abs(method.classify(tiles) - expected).max() < 1e-4


def test_the_loss_on_val_is_the_cross_entropy_of_the_labelled_tiles(network):
    from histobench_plugins.tile_cnn.training import Training

    method = TileCnn()
    method.start(SETUP)
    method.use(network)
    training = Training(method, FitContext("regions", CLASSES, "cpu", 0, 1, None, method), method.use, method.classify)
    tiles = windows(tissue(384), 128).reshape(-1, 128, 128, 3)[:3]
    labels = np.broadcast_to(np.array([0, 1, 255], np.uint8)[:, None, None], (3, 128, 128))
    (_, target), (rest, _), _ = network.predict(tiles.astype(np.float32), verbose=0)
    assert training._loss_on(tiles, labels) == pytest.approx(-np.log([target, rest]).mean(), abs=1e-3)


def test_plain_keras_opens_the_saved_model(network, tmp_path):
    import keras

    method = TileCnn()
    method.use(network)
    method.save(tmp_path)
    opened = keras.saving.load_model(tmp_path / "model.keras")
    assert np.array_equal(each_window(opened, tissue(256), 64), each_window(network, tissue(256), 64))


@pytest.mark.parametrize("name", ["ce", "focal", "dice", "tversky", "lovasz"])
def test_the_keras_losses_equal_the_segmenters_and_skip_unlabelled_tiles(network, name):
    import torch

    from histobench_plugins.frameworks.keras_losses import weighted_sum
    from histobench_plugins.segmenter import losses

    rng = np.random.default_rng(0)
    logits, labels = (
        torch.tensor(rng.normal(size=(9, 2)), dtype=torch.float32),
        np.array([0, 1, 1, 0, 0, 1, 0, 255, 255]),
    )
    expected = losses.weighted_sum({name: 2}, logits[..., None, None], torch.tensor(labels)[:, None, None], 1)
    found = weighted_sum({name: 2})((labels[:, None] == [0, 1]).astype(np.float32), logits.softmax(1).numpy())
    assert float(found) == pytest.approx(expected.item(), abs=1e-5)


def test_fused_normalisation_trains_as_that_of_keras_does(network):
    assert_normalisations_agree()


def test_an_empty_list_of_scales_is_refused():
    with pytest.raises(UserError, match=r"method\.scales=\[\] is not valid"):
        build(TileCnn, {"scales": []}, "method")
