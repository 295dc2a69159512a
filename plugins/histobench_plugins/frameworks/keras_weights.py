"""Keras's weights as plain arrays. Its own files describe code, so a run is never loaded from one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy


def save_arrays(arrays: Sequence[np.ndarray], path: Path) -> None:
    safetensors.numpy.save_file({str(index): np.array(each, order="C") for index, each in enumerate(arrays)}, path)


def load_arrays(path: Path) -> list[np.ndarray]:
    arrays = safetensors.numpy.load_file(path)
    return [arrays[str(index)] for index in range(len(arrays))]
