"""Each connected patch of a large grid as a feature of GeoJSON, in memory that does not grow with its outlines.

Blocks are traced one by one. What lies wholly in one is written at once. The outlines of the patches that cross blocks
wait in a temporary file, and are put together at the end.
"""

import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from histobench.files import writable_cache
from histobench.labels.nuclei import connected_groups
from histobench.labels.writers import tracing
from histobench.labels.writers.files import Features
from histobench.labels.writers.ring_text import Texts, chain_texts, coordinates, polygon_texts
from histobench.labels.writers.tracing import END, HEADING, IS_FORK, NEXT_HEADING, NEXT_X, NEXT_Y, PATCH, Traced, X, Y
from histobench.slides import Box, Size
from histobench.slides.boxes import read_padded

BLOCK_CELLS = 1024
THREADS = 2
CHAIN = np.dtype([(name, np.int64) for name in ("patch", "edge", "next", "fork", "first", "end")] + [("area", float)])
"""`fork` is the edge that follows if `next` is of another patch. Its text lies from `first` to `end`."""


class _TracedBlock(NamedTuple):
    """The patches that cross its edges are numbered from 0, and the others have -1."""

    features: np.ndarray
    areas: np.ndarray
    """By value."""
    values: np.ndarray
    rims: list[np.ndarray]
    """The patches along the top, the bottom, the left and the right."""
    chains: np.ndarray
    chain_text: np.ndarray
    holes: Texts
    """For each crossing patch, its rings that lie wholly in the block."""


def write_regions(
    features: Features, read: Callable[[Box], np.ndarray], xs: np.ndarray, ys: np.ndarray, properties: Mapping[int, str]
) -> np.ndarray:
    """Returns the area of each value. `xs` and `ys` are the edges of the cells, and `read` gives uint8, 0 for none."""
    frames = [features.around_polygon(properties.get(value, "")) for value in range(max(properties) + 1)]
    grid = _Grid(read, xs - features.origin[0], ys - features.origin[1], frames)
    areas = np.zeros(len(frames))
    with tempfile.TemporaryFile(dir=writable_cache()) as spool:
        crossing = _CrossingPatches(spool)
        for block, part in _in_order(grid.part, list(Box(0, 0, *grid.size).tiles(BLOCK_CELLS))):
            features.write(part.features.data)
            crossing.add(block, part)
            areas += part.areas
        crossing.write(features, frames)
    return areas


def _in_order(work: Callable[[Box], _TracedBlock], blocks: list[Box]) -> Iterator[tuple[Box, _TracedBlock]]:
    """Unlike `map`, it works only a little ahead."""
    with ThreadPoolExecutor(THREADS) as pool:
        coming: deque[Future[_TracedBlock]] = deque(pool.submit(work, block) for block in blocks[:THREADS])
        for index, block in enumerate(blocks):
            if index + THREADS < len(blocks):
                coming.append(pool.submit(work, blocks[index + THREADS]))
            yield block, coming.popleft().result()


@dataclass(frozen=True)
class _Grid:
    read: Callable[[Box], np.ndarray]
    xs: np.ndarray
    ys: np.ndarray
    frames: list[tuple[bytes, bytes]]
    """For each value, the text before and after a polygon's rings."""

    @property
    def size(self) -> Size:
        return Size(len(self.xs) - 1, len(self.ys) - 1)

    def part(self, block: Box) -> _TracedBlock:
        found = tracing.trace(read_padded(self.read, block.grown(1), self.size, np.uint8(0)))
        xs, ys = self.xs[block.x :][: block.width + 1], self.ys[block.y :][: block.height + 1]
        texts = chain_texts(found.corners, found.chains[:, END].copy(), *coordinates(xs, ys))
        areas = _areas(found, xs, ys)
        whole, holes, loose = _sorted_chains(found)
        owners = found.chains[:, PATCH].copy()
        numbers = np.where(found.crosses, np.cumsum(found.crosses) - 1, -1)
        around = Texts.of(text for frame in self.frames for text in frame)
        loose_texts = Texts.of(map(texts.at, loose.tolist()))
        return _TracedBlock(
            polygon_texts(texts, whole, owners, found.values, around).letters,
            np.bincount(found.values[owners], areas, len(self.frames)),
            found.values[found.crosses],
            [numbers[rim] for rim in (found.patches[0], found.patches[-1], found.patches[:, 0], found.patches[:, -1])],
            self._chains(block, found.chains[loose], numbers, loose_texts, areas[loose]),
            loose_texts.letters,
            _hole_texts(found, texts, holes),
        )

    def _chains(self, block: Box, rows: np.ndarray, numbers: np.ndarray, texts: Texts, areas: np.ndarray) -> np.ndarray:
        def edge(x: int, y: int, heading: np.ndarray) -> np.ndarray:
            return 4 * ((block.y + rows[:, y]) * len(self.xs) + block.x + rows[:, x]) + heading % 4

        following = edge(NEXT_X, NEXT_Y, rows[:, NEXT_HEADING])
        otherwise = edge(NEXT_X, NEXT_Y, rows[:, NEXT_HEADING] + 2 * rows[:, IS_FORK])
        columns = numbers[rows[:, PATCH]], edge(X, Y, rows[:, HEADING]), following, otherwise
        return np.rec.fromarrays([*columns, texts.starts[:-1], texts.starts[1:], areas], CHAIN)


