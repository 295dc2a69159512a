"""Nuclei as numbered objects, and how true and predicted ones overlap."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from histobench.labels.codes import Values

MATCH_IOU = 0.5
REACH_UM = 32
"""How far a nucleus may reach beyond an annotated region, or beyond its block."""


@dataclass(frozen=True)
class Nuclei:
    """`ids` is (height, width): 0, or the number from 1 to n of a nucleus. `scores` and each measurement are (n,)."""

    ids: np.ndarray
    scores: np.ndarray
    measurements: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def numbered(cls, numbers: np.ndarray) -> "Nuclei":
        """From any numbers, with 0 between the nuclei. Each scores 1."""
        values = Values(numbers, coloured=False)
        is_nucleus = np.array(list(values.counts())) != 0
        return cls(values.mapped((is_nucleus.cumsum() * is_nucleus).astype(np.int32)), np.ones(is_nucleus.sum()))

    def only(self, kept: np.ndarray) -> "Nuclei":
        """Those where (n,) `kept` is true, numbered anew."""
        numbers = np.concatenate([[0], np.cumsum(kept) * kept]).astype(np.int32)
        measurements = {name: np.asarray(values)[kept] for name, values in self.measurements.items()}
        return Nuclei(numbers[self.ids], self.scores[kept], measurements)


def components(values: np.ndarray) -> np.ndarray:
    """int32 numbers for the 4-connected patches of one value other than 0."""
    from skimage.measure import label  # slow to import, and only the nuclei task needs it

    return label(values, connectivity=1).astype(np.int32)


def connected_groups(count: int, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The group of each of `count` things, where each of `ones` is joined to that of `others`. The first is in 0."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    joined = coo_array((np.ones(len(ones), bool), (ones, others)), shape=(count, count))
    return csgraph.connected_components(joined, directed=False)[1]


@dataclass(frozen=True)
class Overlaps:
    """The nuclei of one case: their areas in pixels, and for each pair that meets, its two indices and shared area.

    `predicted_ids` and `true_ids` are the numbers that the nuclei had in the blocks.
    """

    true_px: np.ndarray
    predicted_px: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    shared_px: np.ndarray
    predicted_ids: np.ndarray
    true_ids: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """From each block's true and predicted numbers, which may have gaps. A true number of −1 is ignored.

        Ignored pixels count nowhere, and nor does a predicted nucleus that lies mostly on them.
        """
        true, predicted, px = _pair_areas(blocks)
        _, owner = np.unique(predicted, return_inverse=True)
        mostly_ignored = 2 * np.bincount(owner, px * (true < 0)) > np.bincount(owner, px)
        predicted = predicted * ~mostly_ignored[owner]
        px, true, predicted = px[true >= 0], true[true >= 0], predicted[true >= 0]
        ids, true_ids = np.union1d(predicted, [0]), np.union1d(true, [0])
        true, predicted = true_ids.searchsorted(true), ids.searchsorted(predicted)
        both = (true > 0) & (predicted > 0)
        true_px, predicted_px = np.bincount(true, px)[1:], np.bincount(predicted, px)[1:]
        return cls(true_px, predicted_px, true[both] - 1, predicted[both] - 1, px[both], ids[1:], true_ids[1:])

    @cached_property
    def union_px(self) -> np.ndarray:
        return self.true_px[self.true] + self.predicted_px[self.predicted] - self.shared_px

    @cached_property
    def iou(self) -> np.ndarray:
        return self.shared_px / self.union_px

    @property
    def matched(self) -> np.ndarray:
        """Whether each pair's IoU is above MATCH_IOU. No nucleus can be in two such pairs."""
        return self.iou > MATCH_IOU

    @property
    def matched_iou(self) -> np.ndarray:
        return self.iou[self.matched]

    @property
    def pq_terms(self) -> tuple[float, float]:
        """The numerator and denominator of PQ: the summed IoU of the matches, and TP + FP / 2 + FN / 2."""
        return float(self.matched_iou.sum()), (len(self.true_px) + len(self.predicted_px)) / 2


def _pair_areas(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a true and a predicted number that share pixels, and how many they share."""
    keys, counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for true, predicted in blocks:
        marked = (true > 0) | (predicted > 0)
        found, px = np.unique(true[marked].astype(np.int64) << 32 | predicted[marked], return_counts=True)
        keys.append(found)
        counts.append(px)
    pairs, index = np.unique(np.concatenate(keys), return_inverse=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(index, np.concatenate(counts))
