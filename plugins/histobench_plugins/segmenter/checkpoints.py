"""A whole network's weights, as a user's own training saved them."""

from pathlib import Path

import timm
from torch import nn

from histobench.api import UserError


def fill(network: nn.Module, path: Path) -> None:
    """Nothing in the file is executed. The weights may lie under a wrapper's prefix, such as `module.` or `model.`."""
    try:
        saved = timm.models.load_state_dict(str(path), use_ema=False, weights_only=True)
        wanted = network.state_dict()
        first = next(iter(wanted))
        prefix = min((name.removesuffix(first) for name in saved if name.endswith(first)), key=len, default="")
    except Exception as error:  # each format has errors of its own
        raise UserError(
            f"method.checkpoint: {path} cannot be read as weights alone ({type(error).__name__}). Save them with "
            "safetensors, or with torch.save(network.state_dict(), …)."
        ) from error
    weights = {name.removeprefix(prefix): each for name, each in saved.items() if name.startswith(prefix)}
    for name in sorted(wanted.keys() | weights.keys()):
        theirs, ours = (tuple(each[name].shape) if name in each else "absent" for each in (weights, wanted))
        if theirs != ours:
            raise UserError(
                f"method.checkpoint does not fit this network: {name} is {theirs} in the file, and {ours} here. Give "
                "the method and encoder that it was trained with, and its channels as method.checkpoint_classes."
            )
    network.load_state_dict(weights)
