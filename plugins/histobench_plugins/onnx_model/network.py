"""An ONNX network, between uint8 windows and probabilities."""

from typing import Any

import cv2
import numpy as np
from scipy import special

from histobench.api import Device, UserError
from histobench_plugins.frameworks.onnx_sessions import CUDA
from histobench_plugins.onnx_model.coverage import cropped_px

TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}
TOLERANCE = 0.01


class Network:
    """`fixed` holds the batch, rows and columns that the file demands, with None for each that is free."""

    def __init__(self, session: Any, output: str | int | None, mean: Any, std: Any, channels: int) -> None:
        inputs = session.get_inputs()
        sides = [side if isinstance(side, int) and side > 0 else None for each in inputs for side in each.shape]
        self._is_channels_last = sides[3:] == [3] and sides[1] != 3
        if self._is_channels_last:
            sides.insert(1, sides.pop())
        if len(inputs) != 1 or len(sides) != 4 or sides[1] not in (3, None) or inputs[0].type not in TYPES:
            found = " and ".join(f"{each.type} of {each.shape}" for each in inputs)
            raise UserError(
                "The network must take one input, floats or bytes of (n, 3, rows, columns) or (n, rows, columns, 3). "
                f"It takes {found}."
            )
        self._session, self._channels = session, channels
        self._input, self._output = inputs[0], _output_name(session, output)
        self.fixed = sides[0], sides[2], sides[3]
        self._mean, self._std = (255 * np.array(each, np.float32).reshape(-1, 1, 1) for each in (mean, std))

    @property
    def device(self) -> Device:
        kind = "cuda" if CUDA in self._session.get_providers() else "cpu"
        return Device(kind, "", "onnxruntime", TYPES[self._input.type].replace("uint8", "float32"))

    def crop_px(self, side_px: int) -> int:
        rows, columns = (fixed or side_px for fixed in self.fixed[1:])
        return cropped_px(lambda rgb: self.maps(rgb[None])[0], rows, columns)

    def gives_logits(self, side_px: int) -> bool:
        """Whether it leaves the range of probabilities on glass, black, or noise in a stain's colours."""
        noise = np.random.default_rng(0).integers([80, 20, 120], 256, (side_px, side_px, 3), np.uint8)
        return not all(_are_probabilities(self.maps(rgb[None])) for rgb in (noise, noise * 0, noise * 0 + 255))

    def probabilities(self, rgb: np.ndarray, are_logits: bool, crop_px: int) -> np.ndarray:
        """(n, channels, height, width), from (n, height, width, 3) uint8 with `crop_px` more on every side."""
        covered = [(fixed or side) - 2 * crop_px for fixed, side in zip(self.fixed[1:], rgb.shape[1:3], strict=True)]
        maps = self.maps(rgb)
        if list(maps.shape[2:]) != covered:
            maps = np.array([[cv2.resize(plane, covered[::-1]) for plane in planes] for planes in maps])
        maps = maps[: len(rgb), :, : rgb.shape[1] - 2 * crop_px, : rgb.shape[2] - 2 * crop_px]
        if are_logits:
            return special.expit(maps) if self._channels == 1 else special.softmax(maps, axis=1)
        if not _are_probabilities(maps):
            raise UserError("The network's outputs are not all from 0 to 1. Give method.outputs=logits.")
        return maps.clip(0, 1)

    def maps(self, rgb: np.ndarray) -> np.ndarray:
        """At the network's own size. A fixed batch is filled up, and a fixed oblong by mirroring."""
        filling = [(0, (fixed or side) - side) for fixed, side in zip(self.fixed, rgb.shape[:3], strict=True)]
        # Planes are scaled several times as fast as pixels of three values.
        pixels = np.ascontiguousarray(np.pad(rgb, [*filling, (0, 0)], "symmetric").transpose(0, 3, 1, 2))
        kind = TYPES[self._input.type]
        if kind != "uint8":  # a network that takes bytes scales them itself
            pixels = (pixels - self._mean) / self._std
        pixels = np.ascontiguousarray(pixels.transpose(0, 2, 3, 1) if self._is_channels_last else pixels, kind)
        try:
            (outputs,) = self._session.run([self._output], {self._input.name: pixels})
        except Exception as error:
            raise UserError(
                f"The network fails on {pixels.shape}. Try another method.window_px. {str(error)[:300]}"
            ) from error
        return self._by_channel(np.asarray(outputs)).astype(np.float32, copy=False)

    def _by_channel(self, outputs: np.ndarray) -> np.ndarray:
        """(n, channels, rows, columns), from scores with their channels first or last, or from class numbers."""
        maps = outputs[:, None] if outputs.ndim == 3 else outputs
        could_be_channels = [side in (1, self._channels) for side in maps.shape]
        if could_be_channels[3:] == [True] and (self._is_channels_last or not could_be_channels[1]):
            maps = maps.transpose(0, 3, 1, 2)
        if maps.ndim == 4 and maps.shape[1] == self._channels:
            return maps if maps.dtype.kind == "f" else maps.astype(np.float32)
        if maps.ndim == 4 and maps.shape[1] == 1 and np.isin(maps, np.arange(self._channels)).all():
            return (maps == np.arange(self._channels)[:, None, None]).astype(np.float32)
        raise UserError(
            f"method.classes names {self._channels} channels, so the network must give scores of (n, {self._channels}, "
            f"rows, columns), or class numbers from 0 to {self._channels - 1}. It gives {outputs.dtype} of "
            f"{outputs.shape}."
        )


def _output_name(session: Any, output: str | int | None) -> str:
    names = [each.name for each in session.get_outputs()]
    if str(output) in names:
        return str(output)
    if isinstance(output, int) and 0 <= output < len(names):
        return names[output]
    if output is None and len(names) == 1:
        return names[0]
    problem = "The network has several outputs" if output is None else f"The network has no output '{output}'"
    raise UserError(f"{problem}. Choose with {' or '.join(f'method.output={name}' for name in names)}")


def _are_probabilities(outputs: np.ndarray) -> bool:
    return not (outputs.min() < -TOLERANCE or outputs.max() > 1 + TOLERANCE)
