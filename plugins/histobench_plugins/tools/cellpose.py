"""Cellpose-SAM. Its files are read as weights alone."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histobench.api import Context, Device, Nuclei, OpenCase, Setup, UserError
from histobench_plugins.tools.base import Tool, downloading, reading

FILE = "cellpose.pt"
HISTOLOGY = ("tnbc", "monuseg", "monusac", "cryonuseg", "nuinsseg", "cpm", "lynsec", "ihc_tma", "conic", "pannuke")


@dataclass
class Cellpose(Tool):
    mixed_precision: bool = True

    requires = dict.fromkeys(["cellpose", "torch"], "histobench[cellpose]")
    training_data = {"cpsam_v2": HISTOLOGY, "cpsam": HISTOLOGY}
    percentiles = 1, 99
    definition = "Cellpose-SAM"
    references = (
        "Pachitariu et al. (2025). Cellpose-SAM: superhuman generalization for cellular segmentation. bioRxiv.",
    )

    @property
    def local_model(self) -> Path:
        """A file; or in a folder, the published model or else the only file."""
        if (path := super().local_model).is_file():
            return path
        if (path / self.published_name).is_file():
            return path / self.published_name
        files = [each for each in path.iterdir() if each.is_file() and not each.name.startswith(".")]
        if len(files) != 1:
            raise UserError(f"{path} holds {len(files)} files. Give the model's own as method.weights.")
        return files[0]

    def start(self, setup: Setup) -> Device:
        """The package has bfloat16, and no float16."""
        from histobench_plugins.frameworks.torch_device import take_device

        self._device = take_device(setup, self.mixed_precision)
        if self._device.precision == "float16":
            self._device = take_device(setup, mixed_precision=False)
        return self._device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        with context.starting_up():
            self._open(self.local_model if self.weights else self._downloaded())

    def save(self, folder: Path) -> None:
        super().save(folder)
        shutil.copyfile(self._file, folder / FILE)

    def load(self, folder: Path, setup: Setup) -> None:
        self._open(folder / FILE)

    def parameter_count(self) -> int:
        return sum(each.numel() for each in self._tool.net.parameters())

    def nuclei_in(self, pixels: np.ndarray) -> Nuclei:
        return Nuclei.numbered(self._tool.eval(pixels, channel_axis=2, normalize=False)[0])

    def _downloaded(self) -> Path:
        from cellpose.models import cache_model_path

        with downloading(self.published_name):
            return Path(cache_model_path(self.published_name))

    def _open(self, file: Path) -> None:
        """Left to itself, the package would fetch its default for a missing file, and leave missing weights random."""
        import torch
        from cellpose.models import CellposeModel

        self._file = file
        device = torch.device(self._device.kind)
        with reading(file, "Cellpose"):
            saved = {name.removeprefix("module.") for name in torch.load(file, "cpu", weights_only=True, mmap=True)}
            self._tool = CellposeModel(
                pretrained_model=str(file), device=device, use_bfloat16=self._device.precision == "bfloat16"
            )
        if missing := [name for name, each in self._tool.net.named_parameters() if each.ndim > 1 and name not in saved]:
            raise UserError(f"{file} is no whole model of Cellpose: it lacks {missing[0]}.")
