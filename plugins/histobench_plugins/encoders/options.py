"""The options that choose an encoder, and its life in a method."""

import json
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from histobench.api import Count, Method, Positive, UserError, rounded_up, unstored_path
from histobench_plugins.frameworks.hub import fetching

if TYPE_CHECKING:
    from histobench_plugins.encoders.networks import Encoder

DINOV2 = "vit_small_patch14_dinov2.lvd142m"


@dataclass
class OnTransformer(Method):
    """`encoder` is a name of timm, or `owner/name` on the Hugging Face hub."""

    encoder: str = DINOV2
    pretrained: bool = True
    weights: Path | None = unstored_path(None)
    """A file of weights for `encoder`, or a folder with a whole model as the hub lays it out."""
    arguments: dict[str, bool | int | float | str] = field(default_factory=dict)
    """For timm's constructor."""
    mean: tuple[float, float, float] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    """By default, those that the model is published with. A bare file of weights needs them stated."""
    depth: Count | Literal["all"] | None = None
    """The blocks that are kept. By default all, but of DINOv2-small as many as a CPU's budget makes good use of."""

    network_options: ClassVar[tuple[str, ...]] = ("encoder", "weights")

    def check_encoder(self) -> None:
        if self.weights and not self.pretrained:
            raise UserError("With pretrained=false, method.weights would not be used. Leave out one of them.")

    def new_encoder(self, window_px: int, dinov2_depth: int, fetch: bool) -> "Encoder":
        """For windows of this side, rounded up to whole patches; with the published weights if `fetch`."""
        import torch

        from histobench_plugins.encoders.networks import build_encoder

        with torch.device("meta"):
            patch_px = build_encoder(self._design, None, window_px).patch_px
        source = (self.weights or self.encoder) if fetch else None
        with fetching(self.encoder) if fetch else nullcontext():
            encoder = build_encoder(self._design, source, rounded_up(window_px, patch_px))
        usual = dinov2_depth if (self.encoder, self.weights) == (DINOV2, None) else encoder.depth
        encoder.keep(encoder.depth if self.depth == "all" else min(self.depth or usual, encoder.depth))
        return encoder

    @property
    def normalisation(self) -> tuple[Any, Any]:
        mean, std = self.mean or self._design.get("mean"), self.std or self._design.get("std")
        if not (mean and std):
            raise UserError(
                f"{self.weights or self.encoder} does not say how its pixels are normalised. Look that up in the "
                "model's card. Most, such as UNI, use ImageNet's: "
                "'method.mean=[0.485,0.456,0.406]' 'method.std=[0.229,0.224,0.225]'."
            )
        return mean, std

    def save_design(self, folder: Path) -> None:
        (folder / "encoder.json").write_text(json.dumps(self._design))

    def load_design(self, folder: Path) -> None:
        self._design = json.loads((folder / "encoder.json").read_text())

    @cached_property
    def _design(self) -> dict[str, Any]:
        from histobench_plugins.encoders.designs import design_of

        with fetching(self.encoder):
            return design_of(self.encoder, self.weights, self.arguments)
