"""The windows that a probe trains on. They are the same for every seed, so their features are computed once."""

import dataclasses
import math
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from histobench.api import IGNORE, Box, Context, Crops, OpenCase
from histobench_plugins.probe.options import Options
from histobench_plugins.segmenter.small_images import cut_small

AREA_MPP = 16.0


def wanted_windows(case: OpenCase, window_um: float, views: float) -> int:
    """As many as would cover the labelled area `views` times."""
    grid = case.slide.size_at(AREA_MPP)
    area_um2 = np.mean(case.annotation.read(Box(0, 0, *grid), grid) != IGNORE) * case.slide.area_mm2 * 1e6
    return max(math.ceil(views * area_um2 / window_um**2), 1 if case.annotation.boxes else 0)


def within_limit(wanted: Sequence[int], patients: Sequence[str], limit: int) -> np.ndarray:
    """Each case's number of windows, with no more than `limit` in all. The patients who have most give up theirs."""
    _, patient = np.unique(patients, return_inverse=True)
    totals = np.bincount(patient, wanted)
    caps = np.unique([0, *totals])
    cap = np.interp(limit, [np.minimum(totals, each).sum() for each in caps], caps)
    order = np.argsort(patient, kind="stable")
    counts = np.zeros(len(wanted), int)
    shares = np.multiply(wanted, np.minimum(1, cap / totals.clip(1))[patient])
    counts[order] = np.diff(shares[order].cumsum().round(), prepend=0)
    return counts


def training_batches(
    case: OpenCase,
    count: int,
    batch: int,
    side_px: int,
    window_for: Callable[[int], int],
    options: Options,
    context: Context,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of augmented pixels and labels. The case's own pixels seed them, so folds share them too."""
    seed = zlib.crc32(case.pixels(case.middle(16, options.mpp), options.mpp).tobytes())
    own = dataclasses.replace(context, seed=seed, workers=context.workers if count > batch else 0)
    crops = Crops([case], own, side_px, options.mpp, pixels=options.training_pixels)
    for first in range(0, count, batch):
        rgb, labels = zip(*(crops.batch(index, 1) for index in range(first, min(first + batch, count))), strict=True)
        windows = np.concatenate(rgb), np.concatenate(labels)
        yield windows
        rng = np.random.default_rng([seed, first])
        if rng.random() < options.small_share:
            yield cut_small(*windows, window_for, rng)


def class_shares(labels: np.ndarray, classes: int, patch_px: int) -> np.ndarray:
    """(n, classes, rows, columns): the share of each token's pixels that each class has. Ignored ones are in none."""
    count, tokens = len(labels), labels.shape[1] // patch_px
    along = np.arange(labels.shape[1]) // patch_px
    token = (np.arange(count)[:, None, None] * tokens + along[:, None]) * tokens + along
    bins = token * (classes + 1) + np.minimum(labels, classes)
    sums = np.bincount(bins.ravel(), minlength=(token.max() + 1) * (classes + 1))
    return (sums.reshape(count, tokens, tokens, -1)[..., :-1].transpose(0, 3, 1, 2) / patch_px**2).astype(np.float32)
