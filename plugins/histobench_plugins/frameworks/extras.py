"""The extras of the package, as plugins require them."""

TORCH = dict.fromkeys(["torch", "timm", "segmentation_models_pytorch", "transformers"], "histobench[torch]")
KERAS = {"keras": "histobench[keras]"}
