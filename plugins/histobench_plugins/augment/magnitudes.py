"""The paper's 13 operations, and their parameters at each magnitude (its Appendix C)."""

from typing import Annotated, Literal, get_args

from pydantic import Field

Operation = Literal[
    "CLAHE",
    "ColorJitter",
    "CutOut",
    "ElasticTransform",
    "Emboss",
    "GaussianBlur",
    "GridDistortion",
    "GridDropout",
    "HueSaturationValue",
    "OpticalDistortion",
    "RandomContrast",
    "RandomGamma",
    "Sharpen",
]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
MAGNITUDES = 30
Magnitude = Annotated[int, Field(ge=0, lt=MAGNITUDES)]

RANGES: dict[Operation, dict[str, tuple[float, float]]] = {  # a range of whole numbers gives whole numbers
    "CLAHE": {"clip_limit": (0, 10), "tile_grid_size": (8, 64)},
    "ColorJitter": dict.fromkeys(["brightness", "contrast", "saturation", "hue"], (0, 1.0)),
    "CutOut": {"num_holes": (0, 30), "max_h_size": (0, 20), "max_w_size": (0, 20)},
    "ElasticTransform": {"alpha": (0, 1000), "sigma": (0, 50), "alpha_affine": (0, 60)},
    "Emboss": {"alpha": (0, 1.0), "strength": (0, 2.0)},
    "GaussianBlur": {"blur_limit": (0, 10.0), "sigma_limit": (0, 5.0)},
    "GridDistortion": {"num_steps": (4, 20), "distort_limit": (0, 1.0)},
    "GridDropout": {"unit_size_min": (10, 210), "unit_size_max": (10, 210), "holes_number": (0, 100)},
    "HueSaturationValue": dict.fromkeys(["hue_shift_limit", "sat_shift_limit", "val_shift_limit"], (0, 50)),
    "OpticalDistortion": {"distort_limit": (0, 0.5), "shift_limit": (0, 0.5)},
    "RandomContrast": {"limit": (0, 1.0)},
    "RandomGamma": {"gamma_limit": (0, 120)},
    "Sharpen": {"alpha": (0, 1.0), "lightness": (0, 10.0)},
}


def parameters(operation: Operation, m: int) -> dict[str, float]:
    """`m` is an index into 30 evenly spaced values, from the start of each range to its end."""
    share = m / (MAGNITUDES - 1)
    return {
        name: round(low + share * (high - low), None if isinstance(high, int) else 4)
        for name, (low, high) in RANGES[operation].items()
    }
