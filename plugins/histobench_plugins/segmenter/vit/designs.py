"""What it takes to build an encoder, as plain data. It is saved with a model, so loading one needs no hub."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download

from histobench.api import UserError
from histobench_plugins.segmenter.vit.presets import IMAGENET


def design_of(encoder: str, weights: Path | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`mean` and `std`, with timm's `architecture` and `arguments` or with transformers' `config`."""
    if weights and not weights.exists():
        raise UserError(f"method.weights: there is no {weights}.")
    source = weights if weights and weights.is_dir() else encoder.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if isinstance(source, str) and "/" not in source:
        if not timm.is_model(source):
            raise UserError(f"timm has no model '{source}'. Name one of its own, or `owner/name` on the hub.")
        config: dict[str, Any] = {"architecture": source, "pretrained_cfg": vars(timm.get_pretrained_cfg(source))}
    else:
        config = _read(source, "config.json")
    if "architecture" in config:
        published = IMAGENET | config.get("pretrained_cfg", config)
        own = {"architecture": config["architecture"], "arguments": config.get("model_args", {}) | dict(arguments)}
        return own | {"mean": published["mean"], "std": published["std"]}
    design = IMAGENET | {"config": config}
    with contextlib.suppress(OSError, KeyError, UserError):  # many models are published without one
        processor = _read(source, "preprocessor_config.json")
        design |= {"mean": processor["image_mean"], "std": processor["image_std"]}
    return design


def _read(source: Path | str, name: str) -> dict[str, Any]:
    path = source / name if isinstance(source, Path) else Path(hf_hub_download(source, name))
    if not path.is_file():
        raise UserError(f"{source} has no {name}. Point method.weights at a model's folder, or at one file of weights.")
    return json.loads(path.read_bytes())
