"""A plugin's fields as options: their defaults, their checking, and their values as plain data."""

import dataclasses
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pydantic
from pydantic_core import to_jsonable_python

from histobench.errors import UserError, suggestion
from histobench.files import content_digest, digest

REQUIRED = "???"  # Hydra's own mark
INPUT_FILES = "*"
"""In a record, it stands for the files that no option names."""


def defaults(cls: type) -> dict[str, Any]:
    return {field.name: to_jsonable_python(_default(field)) for field in _fields(cls)}


def settings(plugin: Any) -> dict[str, Any]:
    """Every option of a built plugin, as JSON-like data."""
    return {field.name: to_jsonable_python(getattr(plugin, field.name)) for field in _fields(type(plugin))}


def predict_options(cls: type) -> set[str]:
    return {field.name for field in _fields(cls) if field.metadata.get("predict_only")}


def path_options(cls: type) -> set[str]:
    """Each names one file or folder. A collection of paths is refused, because its files would not be tracked."""
    hints = {name: hint for name, hint in _hints(cls).items() if Path in (hint, *typing.get_args(hint))}
    for name, hint in hints.items():
        if typing.get_origin(hint) in (list, tuple, set, dict, Sequence):
            raise UserError(f"{cls.__name__}.{name} holds several paths. Make it one Path, which can be a folder.")
    return set(hints)


def path_digests(cls: type, options: Mapping[str, Any]) -> dict[str, str]:
    """For each of these options that names an existing file or folder, a digest of what that holds."""
    paths = {name: Path(options[name]) for name in sorted(path_options(cls)) if options.get(name)}
    return {name: content_digest(path) for name, path in paths.items() if path.exists()}


def input_digests(paths: Sequence[Path]) -> dict[str, str]:
    """As `path_digests`, for a method's `input_files`. They have one digest together."""
    return {INPUT_FILES: digest(list(map(content_digest, paths)))} if paths else {}


def stored_paths(cls: type) -> set[str]:
    """The options whose files are kept with a model."""
    unstored = {field.name for field in _fields(cls) if field.metadata.get("unstored")}
    return path_options(cls) - predict_options(cls) - unstored


def build(cls: type, options: Mapping[str, Any], key: str) -> Any:
    """Check the options and construct the plugin. `key`, such as "method", is how messages name them."""
    known = defaults(cls)
    if unknown := [name for name in options if name not in known]:
        raise UserError(f"Unknown option {key}.{unknown[0]} for {cls.__name__}. {suggestion(unknown[0], known)}")
    values = {}
    for name, value in (known | dict(options)).items():
        if value == REQUIRED:
            raise UserError(f"{cls.__name__} needs {key}.{name}=…")
        try:
            checked = _adapter(cls, name).validate_python(value)
        except pydantic.ValidationError as invalid:
            raise UserError(f"{key}.{name}={value} is not valid. {invalid.errors()[0]['msg']}.") from None
        values[name] = checked.expanduser().absolute() if isinstance(checked, Path) else checked
    return cls(**values)


def _fields(cls: type) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(cls) if field.init]


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return REQUIRED if field.default is dataclasses.MISSING else field.default


@cache
def _hints(cls: type) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(cls, include_extras=True)
    except NameError as error:
        raise UserError(f"The types of {cls.__name__}'s fields must be imported when it runs: {error}.") from error
    return {field.name: hints[field.name] for field in _fields(cls)}


@cache
def _adapter(cls: type, name: str) -> pydantic.TypeAdapter[Any]:
    try:
        return pydantic.TypeAdapter(_hints(cls)[name])
    except pydantic.PydanticSchemaGenerationError as error:
        raise UserError(
            f"{cls.__name__}.{name} is a field, and so an option. Make it plain data, or set it in `fit`."
        ) from error
