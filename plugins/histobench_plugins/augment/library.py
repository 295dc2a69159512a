"""albumentations, imported without its side effects."""

import os
import sys

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # else it asks the network for a newer version
_blocked = sys.modules.setdefault("albumentations.pytorch", None) is None  # type: ignore[arg-type]

import albumentations  # noqa: E402  # with that module blocked it loads no torch, which a Keras job has no use for

if _blocked:
    del sys.modules["albumentations.pytorch"]

__all__ = ["albumentations"]
