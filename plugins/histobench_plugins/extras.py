"""The extras of the package, as plugins require them."""

TORCH = dict.fromkeys(["torch", "timm"], "histobench[torch]")
KERAS = {"keras": "histobench[keras]"}
