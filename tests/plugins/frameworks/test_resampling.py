from functools import partial

import pytest
import torch
from torch.nn import functional

from histobench_plugins.frameworks.torch_resampling import RepeatableResampling


@pytest.mark.parametrize(
    "resample",
    [
        torch.nn.AdaptiveAvgPool2d(3),
        torch.nn.AdaptiveAvgPool2d((6, None)),
        torch.nn.UpsamplingBilinear2d(scale_factor=4),
        torch.nn.Upsample(scale_factor=1.5, mode="bilinear"),
        torch.nn.Upsample(scale_factor=2),
        partial(functional.interpolate, size=(13, 4), mode="bilinear"),
        partial(functional.interpolate, size=11, mode="bicubic", antialias=True),
    ],
)
def test_resizing_gives_torchs_values_and_gradients(resample):
    compare(resample, torch.randn(2, 3, 5, 7))


def test_sampling_gives_torchs_values_and_gradients():
    torch.manual_seed(0)
    grid = 2.6 * torch.rand(2, 4, 6, 2) - 1.3
    compare(partial(functional.grid_sample, align_corners=False), torch.randn(2, 3, 5, 7), grid)


def compare(function, *inputs):
    inputs = [each.requires_grad_() for each in inputs]
    expected = function(*inputs)
    with RepeatableResampling():
        found = function(*inputs)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, weights) for each in (found, expected)))
