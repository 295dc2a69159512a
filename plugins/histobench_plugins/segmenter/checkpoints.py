"""A whole network's weights, as a user's own training saved them."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from histobench.api import UserError

Weights = dict[str, Tensor]
HOW_TO_SAVE = "Save them with safetensors, or with torch.save(network.state_dict(), …)."


class _PassedOver:
    """Stands for each object that is not a tensor, such as a NumPy score or a training's settings."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def fill(network: nn.Module, path: Path, key: str | None = None) -> None:
    """The weights may lie under any keys or prefix. If several networks do, `key` names one."""
    wanted = network.state_dict()
    weights = _chosen(_networks(_read(path), next(iter(wanted))), path, key)
    for name in sorted(wanted.keys() | weights.keys()):
        theirs, ours = (tuple(each[name].shape) if name in each else "absent" for each in (weights, wanted))
        if theirs != ours:
            raise UserError(
                f"method.checkpoint does not fit this network: {name} is {theirs} in the file, and {ours} here. Give "
                "the method and encoder that it was trained with, and its channels as method.checkpoint_classes."
            )
    network.load_state_dict(weights)


def _read(path: Path) -> Weights:
    """Every tensor, with the keys above it joined by dots. Nothing in the file is executed."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        others = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        with torch.serialization.safe_globals([(_PassedOver, name) for name in others]):
            tensors = dict(_tensors(torch.load(path, "cpu", weights_only=True)))
    except Exception as error:  # each format has errors of its own
        cause = type(error).__name__
        raise UserError(
            f"method.checkpoint: {path} cannot be read as weights alone ({cause}). {HOW_TO_SAVE}"
        ) from error
    if not tensors:
        raise UserError(f"method.checkpoint: {path} does not hold the weights alone. {HOW_TO_SAVE}")
    return tensors


def _tensors(saved: Any, *keys: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(saved, Tensor):
        yield ".".join(keys), saved
    elif isinstance(saved, Mapping | list | tuple):
        for key, each in saved.items() if isinstance(saved, Mapping) else enumerate(saved):
            yield from _tensors(each, *keys, str(key))


def _networks(tensors: Weights, first: str) -> dict[str, Weights]:
    """By prefix, each set of weights that has one named `first`. A weight goes to the longest prefix that it has."""
    prefixes = [name.removesuffix(first) for name in tensors if f".{name}".endswith(f".{first}")] or [""]
    networks: dict[str, Weights] = {prefix: {} for prefix in sorted(prefixes, key=len, reverse=True)}
    for name, each in tensors.items():
        if (prefix := next(filter(name.startswith, networks), None)) is not None:
            networks[prefix][name.removeprefix(prefix)] = each
    return {prefix.removesuffix(".") or ".": networks[prefix] for prefix in prefixes}


def _chosen(networks: Mapping[str, Weights], path: Path, key: str | None) -> Weights:
    if key and key in networks:
        return networks[key]
    named = [weights for prefix, weights in networks.items() if not key or f".{key}." in f".{prefix}."]
    if not named or not all(_are_equal(named[0], each) for each in named[1:]):
        choices = " or ".join(f"method.checkpoint_key={prefix}" for prefix in networks)
        problem = "holds several networks" if named else f"has no network under '{key}'"
        raise UserError(f"method.checkpoint: {path} {problem}. Choose with {choices}")
    return named[0]


def _are_equal(one: Weights, other: Weights) -> bool:
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)
