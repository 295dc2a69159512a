"""A segmenter's windows: blended, reduced and fused, against the slow and obvious ways."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
import torch

from histobench.api import Box, Classes, Device, Setup
from histobench.discovery import find
from histobench.inference.stream import predict_slide
from histobench_plugins.frameworks.torch_linear import OneDnnLinear
from histobench_plugins.segmenter import Segmenter
from histobench_plugins.segmenter.fusing import fused
from histobench_plugins.segmenter.network import NetworkOnDevice
from scenes import SETUP, slide_of, whole

RGB = np.random.default_rng(0).integers(0, 256, (75, 110, 3), np.uint8)
THREE = Setup("regions", Classes.of({"stroma": [2], "tumour": [1], "fat": [3]}, "tumour", [0]), "cpu")


class Moody(torch.nn.Conv2d):
    """Its scores depend on the whole window, so that neighbours disagree."""

    def __init__(self, classes):
        torch.manual_seed(0)
        super().__init__(3, classes, 3, padding=1)
        self.batches = []

    def forward(self, pixels):
        self.batches.append(pixels.shape)
        return super().forward(pixels) + 2 * super().forward(pixels)[..., :1, :1]


@dataclass
class Small(Segmenter):
    window_px: int = 16
    mixed_precision: bool = False

    def network(self, classes):
        return Moody(classes)


@dataclass
class Large(Small):
    side_px: int = 32

    def usual_windows(self):
        return self.side_px, 8


class Plain(Small):
    def predict(self, block):
        return super().predict(block)


def started(cls=Small, setup=THREE, batch_px=0, **options):
    method = cls(**options)
    method._model = NetworkOnDevice(method.network(3), method.start(setup))
    method._model.batch_px = batch_px
    return method


def scores_of(method, folder, block_px, rgb=RGB):
    prediction = predict_slide(method, slide_of(folder, rgb), THREE, block_px)
    return whole(prediction.scores, prediction)


@pytest.mark.parametrize("small_share", [0, 0.3], ids=["from beyond the edge", "from the edge"])
@pytest.mark.parametrize("overlap", [0, 0.25, 0.5])
def test_a_pixels_score_is_the_weighted_mean_of_its_windows(tmp_path, overlap, small_share):
    method, slide, rim = started(overlap=overlap, small_share=small_share), slide_of(tmp_path, RGB), int(8 * overlap)
    share = (np.minimum(np.arange(16), np.arange(16)[::-1]) + 0.5) / (2 * rim) if rim else np.ones(16)
    ramp = 3 * share.clip(max=1) ** 2 - 2 * share.clip(max=1) ** 3
    before, spared = (0, 2 * rim) if small_share else (rim, 0)
    total, weight = np.zeros((2, 200, 200))
    for y in range(0, 75 - spared, 16 - 2 * rim):
        for x in range(0, 110 - spared, 16 - 2 * rim):
            rgb = slide.read(Box(x - before, y - before, 16, 16), 1)
            total[y : y + 16, x : x + 16] += method._model.probabilities(rgb[None])[0, 1].numpy() * np.outer(ramp, ramp)
            weight[y : y + 16, x : x + 16] += np.outer(ramp, ramp)
    inside = Box(before, before, 110, 75).slices
    assert np.allclose(scores_of(method, tmp_path, 40), total[inside] / weight[inside], atol=1e-6)


@pytest.mark.parametrize("batch_px", [0, 4096], ids=["singly", "in batches"])
def test_each_window_is_computed_once_and_alike_in_blocks_of_any_size(tmp_path, batch_px):
    methods = {side: started(Large, batch_px=batch_px) for side in (17, 50, 999)}
    first, *others = (scores_of(method, tmp_path, side) for side, method in methods.items())
    assert all(np.array_equal(first, other) for other in others)
    shapes = [method._model.network.batches for method in methods.values()]
    assert set(shapes[0]) == set(shapes[1]) == set(shapes[2])
    assert batch_px or [len(each) for each in shapes] == [5 * 3] * 3
    assert (4 if batch_px else 1, 3, 32, 32) in shapes[0]


def test_a_full_cache_changes_no_score(tmp_path, monkeypatch):
    expected = scores_of(started(), tmp_path, 30)
    monkeypatch.setattr("histobench_plugins.segmenter.blending.CACHE_BYTES", 4000)
    assert np.array_equal(scores_of(started(), tmp_path, 30), expected)


def test_windows_that_disagree_leave_no_seam(tmp_path):
    method = started(window_px=32, overlap=0.5)
    method._model.network.forward = lambda pixels: 3 * pixels[..., :1, :1]
    scores = scores_of(method, tmp_path, 16)
    assert np.ptp(scores) > 0.5 and max(np.abs(np.diff(scores, axis=axis)).max() for axis in (0, 1)) < 0.1


@pytest.mark.parametrize(("small_share", "width"), [(0, 48), (0.3, 32)])
def test_large_windows_are_cut_to_a_small_image(tmp_path, small_share, width):
    method = started(Large, side_px=128, small_share=small_share)
    scores_of(method, tmp_path, 999, RGB[:5, :30])
    assert method._model.network.batches == [(1, 3, 16, width)]


@pytest.mark.parametrize("threshold", [None, 0.2, 0.7])
def test_reducing_on_the_device_gives_the_harnesss_own_labels(tmp_path, threshold):
    found = []
    for cls in Small, Plain:
        method = started(cls)
        method.threshold = threshold
        prediction = predict_slide(method, slide_of(tmp_path, RGB), THREE, 40)
        found.append([whole(read, prediction) for read in (prediction.labels, prediction.scores)])
    assert np.array_equal(*found) and set(np.unique(found[0][0])) == {0, 1, 2}


def test_nuclei_are_the_same_through_either_path_and_any_block(tmp_path):
    setup, found = Setup("nuclei", SETUP.classes, "cpu"), []
    for cls, block_px in (Small, 30), (Small, 999), (Plain, 50):
        prediction = predict_slide(started(cls, setup), slide_of(tmp_path, RGB), setup, block_px)
        found.append(whole(prediction.scores, prediction))
    assert found[0].any() and np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])


def test_a_subclass_that_changes_predict_is_obeyed(tmp_path):
    class Halved(Small):
        def predict(self, block):
            return super().predict(block) / 2

    assert np.array_equal(scores_of(started(Halved), tmp_path, 40), scores_of(started(), tmp_path, 40) / 2)


def test_a_subclass_can_smooth_its_scores_without_seams_between_blocks(tmp_path):
    class Smooth(Small):
        def predict(self, block):
            return cv2.medianBlur(np.ascontiguousarray(super().predict(block)), 5)

    assert np.array_equal(*(scores_of(started(Smooth), tmp_path, block_px) for block_px in (30, 2048)))


def test_flip_averaging_turns_each_flips_scores_back():
    pointwise, wide = (NetworkOnDevice(torch.nn.Conv2d(3, 2, side, padding="same"), Device()) for side in (1, 3))
    assert np.allclose(pointwise.probabilities(RGB[None], True), pointwise.probabilities(RGB[None]), atol=1e-6)
    turned = wide.probabilities(RGB[None, ::-1].copy(), True).flip(2)
    assert np.allclose(turned, wide.probabilities(RGB[None], True), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("unet", {}),
        ("unet", {"encoder": "resnet26d"}),
        ("unet", {"encoder": "mit_b0"}),
        ("unet", {"arguments": {"decoder_attention_type": "scse"}}),
        ("unet", {"arguments": {"decoder_use_norm": False}}),
        ("unet", {"arguments": {"decoder_interpolation": "bilinear"}}),
        ("segformer", {}),
        ("segformer", {"encoder": "resnet18"}),
        ("convnext", {"encoder": "convnext_atto"}),
    ],
)
def test_a_fused_network_gives_the_same_logits_and_leaves_the_first_alone(name, options):
    torch.manual_seed(0)
    network, pixels = find("method", name).load()(**options).network(3).eval(), torch.randn(2, 3, 64, 96)
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                for each in layer.weight, layer.bias, layer.running_mean:
                    each.uniform_(-1, 1)
                layer.running_var.uniform_(0.5, 2)
        expected = network(pixels)
        assert torch.allclose(fused(network)(pixels), expected, atol=1e-4) and expected.std() > 0.05
        assert torch.equal(network(pixels), expected)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs an x86 CPU")
@pytest.mark.parametrize("name", ["vit", "convnext", "segformer", "mask2former"])
def test_onednns_linear_layers_give_torchs_logits(name):
    network, pixels = find("method", name).load()(window_px=64).network(3).eval(), torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        expected = network(pixels)
        with OneDnnLinear():
            assert torch.allclose(network(pixels), expected, rtol=1e-3, atol=1e-4)
