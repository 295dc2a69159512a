import numpy as np
import pytest
import torch

from histobench.api import IGNORE, Device, Setup, UserError
from histobench.runner.stream import predict_slide
from histobench_plugins.frameworks.torch_device import take_device
from histobench_plugins.segmenter import Segmenter, losses
from scenes import CLASSES, slide_of

RGB = np.random.default_rng(0).integers(0, 256, (75, 110, 3), np.uint8)


def segmenter(probabilities, **options):
    class Fixed(Segmenter):
        network = None

    method = Fixed(window_px=32, **options)
    method._device, method._model = Device(), type("Model", (), {"probabilities": staticmethod(probabilities)})
    return method


@pytest.mark.parametrize("overlap", [0, 0.25, 0.5])
def test_blending_puts_each_windows_scores_on_its_own_pixels(tmp_path, overlap):
    method = segmenter(lambda rgb: rgb[..., :2] / 255, overlap=overlap)
    scores = predict_slide(method, slide_of(tmp_path, RGB), CLASSES, 40).scores
    assert np.allclose(scores[:75, :110], RGB[..., 0] / 255, atol=1e-6)


def test_windows_that_disagree_leave_no_seam_and_ignore_the_block_size(tmp_path):
    method = segmenter(lambda rgb: np.broadcast_to(rgb[:, :1, :1, :2] / 255, (*rgb.shape[:3], 2)), overlap=0.5)
    small, large = (predict_slide(method, slide_of(tmp_path, RGB), CLASSES, side).scores for side in (16, 999))
    assert np.array_equal(small, large)
    assert np.ptp(large) > 0.5 and np.abs(np.diff(large)).max() < 0.07


@pytest.mark.parametrize("loss", [losses.cross_entropy, lambda *pair: losses.dice(*pair, 0)])
def test_ignored_pixels_count_in_no_loss(loss):
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 3, 4, 6, requires_grad=True), torch.randint(3, (2, 4, 6))
    labels[..., 4:] = IGNORE
    assert loss(logits, labels).item() == pytest.approx(loss(logits[..., :4], labels[..., :4]).item())
    nothing = loss(logits, torch.full_like(labels, IGNORE))
    nothing.backward()
    assert nothing.item() == 0 and not logits.grad.any()


def test_a_gpu_that_torch_cannot_use_is_an_error_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert take_device(Setup("regions", CLASSES, "auto"), True).kind == "cpu"
    with pytest.raises(UserError, match="cannot use this GPU"):
        take_device(Setup("regions", CLASSES, "cuda"), True)
