"""albumentations, imported without torch."""

import sys

_blocked = sys.modules.setdefault("albumentations.pytorch", None) is None  # type: ignore[arg-type]

import albumentations  # noqa: E402  # with that module blocked it loads no torch, which a Keras job has no use for

if _blocked:
    del sys.modules["albumentations.pytorch"]

__all__ = ["albumentations"]
