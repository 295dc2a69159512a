"""What an ONNX file holds and refers to."""

import json
import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, _get_all_tensors, uses_external_data

from histobench.api import EXPORT_FORMAT, EXPORT_KEY, INPUT, OUTPUT, TOKENS, Design, UserError


def weight_files(file: Path) -> list[Path]:
    """Exporters often put the weights in files beside the network's."""
    names = {ExternalDataInfo(each).location for each in _get_all_tensors(_read(file)) if uses_external_data(each)}
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (file.parent / name).is_file():
            raise UserError(f"{file} keeps its weights in '{name}', which must lie in the same folder.")
    return [file.parent / name for name in sorted(names)]


def design_of(file: Path) -> Design | None:
    """What a file that histobench has exported says of itself."""
    stated = {each.key: each.value for each in _read(file).metadata_props}
    if EXPORT_KEY not in stated:
        return None
    if stated[EXPORT_KEY] != str(EXPORT_FORMAT):
        raise UserError(f"{file} was exported by a later histobench. Upgrade this one.")
    try:
        return Design(**{key: json.loads(value) for key, value in stated.items() if key in Design.model_fields})
    except ValueError as error:
        raise UserError(f"The metadata of {file} has been damaged. Export the model again.") from error


def halves(file: Path) -> list[bytes]:
    """An exported network up to its tokens, and from them on."""
    extractor = onnx.utils.Extractor(_read(file))
    return [extractor.extract_model(*ends).SerializeToString() for ends in [([INPUT], [TOKENS]), ([TOKENS], [OUTPUT])]]


def parameter_count(file: Path) -> int:
    return sum(math.prod(each.dims) for each in _read(file).graph.initializer)


def _read(file: Path) -> onnx.ModelProto:
    if not file.is_file():
        raise UserError(f"method.file: there is no file {file}.")
    try:
        return onnx.load(file, "protobuf", load_external_data=False)
    except DecodeError:
        raise UserError(f"{file} is not an ONNX file, or it is damaged.") from None
