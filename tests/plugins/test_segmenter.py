from functools import partial

import numpy as np
import pytest
import torch

from histobench.api import IGNORE, Device, Setup, UserError
from histobench.discovery import build, find
from histobench.runner.stream import predict_slide
from histobench_plugins.frameworks.torch_device import take_device
from histobench_plugins.loss_sums import loss_weights
from histobench_plugins.schedules import rate_share
from histobench_plugins.segmenter import Segmenter, losses, pyramids
from histobench_plugins.segmenter.matching import Proposals, matching_loss
from histobench_plugins.segmenter.model import Model
from scenes import CLASSES, SETUP, slide_of, whole

RGB = np.random.default_rng(0).integers(0, 256, (75, 110, 3), np.uint8)


def segmenter(probabilities, **options):
    class Fixed(Segmenter):
        network = None

    method = Fixed(window_px=32, **options)
    method.start(SETUP)
    method._model = type("Model", (), {"probabilities": lambda rgb, flip_average: probabilities(rgb)})
    return method


def scores_of(method, folder, block_px):
    prediction = predict_slide(method, slide_of(folder, RGB), SETUP, block_px)
    return whole(prediction.scores, prediction)


@pytest.mark.parametrize("overlap", [0, 0.25, 0.5])
def test_blending_puts_each_windows_scores_on_its_own_pixels(tmp_path, overlap):
    method = segmenter(lambda rgb: rgb[..., :2] / 255, overlap=overlap)
    assert np.allclose(scores_of(method, tmp_path, 40), RGB[..., 0] / 255, atol=1e-6)


def test_windows_that_disagree_leave_no_seam_and_ignore_the_block_size(tmp_path):
    method = segmenter(lambda rgb: np.broadcast_to(rgb[:, :1, :1, :2] / 255, (*rgb.shape[:3], 2)), overlap=0.5)
    small, large = (scores_of(method, tmp_path, side) for side in (16, 999))
    assert np.array_equal(small, large)
    assert np.ptp(large) > 0.5 and np.abs(np.diff(large)).max() < 0.07


def test_flip_averaging_turns_each_flips_scores_back():
    pointwise = Model(torch.nn.Conv2d(3, 2, 1), Device())
    assert np.allclose(pointwise.probabilities(RGB[None], True), pointwise.probabilities(RGB[None]), atol=1e-6)
    averaged = partial(Model(torch.nn.Conv2d(3, 2, 3, padding=1), Device()).probabilities, flip_average=True)
    assert np.allclose(averaged(RGB[None, ::-1])[:, ::-1], averaged(RGB[None]), atol=1e-6)


def batch():
    torch.manual_seed(0)
    return torch.randn(2, 3, 4, 6, requires_grad=True), torch.randint(3, (2, 4, 6))


@pytest.mark.parametrize("name", losses.LOSSES)
def test_ignored_pixels_count_in_no_loss(name):
    (logits, labels), loss = batch(), partial(losses.weighted_sum, {name: 1}, target=0)
    labels[..., 4:] = IGNORE
    assert loss(logits, labels).item() == pytest.approx(loss(logits[..., :4], labels[..., :4]).item())
    nothing = loss(logits, torch.full_like(labels, IGNORE))
    nothing.backward()
    assert nothing.item() == 0 and not logits.grad.any()


def test_losses_and_their_sums_agree_with_the_libraries():
    from segmentation_models_pytorch import losses as smp

    logits, labels = batch()
    entropy = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    expected = {
        "ce": entropy.mean(),
        "focal": ((1 - (-entropy).exp()) ** 2 * entropy).mean(),
        "dice": smp.DiceLoss("multiclass", smooth=0.5)(logits, labels),
        "target_dice": smp.DiceLoss("multiclass", classes=[1], smooth=0.5)(logits, labels),
        "tversky": smp.TverskyLoss("multiclass", alpha=0.3, beta=0.7, smooth=0.5)(logits, labels),
        "lovasz": smp.LovaszLoss("multiclass")(logits, labels),
    }
    expected["ce + 0.5*dice"] = expected["ce"] + expected["dice"] / 2
    for text, value in expected.items():
        found = losses.weighted_sum(loss_weights(text, losses.LOSSES), logits, labels, 1)
        assert found.item() == pytest.approx(value.item(), abs=1e-5), text


@pytest.mark.parametrize("text", ["", "dise", "ce-dice", "ce+", "0*ce"])
def test_a_loss_that_makes_no_sense_is_refused(text):
    with pytest.raises(UserError, match=r"method\.loss"):
        loss_weights(text, losses.LOSSES)


def test_the_matching_loss_finds_the_right_queries_and_honours_ignored_pixels():
    labels = torch.tensor([0] * 3 + [1] * 3 + [IGNORE] * 2).repeat(1, 8, 1)
    masks = 40.0 * torch.stack([labels == 9, labels == 1, labels == 0], dim=1) - 20
    classes = 20 * torch.eye(3)[None, [2, 1, 0]]
    assert matching_loss([Proposals(classes, masks)], labels) < 1e-3
    assert matching_loss([Proposals(classes, masks.where(labels != IGNORE, 20))], labels) < 1e-3
    assert matching_loss([Proposals(classes, masks.flip(1))], labels) > 1
    assert matching_loss([Proposals(classes, masks)], torch.full_like(labels, IGNORE)) == 0


def test_one_cycle_rises_and_falls_and_a_constant_rate_stays():
    rates = [rate_share("one_cycle", step, 100) for step in range(1, 101)]
    assert np.argmax(rates) == 10 and max(rates[0], rates[-1]) < 0.06 and rate_share("constant", 1, 100) == 1


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        (name, preset)
        for name in ("segformer", "poolformer", "convnext", "fcn")
        for preset in find("method", name).load().presets
    ],
)
def test_every_size_names_a_real_encoder(name, preset):
    cls = find("method", name).load()
    method = build(cls, cls.all_presets()[preset], "method")
    name, *_ = pyramids._for_smp(method.encoder, False, 128)
    assert name.removeprefix("tu-") == method.encoder


def test_mask2former_takes_a_swin_encoder():
    cls = find("method", "mask2former").load()
    method = cls(encoder=cls.presets["swin_t"]["encoder"], window_px=64)
    assert method.network(3)(torch.zeros(1, 3, 64, 64)).shape == (1, 3, 16, 16)


def test_a_gpu_that_torch_cannot_use_is_an_error_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert take_device(Setup("regions", CLASSES, "auto"), True).kind == "cpu"
    with pytest.raises(UserError, match="cannot use this GPU"):
        take_device(Setup("regions", CLASSES, "cuda"), True)
