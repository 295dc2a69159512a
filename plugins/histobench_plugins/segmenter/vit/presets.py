"""Open encoders for pathology, as their model cards describe them. docs/segmenters.md lists their licences."""

from typing import Any

from histobench_plugins.segmenter import normalisation

IMAGENET = dict(zip(("mean", "std"), normalisation.IMAGENET, strict=True))
FROZEN_AT_20X = {"mpp": 0.5, "window_px": 224, "encoder_lr_share": 0} | IMAGENET
LAYER_SCALE = {"arguments": {"init_values": 1e-5}}
SWIGLU = {"arguments": {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}}
H_OPTIMUS = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}

_ENCODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "phikon": ("owkin/phikon", {}),
    "phikon_v2": ("owkin/phikon-v2", {}),
    "midnight": ("kaiko-ai/midnight", {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}),
    "h_optimus_0": ("bioptimus/H-optimus-0", LAYER_SCALE | H_OPTIMUS),
    "gigapath": ("prov-gigapath/prov-gigapath", {}),
    "uni": ("MahmoodLab/UNI", LAYER_SCALE),
    "virchow": ("paige-ai/Virchow", SWIGLU),
    "virchow2": ("paige-ai/Virchow2", SWIGLU),
}
PRESETS = {name: FROZEN_AT_20X | {"encoder": encoder} | own for name, (encoder, own) in _ENCODERS.items()}
