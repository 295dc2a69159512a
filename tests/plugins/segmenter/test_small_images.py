"""Images that are smaller than a window."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histobench.api import IGNORE, Block, Box, Setup, Size, Slide
from histobench.discovery import find
from histobench.inference.stream import predict_slide
from histobench.slides import SHIFTS
from histobench_plugins.segmenter.small_images import cut_small
from histobench_plugins.segmenter.windows import Windows
from histobench_plugins.stains.normalising import Normalising
from scenes import save, whole
from slow_tile_cnn import tissue
from trainings import train


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([1, 14, 32, 96]), st.sampled_from([0, 24, 48]))
def test_fitted_windows_stay_within_the_slide_and_their_weights_add_up_to_one(width, height, step, overlap):
    windows = Windows(Size(width, height), 96, 96 - overlap, 96, lambda length: length + -length % step)
    total = np.zeros((height + 96, width + 96))
    for window in windows.touching(Box(0, 0, width, height)):
        assert min(window.x, window.y) >= 0 and window.x + window.width < width + step
        total[window.slices] += windows.fade(window)
    assert np.allclose(total[:height, :width], 1, atol=1e-5)


@pytest.mark.parametrize("window_for", [lambda length: length + -length % 14, lambda length: 112])
def test_a_small_training_image_is_padded_as_prediction_pads_it(window_for, tmp_path):
    rgb = np.stack([tissue(112)] * 4)
    pixels, labels = cut_small(rgb, rgb[..., 0] // 2, window_for, np.random.default_rng(0))
    side, window = np.count_nonzero(labels[0, 0] != IGNORE), len(labels[0])
    assert 22 <= side <= 56 and window == window_for(side) and rgb.size / 2 < pixels.size <= rgb.size
    assert np.array_equal(labels[:, :side, :side], pixels[:, :side, :side, 0] // 2)
    alone = Slide(save(tmp_path / "small.png", pixels[0, :side, :side]), 1)
    assert np.array_equal(alone.read(Box(0, 0, window, window), 1), pixels[0])


@pytest.mark.parametrize(
    ("name", "options", "most_px"),
    [
        ("vit", {"window_px": 112, "depth": 1}, 42 * 56),
        ("probe", {"window_px": 112, "depth": 1, "views": 0.5}, 42 * 56),
        ("unet", {}, 64 * 64),
    ],
)
def test_a_small_image_costs_a_small_window(name, options, most_px, tmp_path):
    method = find("method", name).load()(pretrained=False, mpp=2, batch=2, validations=1, small_share=1, **options)
    train(method, tmp_path, steps=1)
    network, seen = method._network if name == "probe" else method._model.network, []
    next(each for each in network.encoder.modules() if type(each).__name__ == "Conv2d").register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0][:, 0].numel())
    )
    if name != "probe":
        method._model._fused = network.eval()
    setup = Setup("regions", find("dataset", "phantom").load()(patients=6, size_px=320).load().classes, "cpu")
    prediction = predict_slide(method, Slide(save(tmp_path / "small.png", tissue(64)[:35, :50]), 2), setup, 2048)
    assert seen == [most_px] and whole(prediction.scores, prediction).shape == (35, 50)


@pytest.mark.parametrize("encoder", ["halonet26t", "swin_tiny_patch4_window7_224"])
def test_an_encoder_that_needs_large_windows_gets_whole_ones(encoder):
    assert find("method", "unet").load()(encoder=encoder, window_px=256).window_for(40) == 256


@pytest.mark.parametrize(("options", "is_scaled"), [({}, True), ({"checkpoint": Path("theirs.pt")}, False)])
def test_a_dense_slide_is_scaled_to_look_like_a_pale_one_unless_the_weights_are_from_elsewhere(
    options, is_scaled, tmp_path
):
    method, seen = find("method", "unet").load()(scale_density="auto", **options), []
    for name, rgb in ("pale", tissue(128)), ("dense", SHIFTS["stain_dense"](tissue(128), 1)):
        Normalising.look(method, Slide(save(tmp_path / f"{name}.png", rgb), 1))
        seen.append(method.pixels_of(Block(rgb, Box(0, 0, 128, 128), 1, Size(128, 128))).mean())
    assert (abs(seen[0] - seen[1]) < 3) == is_scaled
