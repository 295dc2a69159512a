"""An ONNX network, between uint8 windows and probabilities."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from histobench.api import Device, Setup, UserError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(double)": "float64"}
TOLERANCE = 0.01


def providers(setup: Setup) -> list[str]:
    if setup.device == "cuda" and CUDA not in onnxruntime.get_available_providers():
        raise UserError("device=cuda, but this ONNX Runtime is for the CPU. Install onnxruntime-gpu in its place.")
    return [CUDA, CPU] if setup.device != "cpu" and CUDA in onnxruntime.get_available_providers() else [CPU]


class Network:
    """`fixed` holds the batch, rows and columns that the file demands, with None for each that is free."""

    def __init__(self, file: Path, setup: Setup, mean: Sequence[float], std: Sequence[float], channels: int) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # blending needs the cores too
        try:
            self._session = onnxruntime.InferenceSession(file, options, providers(setup))
        except UserError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no class
            raise UserError(f"ONNX Runtime cannot load method.file: {str(error)[:300]}") from error
        inputs = self._session.get_inputs()
        sides = [side if isinstance(side, int) and side > 0 else None for each in inputs for side in each.shape]
        if len(inputs) != 1 or len(sides) != 4 or sides[1] not in (3, None) or inputs[0].type not in TYPES:
            found = " and ".join(f"{each.type} of {each.shape}" for each in inputs)
            raise UserError(f"The network must take one input, floats of (n, 3, rows, columns). It takes {found}.")
        self.fixed, self._input, self._channels = (sides[0], sides[2], sides[3]), inputs[0], channels
        self._mean, self._std = (255 * np.array(each, np.float32)[:, None, None] for each in (mean, std))

    @property
    def device(self) -> Device:
        on_gpu = CUDA in self._session.get_providers()
        name = torch.cuda.get_device_name() if on_gpu and torch.cuda.is_available() else "GPU" * on_gpu
        return Device("cuda" if on_gpu else "cpu", name, "onnxruntime", TYPES[self._input.type])

    def gives_logits(self, side_px: int) -> bool:
        """Whether it leaves the range of probabilities on glass, black, or noise in a stain's colours."""
        noise = np.random.default_rng(0).integers([80, 20, 120], 256, (side_px, side_px, 3), np.uint8)
        return not all(_are_probabilities(self._outputs(rgb[None])) for rgb in (noise, noise * 0, noise * 0 + 255))

    def probabilities(self, rgb: np.ndarray, are_logits: bool) -> Tensor:
        """(n, channels, height, width), from (n, height, width, 3) uint8."""
        outputs = self._outputs(rgb)
        if are_logits:
            return outputs.sigmoid() if self._channels == 1 else outputs.softmax(dim=1)
        if not _are_probabilities(outputs):
            raise UserError("The network's outputs are not all from 0 to 1. Give method.outputs=logits.")
        return outputs.clamp(0, 1)

    def _outputs(self, rgb: np.ndarray) -> Tensor:
        """A fixed batch is filled up, and a fixed oblong by mirroring."""
        shape = rgb.shape[:3]
        wanted = [fixed or side for fixed, side in zip(self.fixed, shape, strict=True)]
        filled = np.pad(rgb, [*((0, full - own) for full, own in zip(wanted, shape, strict=True)), (0, 0)], "symmetric")
        pixels = np.ascontiguousarray((filled.transpose(0, 3, 1, 2) - self._mean) / self._std, TYPES[self._input.type])
        try:
            (outputs,) = self._session.run([self._session.get_outputs()[0].name], {self._input.name: pixels})
        except Exception as error:
            raise UserError(
                f"The network fails on {pixels.shape}. Try another method.window_px. {str(error)[:300]}"
            ) from error
        maps = torch.from_numpy(self._checked(outputs, wanted[1:])).float()
        return torch.nn.functional.interpolate(maps, wanted[1:], mode="bilinear")[: shape[0], :, : shape[1], : shape[2]]

    def _checked(self, outputs: np.ndarray, sides: list[int]) -> np.ndarray:
        outputs = outputs[:, None] if outputs.ndim == 3 else outputs
        if outputs.dtype.kind != "f" or outputs.ndim != 4 or outputs.shape[1] != self._channels:
            raise UserError(
                f"method.classes names {self._channels} channels, so the network's first output must be floats of "
                f"(n, {self._channels}, rows, columns). It is {outputs.dtype} of {outputs.shape}."
            )
        stride = round(sides[0] / outputs.shape[2])
        if not stride or any(
            own not in (side // stride, math.ceil(side / stride))
            for side, own in zip(sides, outputs.shape[2:], strict=True)
        ):
            raise UserError(
                f"The network gives a map of {outputs.shape[2:]} for a window of {tuple(sides)}. The map must cover "
                "the whole window, at its resolution or a whole fraction of it. Pad the input inside the network."
            )
        return outputs


def _are_probabilities(outputs: Tensor) -> bool:
    return not (outputs.min() < -TOLERANCE or outputs.max() > 1 + TOLERANCE)
