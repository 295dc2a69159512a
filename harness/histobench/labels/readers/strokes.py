"""One outline that was drawn in several strokes."""

from collections.abc import Iterator, Sequence

import numpy as np

REACH_PX = 30
"""As in ASAP."""


def joined(strokes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """The outlines that (n, 2) strokes make. The nearest ends are joined first. A closed stroke joins no other."""
    from scipy.spatial import KDTree

    yield from (stroke for stroke in strokes if not is_open(stroke))
    loose = [stroke for stroke in strokes if is_open(stroke)]
    ends = np.array([stroke[side] for stroke in loose for side in (0, -1)]).reshape(-1, 2)
    pairs = KDTree(ends).query_pairs(REACH_PX)
    partners: dict[int, int] = {}  # the ends of stroke n are 2n and 2n + 1
    for one, other in sorted(pairs, key=lambda pair: (np.linalg.norm(ends[pair[0]] - ends[pair[1]]), pair)):
        if one // 2 != other // 2 and one not in partners and other not in partners:
            partners |= {one: other, other: one}
    left = set(range(len(loose)))
    for start in sorted(range(len(ends)), key=lambda end: end in partners):  # an open chain begins at a free end
        end, chain = start, []
        while end // 2 in left:
            left.remove(end // 2)
            stroke = loose[end // 2]
            chain.append(stroke[::-1] if end % 2 else stroke)
            end = partners.get(end ^ 1, start)
        if chain:
            yield np.concatenate(chain)


def is_open(stroke: np.ndarray) -> bool:
    """Its ends are far apart, or it is a short line."""
    if len(stroke) < 2:
        return False
    gap, length = np.linalg.norm(stroke[-1] - stroke[0]), np.linalg.norm(np.diff(stroke, axis=0), axis=1).sum()
    return bool(gap > min(REACH_PX, length / 2))
