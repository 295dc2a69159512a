"""Open encoders for pathology, as their model cards describe them. docs/segmenters.md lists their licences."""

from typing import Any

from histobench_plugins.frameworks.imagenet import IMAGENET

AT_20X = {"mpp": 0.5, "window_px": 224, "mean": IMAGENET[0], "std": IMAGENET[1]}
LAYER_SCALE = {"arguments": {"init_values": 1e-5}}
SWIGLU = {"arguments": {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}}
H_OPTIMUS = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}
HALVES = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
LUNIT = {"mean": (0.70322989, 0.53606487, 0.66096631), "std": (0.21716536, 0.26081574, 0.20723464)}
UNI2_H = {
    "arguments": {"patch_size": 14, "depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 5.33334}
    | {"no_embed_class": True, "reg_tokens": 8}
    | LAYER_SCALE["arguments"]
    | SWIGLU["arguments"]
}

_ENCODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "phikon": ("owkin/phikon", {}),
    "phikon_v2": ("owkin/phikon-v2", {}),
    "midnight": ("kaiko-ai/midnight", HALVES),
    "h_optimus_0": ("bioptimus/H-optimus-0", LAYER_SCALE | H_OPTIMUS),
    "h_optimus_1": ("bioptimus/H-optimus-1", LAYER_SCALE | H_OPTIMUS),
    "h0_mini": ("bioptimus/H0-mini", SWIGLU | H_OPTIMUS),
    "kaiko": ("1aurent/vit_base_patch16_224.kaiko_ai_towards_large_pathology_fms", HALVES),
    "lunit": ("1aurent/vit_small_patch16_224.lunit_dino", LUNIT),
    "gigapath": ("prov-gigapath/prov-gigapath", {}),
    "uni": ("MahmoodLab/UNI", LAYER_SCALE),
    "uni2_h": ("MahmoodLab/UNI2-h", UNI2_H),
    "virchow": ("paige-ai/Virchow", SWIGLU),
    "virchow2": ("paige-ai/Virchow2", SWIGLU),
}
PRESETS = {name: AT_20X | {"encoder": encoder} | own for name, (encoder, own) in _ENCODERS.items()}
