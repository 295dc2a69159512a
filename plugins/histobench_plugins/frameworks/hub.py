"""Fetching published models, and reading their settings safely."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from histobench.api import UserError

UNSAFE = ("pretrained", "checkpoint", "cache", "_", "attn_implementation", "auto_map", "experts", "quantization")
"""Settings that begin so could name a file or a kernel to load."""
MAX_TIMEOUT_S = 86_400
"""The hub's client overflows on the huge timeouts that proxies' guides set, to mean no limit."""


@contextmanager
def fetching(encoder: str) -> Iterator[None]:
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_S)
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each hub client has errors of its own
        raise UserError(
            f"The pretrained model '{encoder}' could not be fetched ({type(error).__name__}). Check the connection to "
            "huggingface.co, and `hf auth login` if the model is gated; or train from scratch with pretrained=false."
        ) from error


def safe_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in settings.items() if not key.startswith(UNSAFE)}
    return {key: safe_settings(value) if isinstance(value, dict) else value for key, value in kept.items()}
