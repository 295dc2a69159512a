"""What it takes to build an encoder, as plain data. It is saved with a model, so loading one needs no hub."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download

from histobench.api import UserError


def design_of(encoder: str, weights: Path | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """timm's `architecture` and `arguments`, or transformers' `config`; and `mean` and `std` where they are known.

    What timm says of an architecture holds for its own weights, and not for those in a file.
    """
    if weights and not weights.exists():
        raise UserError(f"method.weights: there is no {weights}.")
    source = weights if weights and weights.is_dir() else encoder.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if isinstance(source, str) and "/" not in source:
        if not timm.is_model(source):
            raise UserError(f"timm has no model '{source}'. Name one of its own, or `owner/name` on the hub.")
        published = {} if weights else vars(timm.get_pretrained_cfg(source))
        config: dict[str, Any] = {"architecture": source, "pretrained_cfg": published}
    else:
        config = _read(source, "config.json")
    if "architecture" in config:
        published = config.get("pretrained_cfg", config)
        own = {"architecture": config["architecture"], "arguments": config.get("model_args", {}) | dict(arguments)}
        return own | {key: published[key] for key in ("mean", "std") if key in published}
    design: dict[str, Any] = {"config": config}
    with contextlib.suppress(OSError, KeyError, UserError):  # many models are published without one
        processor = _read(source, "preprocessor_config.json")
        design |= {"mean": processor["image_mean"], "std": processor["image_std"]}
    return design


def _read(source: Path | str, name: str) -> dict[str, Any]:
    path = source / name if isinstance(source, Path) else Path(hf_hub_download(source, name))
    if not path.is_file():
        raise UserError(f"{source} has no {name}. Point method.weights at a model's folder, or at one file of weights.")
    return json.loads(path.read_bytes())
