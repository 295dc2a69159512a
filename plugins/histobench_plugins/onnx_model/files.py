"""What an ONNX file holds and refers to."""

import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, _get_all_tensors, uses_external_data

from histobench.api import UserError


def weight_files(file: Path) -> list[Path]:
    """Exporters often put the weights in files beside the network's."""
    names = {ExternalDataInfo(each).location for each in _get_all_tensors(_read(file)) if uses_external_data(each)}
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (file.parent / name).is_file():
            raise UserError(f"{file} keeps its weights in '{name}', which must lie in the same folder.")
    return [file.parent / name for name in sorted(names)]


def parameter_count(file: Path) -> int:
    return sum(math.prod(each.dims) for each in _read(file).graph.initializer)


def _read(file: Path) -> onnx.ModelProto:
    if not file.is_file():
        raise UserError(f"method.file: there is no file {file}.")
    try:
        return onnx.load(file, "protobuf", load_external_data=False)
    except DecodeError:
        raise UserError(f"{file} is not an ONNX file, or it is damaged.") from None
