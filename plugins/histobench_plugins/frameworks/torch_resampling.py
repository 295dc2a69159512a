"""torch's resampling of images, in forms whose gradients a GPU works out the same way every time.

Its own kernels scatter their gradients in any order, and their deterministic twins are slow or missing.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class RepeatableResampling(TorchFunctionMode):
    """Within this, any network's pooling, interpolation and sampling of images take those forms."""

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        return _STAND_INS.get(function, function)(*args, **(kwargs or {}))


def _adaptive_avg_pool2d(images: Tensor, output_size: Any) -> Tensor:
    return _separably(images, output_size, "average")


def _interpolate(images: Tensor, size: Any = None, scale_factor: Any = None, **options: Any) -> Tensor:
    if options["mode"] not in ("bilinear", "bicubic") or not images.requires_grad:
        return functional.interpolate(images, size, scale_factor, **options)
    if size is None:
        return _separably(images, scale_factor, "scale", **options)
    return _separably(images, size, "size", **options)


def _separably(images: Tensor, wanted: Any, how: str, **options: Any) -> Tensor:
    """Resizing is linear along each axis, so it is two matrix products."""
    sides = zip(images.shape[-2:], wanted if isinstance(wanted, Sequence) else (wanted, wanted), strict=True)
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        down, across = (_matrix(side, own, how, images.device, **options) for side, own in sides)
        return (down @ (images.float() @ across.T)).to(images.dtype)


@lru_cache(maxsize=256)
def _matrix(side: int, wanted: Any, how: str, device: torch.device, **options: Any) -> Tensor:
    """Resizing an identity gives it."""
    basis = torch.eye(side, device=device)[None, None]
    if how == "average":
        return functional.adaptive_avg_pool2d(basis, (wanted, None))[0, 0]
    if how == "scale":
        return functional.interpolate(basis, scale_factor=(float(wanted), 1.0), **options)[0, 0]
    return functional.interpolate(basis, (wanted, side), **options)[0, 0]


def _grid_sample(images: Tensor, grid: Tensor, **options: Any) -> Tensor:
    """Each point is a weighted sum of four pixels, which is what a bag of embeddings is."""
    if (options["mode"], options["padding_mode"]) != ("bilinear", "zeros") or options["align_corners"]:
        return functional.grid_sample(images, grid, **options)
    count, channels, height, width = images.shape
    sides = []
    for axis, side in (1, height), (0, width):
        place = ((grid[..., axis, None].float() + 1) * side - 1) / 2
        before = place.detach().floor()
        pixels = torch.cat([before, before + 1], dim=-1).long()
        weights = torch.cat([before + 1 - place, place - before], dim=-1) * ((pixels >= 0) & (pixels < side))
        sides.append((pixels.clamp(0, side - 1), weights))
    (rows, down), (columns, across) = sides
    rows = rows + height * torch.arange(count, device=images.device)[:, None, None, None]
    sums = functional.embedding_bag(
        (width * rows[..., None] + columns[..., None, :]).reshape(-1, 4),
        images.permute(0, 2, 3, 1).reshape(-1, channels).float(),
        per_sample_weights=(down[..., None] * across[..., None, :]).reshape(-1, 4),
        mode="sum",
    )
    return sums.view(*grid.shape[:3], channels).permute(0, 3, 1, 2)


_STAND_INS: dict[Any, Callable[..., Tensor]] = {
    functional.adaptive_avg_pool2d: _adaptive_avg_pool2d,
    functional.interpolate: _interpolate,
    functional.grid_sample: _grid_sample,
}
