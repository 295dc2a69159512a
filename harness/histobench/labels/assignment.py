"""Pairs of points that lie near each other, compiled. Only near points are compared, so a whole slide takes seconds."""

import heapq
from typing import NamedTuple

import numba
import numpy as np
from scipy.spatial import KDTree

ROUNDING = 1e-6
"""So that a point exactly at the radius is within it, whatever the units."""


class Edges(NamedTuple):
    """Each joins one of the first points with one of the second."""

    firsts: np.ndarray
    seconds: np.ndarray
    costs: np.ndarray

    @classmethod
    def near(cls, firsts: np.ndarray, seconds: np.ndarray, radius: float) -> "Edges":
        """Between (n, 2) points. An edge costs its length."""
        found = KDTree(firsts).sparse_distance_matrix(KDTree(seconds), radius + ROUNDING, output_type="ndarray")
        return cls(found["i"], found["j"], found["v"])


def partners_in_order(edges: Edges, firsts: int, seconds: int) -> np.ndarray:
    """Each first point's partner, or -1. Any number of the leading first points have as many pairs as they can."""
    return _assigned(edges, firsts, seconds)[0]


def best_partners(edges: Edges, firsts: int, seconds: int) -> np.ndarray:
    """Each first point's partner, or -1: as many pairs as possible, and among those the least total cost."""
    partners, is_contested = _assigned(edges, firsts, seconds)
    # Where first points outnumber the second, those that came first have won. There, let the second points choose.
    is_rival = np.append(is_contested, True)[partners]
    kept = is_rival[edges.firsts] & is_contested[edges.seconds]
    chosen, _ = _assigned(Edges(edges.seconds[kept], edges.firsts[kept], edges.costs[kept]), seconds, firsts)
    partners[is_rival] = -1
    partners[chosen[is_contested]] = np.flatnonzero(is_contested)
    return partners


def _assigned(edges: Edges, firsts: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort([edges.seconds, edges.firsts])
    starts = edges.firsts[order].searchsorted(np.arange(firsts + 1))
    return _augmented(starts, edges.seconds[order].astype(np.int64), edges.costs[order], seconds)


@numba.njit(cache=True, nogil=True)
def _augmented(starts: np.ndarray, columns: np.ndarray, costs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Hungarian method: each row in turn takes the cheapest path to a free column, by Dijkstra's search.

    Returns each row's column, and the columns that a row sought in vain. No later path can lead through those.
    """
    partners, paid = np.full(len(starts) - 1, -1), np.zeros(len(starts) - 1)
    owners = np.full(count, -1)
    prices = np.zeros(count)
    is_contested = np.zeros(count, np.bool_)
    distances, from_row, by_edge = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.int64)
    reached_by = np.full(count, -1)
    for first in range(len(partners)):
        heap, reached = [(0.0, 0, 0)][:0], [0][:0]  # empty lists whose type Numba can tell
        row = first + 0
        so_far = 0.0
        free = -1
        while row >= 0:
            for edge in range(starts[row], starts[row + 1]):
                heapq.heappush(heap, (so_far + costs[edge] - prices[columns[edge]], edge + 0, row))
            row = -1
            while heap:
                distance, taken, source = heapq.heappop(heap)
                found = columns[taken]
                if reached_by[found] != first and not is_contested[found]:
                    reached_by[found] = first
                    distances[found] = distance
                    from_row[found], by_edge[found] = source, taken
                    reached.append(found)
                    row = owners[found]
                    if row < 0:
                        free = found
                    else:
                        so_far = distance - paid[row] + prices[found]
                    break
        for column in reached:
            if free < 0:
                is_contested[column] = True
            else:
                prices[column] += distances[column] - distances[free]
        while free >= 0:
            row = from_row[free]
            owners[free], paid[row] = row, costs[by_edge[free]]
            partners[row], free = free, partners[row]
    return partners, is_contested
