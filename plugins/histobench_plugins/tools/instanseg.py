"""InstanSeg. Its models are TorchScript, which is a program, so one runs only if this user has named it."""

import hashlib
import io
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from histobench.api import Context, Device, Nuclei, OpenCase, Positive, Setup, UserError, cache_folder, write_text
from histobench_plugins.tools.base import Tool, downloading, reading

FILE = "instanseg.pt"


@dataclass
class InstanSeg(Tool):
    mpp: Positive = 0.5

    requires = dict.fromkeys(["instanseg", "torch"], "histobench[instanseg]")
    training_data = {"brightfield_nuclei": ("tnbc", "lynsec", "nuinsseg", "ihc_tma", "consep")}
    percentiles = 0.1, 99.9
    definition = "InstanSeg"
    references = (
        (
            "Goldsborough et al. (2024). InstanSeg: an embedding-based instance segmentation algorithm optimized for "
            "accurate, efficient and portable cell segmentation. arXiv:2408.15954."
        ),
    )

    def start(self, setup: Setup) -> Device:
        """On a GPU, the package mixes precisions."""
        import torch
        from torch.jit._serialization import load

        from histobench_plugins.frameworks.torch_device import take_device

        vars(torch.jit).setdefault("load", load)  # torch 2.16 has hidden it, and the package calls it
        self._device = take_device(setup, mixed_precision=False)
        return replace(self._device, precision="float16") if self._device.kind == "cuda" else self._device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        """Only here are the options the user's own. In `load`, they may be those of a record that someone has sent."""
        with context.starting_up():
            source = self.local_model if self.weights else self._downloaded()
            self._open(source if source.is_file() else source / FILE, is_named=True)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / FILE).write_bytes(self._program)

    def load(self, folder: Path, setup: Setup) -> None:
        self._open(folder / FILE, is_named=False)

    def parameter_count(self) -> int:
        return sum(each.numel() for each in self._tool.instanseg.parameters())

    def nuclei_in(self, pixels: np.ndarray) -> Nuclei:
        import torch

        image = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()
        with warnings.catch_warnings(action="ignore"):  # of CUDA's autocast and of sparse tensors, at every tile
            found = self._tool.eval_small_image(image, normalise=False, return_image_tensor=False, target="nuclei")
        return Nuclei.numbered(found[0, 0].int().cpu().numpy())

    def _downloaded(self) -> Path:
        from instanseg.utils.utils import download_model

        folder = Path(os.environ.setdefault("INSTANSEG_BIOIMAGEIO_PATH", str(cache_folder() / "instanseg")))
        with downloading(self.published_name):
            download_model(self.published_name, verbose=False)
        return max((folder / self.published_name).glob(f"*/{FILE}"))

    def _open(self, file: Path, is_named: bool) -> None:
        import instanseg
        from torch.jit._serialization import load

        if not file.is_file():
            raise UserError(f"There is no {FILE} in {file.parent}.")
        self._program = file.read_bytes()
        receipt = cache_folder() / "named-programs" / hashlib.sha256(self._program).hexdigest()
        if not receipt.exists():
            if not is_named:
                raise UserError(
                    "This run's model is a program, and you have not named it on this machine, so it is not run. If "
                    f"you trust it, name it once: give method=instanseg method.weights={file.parent} with a new `out`."
                )
            write_text(receipt, "")
        with reading(file, "InstanSeg"), warnings.catch_warnings(action="ignore", category=FutureWarning):
            network = load(io.BytesIO(self._program), map_location="cpu")
            self._tool = instanseg.InstanSeg(network, self._device.kind, verbosity=0)
            own_mpp = network.pixel_size
        if own_mpp > 0 and not math.isclose(own_mpp, self.mpp, rel_tol=0.01):
            raise UserError(f"This model was trained at {own_mpp:g} µm/px. Give method.mpp={own_mpp:g}.")