def _sorted_chains(found: Traced) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rings of whole patches and those of crossing ones, patch by patch, and the chains that are no rings."""
    chains, owners = found.chains, found.chains[:, PATCH]
    is_closed = (chains[:, X : HEADING + 1] == chains[:, NEXT_X : NEXT_HEADING + 1]).all(axis=1)
    is_ring = is_closed & (chains[:, IS_FORK] == 0)
    rings = np.flatnonzero(is_ring)[np.argsort(owners[is_ring], kind="stable")]
    crosses = found.crosses[owners[rings]]
    return rings[~crosses], rings[crosses], np.flatnonzero(~is_ring)


def _hole_texts(found: Traced, texts: Texts, holes: np.ndarray) -> Texts:
    """One for each crossing patch, which is empty if it has no holes."""
    owners = found.chains[:, PATCH].copy()
    own = polygon_texts(texts, holes, owners, np.zeros_like(found.values), Texts.of([b",", b""]))
    places = np.unique(owners[holes]).searchsorted([*np.flatnonzero(found.crosses), len(found.crosses)])
    return Texts(own.letters, own.starts[places])


def _areas(found: Traced, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """What each chain adds to the area inside its ring, which is negative for a hole."""
    chains, (columns, rows) = found.chains, found.corners.T
    firsts = np.append(0, chains[:-1, END])[: len(chains)]
    has_corners = chains[:, END] > firsts
    before = np.roll(rows, 1)
    before[firsts[has_corners]] = chains[has_corners, Y]
    sums = np.append(0, np.cumsum(xs[columns] * (ys[rows] - ys[before])))
    last = np.where(has_corners, np.append(0, rows)[chains[:, END]], chains[:, Y])
    return sums[chains[:, END]] - sums[firsts] + xs[chains[:, NEXT_X]] * (ys[chains[:, NEXT_Y]] - ys[last])


class _CrossingPatches:
    """The patches that cross blocks. Only the ends of their chains are in memory."""

    def __init__(self, spool: BinaryIO) -> None:
        self._spool, self._count = spool, 0
        self._values, self._chains, self._holes, self._meeting = (list[np.ndarray]() for _ in range(4))
        self._bottoms = dict[int, np.ndarray]()
        self._right = np.zeros(0, int)

    def add(self, block: Box, part: _TracedBlock) -> None:
        """Blocks come row by row."""
        top, bottom, left, right = (np.where(rim < 0, -1, rim + self._count) for rim in part.rims)
        if block.y:
            self._meet(top, self._bottoms[block.x])
        if block.x:
            self._meet(left, self._right)
        self._bottoms[block.x], self._right = bottom, right
        part.chains["patch"] += self._count
        for column in "first", "end":
            part.chains[column] += self._spool.tell()
        self._spool.write(part.chain_text.data)
        starts = part.holes.starts + self._spool.tell()
        self._spool.write(part.holes.letters.data)
        self._holes.append(np.stack([starts[:-1], starts[1:]], axis=1))
        self._chains.append(part.chains)
        self._values.append(part.values)
        self._count += len(part.values)

    def _meet(self, rim: np.ndarray, neighbour: np.ndarray) -> None:
        pairs = np.stack([rim, neighbour], axis=1)
        self._meeting.append(np.unique(pairs[(pairs >= 0).all(axis=1)], axis=0))

    def write(self, features: Features, frames: list[tuple[bytes, bytes]]) -> None:
        if not self._count:
            return
        self._spool.flush()
        values, chains, holes = (np.concatenate(each) for each in (self._values, self._chains, self._holes))
        wholes = self._wholes(values)
        rings, parts = defaultdict(list), defaultdict(list)
        for ring in _rings(chains, wholes[chains["patch"]]):
            rings[wholes[chains["patch"][ring[0]]]].append(ring)
        for patch, whole in enumerate(wholes.tolist()):
            parts[whole].append(patch)
        for whole, own in rings.items():
            before, after = frames[values[parts[whole][0]]]
            for index, ring in enumerate(sorted(own, key=lambda ring: -chains["area"][ring].sum())):
                features.write(b",[" if index else before + b"[")
                self._write_ring(features, chains[ring])
            for first, end in holes[parts[whole]].tolist():
                features.write(self._text(first, end))
            features.write(after)

    def _wholes(self, values: np.ndarray) -> np.ndarray:
        """For each part, the number of its whole patch."""
        pairs = np.concatenate(self._meeting)
        is_alike = values[pairs[:, 0]] == values[pairs[:, 1]]
        return connected_groups(self._count, *pairs[is_alike].T)

    def _write_ring(self, features: Features, chains: np.ndarray) -> None:
        corner = b""
        for first, end in chains[["first", "end"]].tolist():
            features.write(text := self._text(first, end))
            corner = corner or text[: text.find(b"]") + 1]
        features.write(corner + b"]")

    def _text(self, first: int, end: int) -> bytes:
        return os.pread(self._spool.fileno(), end - first, first)


def _rings(chains: np.ndarray, wholes: np.ndarray) -> Iterator[list[int]]:
    """The chains of each ring, in their order."""
    order = np.argsort(chains["edge"])
    places = (chains["edge"].searchsorted(chains[each], sorter=order) for each in ("next", "fork"))
    turning, otherwise = (order.take(each, mode="clip") for each in places)
    is_own = (chains["edge"][turning] == chains["next"]) & (wholes[turning] == wholes)
    following = np.where(is_own, turning, otherwise).tolist()
    for first in range(len(following)):
        ring, chain = [], first
        while following[chain] >= 0:
            ring.append(chain)
            chain, following[ring[-1]] = following[chain], -1
        if ring:
            yield ring
