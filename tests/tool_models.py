"""Small models of dark discs, in each outside tool's own format."""

import json
import sys
import warnings
from types import SimpleNamespace
from unittest import mock

import cv2
import numpy as np
import torch
from torch import nn

from discs import discs


class NearAndDark(nn.Module):
    def forward(self, features):
        return 20 * (features[:, 2:3] - 0.5) - 0.2 * features[:, :2].square().sum(1, keepdim=True)


class Darkness(nn.Module):
    """No offsets, the darkness as the features, and its blur as the seeds."""

    def __init__(self):
        super().__init__()
        self.pixel_classifier, self.blur = NearAndDark(), nn.Conv2d(1, 1, 17, padding=8, bias=False)
        bell = cv2.getGaussianKernel(17, 4)
        self.blur.weight.data[0, 0] = torch.from_numpy(bell @ bell.T)

    def forward(self, pixels):
        dark = 1 - pixels.mean(1, keepdim=True)
        return torch.cat([0 * dark, 0 * dark, dark, dark, 30 * (self.blur(dark) - 0.5)], 1)


def write_instanseg(folder):
    """The package's own post-processing, scripted as its published models are."""
    from torch.jit import _script, _serialization, _trace

    with (
        mock.patch.multiple(torch.jit, script=_script.script, trace=_trace.trace, create=True),
        warnings.catch_warnings(action="ignore"),
    ):
        sys.modules.setdefault("seaborn", mock.Mock())  # only its plots need that
        from instanseg.utils.loss.instanseg_loss import InstanSeg_Torchscript

        folder.mkdir(parents=True)
        _serialization.save(_script.script(InstanSeg_Torchscript(Darkness(), pixel_size=0.5)), folder / "instanseg.pt")
    return folder


def small_cellpose():
    """While this lasts, the package's encoder of 300 million weights has no blocks and few channels."""
    from cellpose import vit
    from segment_anything.modeling import ImageEncoderViT

    def small(_):
        return SimpleNamespace(image_encoder=ImageEncoderViT(embed_dim=32, depth=0, out_chans=32))

    return mock.patch.object(vit, "sam_model_registry", {"vit_l": small})


def write_cellpose(folder):
    from cellpose import dynamics, transforms, vit

    torch.manual_seed(0)
    network, (rgb, ids) = vit.CPSAM(rdrop=0), discs(256, 256, seed=99)
    flows = torch.from_numpy(dynamics.labels_to_flows([ids])[0])
    pixels = torch.from_numpy(transforms.normalize_img(rgb.astype(np.float32))).permute(2, 0, 1)
    optimiser = torch.optim.Adam([*network.encoder.neck.parameters(), *network.out.parameters()], 0.01)
    for step in range(300):
        shift = (step % 8, step // 8 % 8)
        said, wanted = network(pixels.roll(shift, (1, 2))[None])[0][0], flows.roll(shift, (1, 2))
        loss = (said[:2] - 5 * wanted[2:]).square().mean() + nn.BCEWithLogitsLoss()(said[2], wanted[1])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    folder.mkdir(parents=True)
    network.save_model(folder / "mine")
    return folder


def write_stardist(folder):
    import keras
    from csbdeep.utils import normalize
    from stardist.models import Config2D, StarDist2D

    keras.utils.set_random_seed(0)
    small = {"unet_n_depth": 1, "unet_n_filter_base": 8, "net_conv_after_unet": 16, "train_tensorboard": False}
    training = {"train_patch_size": (64, 64), "train_learning_rate": 0.01}
    model = StarDist2D(Config2D(n_channel_in=3, grid=(2, 2), **small, **training), folder.name, folder.parent)
    rgb, ids = discs(256, 256, seed=99)
    examples = [normalize(rgb)] * 4, [ids] * 4
    model.train(*examples, validation_data=examples, epochs=1, steps_per_epoch=150, seed=0)
    (folder / "thresholds.json").write_text(json.dumps({"prob": 0.55, "nms": 0.3}))
    return folder
