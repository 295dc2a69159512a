"""timm's and transformers' vision transformers behind one face. No code from a hub or from a run is executed."""

import inspect
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import timm
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from histobench.api import UserError
from histobench_plugins.frameworks.hub import safe_settings

BESIDE_THE_ENCODER = re.compile(
    r"(\w+_)?(head|pooler|classifier|projection|projector|predictor|decoder)|fc_norm|attn_pool|pre_logits|text_|logit_"
    r"|.*(mask_token|position_ids)$"
)
"""Weights of heads and of other towers, which no token passes through."""


class TimmEncoder(nn.Module):
    vit: Any
    width: int

    def __init__(self, design: Mapping[str, Any], source: Path | str | None, window_px: int) -> None:
        super().__init__()
        arguments: dict[str, Any] = safe_settings(design["arguments"]) | {"num_classes": 0, "img_size": window_px}
        if "mlp_layer" in arguments:
            arguments["mlp_layer"] = {"SwiGLUPacked": timm.layers.SwiGLUPacked}[arguments["mlp_layer"]]
        if not timm.is_model(name := design["architecture"]) or ":" in name:
            raise UserError(f"timm has no model '{name}'.")
        vit: Any = timm.create_model(name, pretrained=isinstance(source, str) and "/" not in source, **arguments)
        self.vit = vit
        if not (hasattr(self.vit, "embed_dim") and hasattr(self.vit, "blocks")):
            raise UserError(f"'{name}' is no plain vision transformer. Give it to method=smp as its encoder.")
        self.width, self.patch_px, self.depth = vit.embed_dim, vit.patch_embed.patch_size[0], len(vit.blocks)
        self.takes_any_size = (type(vit), type(vit.patch_embed)) == (VisionTransformer, timm.layers.PatchEmbed)
        if self.takes_any_size:  # what its argument `dynamic_img_size` sets, which other classes do not take
            vit.dynamic_img_size, vit.patch_embed.strict_img_size = True, False
            vit.patch_embed.flatten, vit.patch_embed.output_fmt = False, timm.layers.Format.NHWC

        if isinstance(source, Path):
            files = [source] if source.is_file() else [*source.glob("*.safetensors"), *source.glob("*.bin"), source]
            self._fill(timm.models.load_state_dict(str(files[0])))
        elif source and "/" in source:
            self._fill(timm.models.load_state_dict_from_hf(source.rpartition(":")[2], weights_only=True))

    def _fill(self, saved: dict[str, Any]) -> None:
        """Self-supervised trainings save their teacher under wrappers of their own."""
        weights = {
            re.sub(r"^((module|backbone)\.)+", "", name): each for name, each in saved.get("teacher", saved).items()
        }
        missing, left_over = self.vit.load_state_dict(checkpoint_filter_fn(weights, self.vit), strict=False)
        _require_fit(missing, left_over)

    def keep(self, depth: int) -> None:
        self.vit.blocks, self.depth = self.vit.blocks[:depth], depth

    def forward(self, pixels: Tensor, blocks: list[int]) -> list[Tensor]:
        return self.vit.forward_intermediates(pixels, indices=blocks, norm=True, intermediates_only=True)


class TransformersEncoder(nn.Module):
    def __init__(self, design: Mapping[str, Any], source: Path | str | None) -> None:
        import transformers

        super().__init__()
        config = transformers.AutoConfig.for_model(**safe_settings(design["config"]))
        config = getattr(config, "vision_config", config)
        if not all(isinstance(getattr(config, key, None), int) for key in ("patch_size", "hidden_size")):
            raise UserError(f"A model of the type '{config.model_type}' is no plain vision transformer.")
        if hasattr(config, "mask_ratio"):
            config.mask_ratio = 0
        if source is None:
            self.vit: Any = transformers.AutoModel.from_config(config, trust_remote_code=False)
        elif isinstance(source, Path) and source.is_file():
            raise UserError("For a model of transformers, point method.weights at the folder with its config.json.")
        else:
            self.vit, loaded = transformers.AutoModel.from_pretrained(
                source, config=config, dtype="float32", trust_remote_code=False, output_loading_info=True
            )
            _require_fit(loaded["missing_keys"], loaded["unexpected_keys"])
        self.width, self.patch_px, self.depth = config.hidden_size, config.patch_size, config.num_hidden_layers
        any_size = "interpolate_pos_encoding"
        self._arguments = {any_size: True} if any_size in inspect.signature(self.vit.forward).parameters else {}
        self.takes_any_size = bool(self._arguments) or config.model_type.startswith("dinov")

    def keep(self, depth: int) -> None:
        lists = (each for each in self.vit.modules() if isinstance(each, nn.ModuleList))
        del next(each for each in lists if len(each) == self.depth)[depth:]
        self.depth = depth

    def forward(self, pixels: Tensor, blocks: list[int]) -> list[Tensor]:
        states = self.vit(pixel_values=pixels, output_hidden_states=True, **self._arguments).hidden_states
        rows, columns = (side // self.patch_px for side in pixels.shape[2:])
        patches = (nn.functional.layer_norm(states[block + 1][:, -rows * columns :], (self.width,)) for block in blocks)
        return [tokens.transpose(1, 2).unflatten(2, (rows, columns)) for tokens in patches]


Encoder = TimmEncoder | TransformersEncoder


def build_encoder(design: Mapping[str, Any], source: Path | str | None, window_px: int) -> Encoder:
    """With the weights at `source`, if there is one. It maps pixels to the chosen blocks' (n, width, h, w) tokens."""
    try:
        return TransformersEncoder(design, source) if "config" in design else TimmEncoder(design, source, window_px)
    except UserError:
        raise
    except Exception as error:
        if isinstance(source, Path):
            raise UserError(f"{source} does not hold weights for method.encoder: {str(error)[:300]}") from error
        raise


def _require_fit(missing: Iterable[str], left_over: Iterable[str]) -> None:
    """Both libraries would leave a weight random, or drop one that has no place, and call the model pretrained."""
    needed = sorted(name for name in missing if not BESIDE_THE_ENCODER.match(name))
    homeless = sorted(name for name in left_over if not BESIDE_THE_ENCODER.match(name))
    if needed:
        raise UserError(f"The weights do not fit method.encoder: they lack {needed[0]} and {len(needed) - 1} more.")
    if homeless:
        raise UserError(
            f"method.encoder has no place for the weight {homeless[0]}. Name the architecture that it was trained in, "
            "and give what that was built with, such as method.arguments.init_values=1e-5 for layer scales."
        )
