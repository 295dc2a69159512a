"""The paper's parameters in today's albumentations. docs/augmentation.md gives the reason for each departure."""

from typing import Any

import cv2

from histobench.api import IGNORE
from histobench_plugins.augment.library import albumentations
from histobench_plugins.augment.magnitudes import Operation, parameters

PAPER_SIDE_PX = 512
FROM_NOWHERE = {"border_mode": cv2.BORDER_CONSTANT, "fill": (255, 255, 255), "fill_mask": IGNORE}


def transform(operation: Operation, m: int, side_px: int) -> Any:
    """Sizes stay in pixels. Counts are of the paper's 512 px, so they scale with the sample."""
    name, arguments = _arguments(operation, parameters(operation, m), side_px)
    return getattr(albumentations, name)(**arguments, p=1)


def _arguments(operation: Operation, own: dict[str, Any], side_px: int) -> tuple[str, dict[str, Any]]:
    scale = side_px / PAPER_SIDE_PX
    match operation:
        case "CLAHE":
            tiles = max(1, round(own["tile_grid_size"] * scale))
            return operation, {"clip_limit": (1, max(1, own["clip_limit"])), "tile_grid_size": (tiles, tiles)}
        case "ColorJitter":
            return operation, {name: _either_way(own[name]) for name in own} | {"hue": own["hue"] / 2}
        case "CutOut":
            holes = round(own["num_holes"] * scale**2)
            size = min(own["max_h_size"], side_px)
            if not (holes and size):
                return "NoOp", {}
            sizes = dict.fromkeys(["hole_height_range", "hole_width_range"], (size, size))
            return "CoarseDropout", {"num_holes_range": (holes, holes), **sizes, "fill": 255}
        case "ElasticTransform":
            return operation, {"alpha": own["alpha"], "sigma": max(1, own["sigma"]), **FROM_NOWHERE}
        case "Emboss":
            return operation, {"alpha": (0, own["alpha"]), "strength": (0, own["strength"])}
        case "GaussianBlur":
            kernel = max(3, int(own["blur_limit"] - 1) | 1)
            sigma = max(0.1, own["sigma_limit"])
            return operation, {"blur_limit": (3, kernel), "sigma_limit": (0.1, sigma)}
        case "GridDistortion":
            steps = max(2, round(own["num_steps"] * scale))
            return operation, {"num_steps": steps, "distort_limit": own["distort_limit"], **FROM_NOWHERE}
        case "GridDropout":
            unit = min(own["unit_size_max"], side_px)
            return operation, {"ratio": 0.5, "unit_size_range": (unit - 1, unit), "random_offset": False, "fill": 0}
        case "HueSaturationValue":
            return operation, own
        case "OpticalDistortion":
            return operation, {"distort_limit": own["distort_limit"], **FROM_NOWHERE}
        case "RandomContrast":
            return "RandomBrightnessContrast", {
                "brightness_limit": 0,
                "contrast_limit": tuple(factor - 1 for factor in _either_way(own["limit"])),
            }
        case "RandomGamma":
            return operation, {"gamma_limit": tuple(100 * factor for factor in _either_way(own["gamma_limit"] / 100))}
        case "Sharpen":
            return operation, {
                "alpha": (0, own["alpha"]),
                "lightness": (1 - own["lightness"] / 20, 1 + own["lightness"] / 20),
            }


def _either_way(change: float) -> tuple[float, float]:
    """Factors up to 1 + `change`, and down by as many times. Down to 1 − `change` would leave nothing of the image."""
    return 1 / (1 + change), 1 + change
