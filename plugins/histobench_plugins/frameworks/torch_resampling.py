"""torch's resampling of images, in forms whose gradients a GPU works out the same way every time.

Its own kernels scatter their gradients in any order, and their deterministic twins are slow or missing.
"""

from collections.abc import Callable, Sequence
from functools import partial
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
    height, width = output_size if isinstance(output_size, Sequence) else (output_size, output_size)
    return _separably(images, functional.adaptive_avg_pool2d, height, width)


def _interpolate(images: Tensor, size: Any = None, scale_factor: Any = None, **options: Any) -> Tensor:
    if options["mode"] not in ("bilinear", "bicubic") or not images.requires_grad:
        return functional.interpolate(images, size, scale_factor, **options)
    given = scale_factor if size is None else size
    height, width = given if isinstance(given, Sequence) else (given, given)

    def resize(basis: Tensor, sides: tuple[Any, Any]) -> Tensor:
        if size is None:
            return functional.interpolate(basis, scale_factor=(float(sides[0]), 1.0), **options)
        return functional.interpolate(basis, (sides[0], basis.shape[3]), **options)

    return _separably(images, resize, height, width)


def _separably(images: Tensor, resize: Callable[[Tensor, Any], Tensor], height: Any, width: Any) -> Tensor:
    """Resizing is linear along each axis, so it is two matrix products. Resizing an identity gives each matrix."""
    identity = partial(torch.eye, device=images.device)
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        down, across = (
            resize(identity(side)[None, None], (wanted, None))[0, 0]
            for side, wanted in zip(images.shape[-2:], (height, width), strict=True)
        )
        return (down @ (images.float() @ across.T)).to(images.dtype)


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
