"""The outlines of the patches of a block of cells, compiled.

An outline runs along the cells' edges, and keeps its patch on the right. Where a patch touches itself at a corner, the
outline crosses over, so no ring touches itself and every polygon is valid.
"""

from typing import NamedTuple

import numba
import numpy as np

EAST, SOUTH, WEST, NORTH = range(4)
DX, DY = (1, 0, -1, 0), (0, 1, 0, -1)
RIGHT_X, RIGHT_Y = (0, -1, -1, 0), (0, 0, -1, -1)
"""From the corner at which an edge begins, to the cell on its right."""
PATCH, END, X, Y, HEADING, NEXT_X, NEXT_Y, NEXT_HEADING, IS_FORK = range(9)
"""The columns of a chain: its patch, where its corners end, its first edge, and the edge that follows it.

At a fork, that edge turns left, and follows only if it is of the same patch. Otherwise the opposite one does.
"""


class Traced(NamedTuple):
    """A chain is a ring, or the part of one that lies in the block.

    A patch that does not cross the block's edges has only rings, of which the first is its shell.
    """

    patches: np.ndarray
    """The number of each cell's 4-connected patch, from 1."""
    values: np.ndarray
    crosses: np.ndarray
    """By a patch's number: its value, and whether it goes on outside the block."""
    corners: np.ndarray
    chains: np.ndarray


def trace(cells: np.ndarray) -> Traced:
    """`cells` are a block's values, in a rim of its neighbours'. 0 is no patch. Corners count from within the rim."""
    patches, values, crosses, edges = _patches(np.ascontiguousarray(cells))
    rim = _rim(*cells.shape)
    # A chain that is begun in its middle comes out in pieces, so those that enter the block are followed first.
    starts = np.concatenate([rim[crosses[patches.ravel()[rim]]], np.flatnonzero(edges > 0)])
    corners, chains = _chains(np.ascontiguousarray(cells), patches, crosses, edges, starts)
    return Traced(patches[1:-1, 1:-1], values, crosses, corners, chains)


def _rim(height: int, width: int) -> np.ndarray:
    """The flat indices of a block's outermost cells, clockwise."""
    across, down = np.arange(1, width - 1), np.arange(1, height - 1) * width
    return np.concatenate([down[0] + across, down + across[-1], down[-1] + across[::-1], down[::-1] + 1])


@numba.njit(cache=True, nogil=True)
def _patches(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Also gives each cell a bit for each of its sides that is an edge."""
    height, width = cells.shape
    patches = np.zeros(cells.shape, np.int32)
    parents = np.zeros(cells.size, np.int32)
    count = 0
    edges = np.zeros(cells.shape, np.uint8)
    for y in range(1, height - 1):
        above, row, below, own = cells[y - 1], cells[y], cells[y + 1], edges[y]
        for x in range(1, width - 1):
            sides = (above[x] != row[x]) | (row[x + 1] != row[x]) << 1 | (below[x] != row[x]) << 2
            own[x] = (sides | (row[x - 1] != row[x]) << 3) * (row[x] != 0)
        for x in range(1, width - 1):
            left = patches[y, x - 1] if row[x - 1] == row[x] else 0
            up = patches[y - 1, x] if above[x] == row[x] else 0
            if left and up and left != up:
                one, other = _root(parents, left), _root(parents, up)
                parents[max(one, other)] = min(one, other)
            elif row[x] and not (left or up):
                count += 1
                parents[count] = left = count
            patches[y, x] = up or left
    numbers = np.zeros(count + 1, np.int32)
    found = 0
    for label in range(1, count + 1):
        found += parents[label] == label
        numbers[label] = found if parents[label] == label else numbers[parents[label]]
    values, crosses = np.zeros(found + 1, cells.dtype), np.zeros(found + 1, np.bool_)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            patches[y, x] = numbers[patches[y, x]]
            values[patches[y, x]] = cells[y, x]
    for rim, inside in (0, 1), (-1, -2):
        crosses[patches[inside][cells[inside] == cells[rim]]] = True
        crosses[patches[:, inside][cells[:, inside] == cells[:, rim]]] = True
    crosses[0] = False
    return patches, values, crosses, edges


@numba.njit(cache=True, nogil=True)
def _root(parents: np.ndarray, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@numba.njit(cache=True, nogil=True)
def _chains(
    cells: np.ndarray, patches: np.ndarray, crosses: np.ndarray, edges: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """It clears each edge's bit as it passes it."""
    corners, chains = [np.int32(0)][:0], [0][:0]  # empty lists whose type Numba can tell
    pending = [(0, 0)]
    for start in starts:
        pending.append(divmod(start, cells.shape[1]))
        while pending:
            top, left = pending.pop()
            while edges[top, left]:
                heading = EAST
                while not edges[top, left] >> heading & 1:
                    heading += 1
                patch, value = patches[top, left], cells[top, left]
                x, y = left - RIGHT_X[heading], top - RIGHT_Y[heading]
                is_fork = False
                first = x - 1, y - 1, heading
                while not is_fork and edges[y + RIGHT_Y[heading], x + RIGHT_X[heading]] >> heading & 1:
                    edges[y + RIGHT_Y[heading], x + RIGHT_X[heading]] ^= 1 << heading
                    x, y = x + DX[heading], y + DY[heading]
                    leftward = (heading - 1) % 4
                    ahead_left = y + RIGHT_Y[leftward], x + RIGHT_X[leftward]
                    if cells[y + RIGHT_Y[heading], x + RIGHT_X[heading]] == value:
                        if cells[ahead_left] != value:
                            continue
                        heading = leftward
                    else:
                        other = patches[ahead_left]
                        may_join = crosses[patch] and cells[ahead_left] == value and (crosses[other] or not other)
                        is_fork = may_join and other != patch
                        heading = leftward if is_fork or other == patch else (heading + 1) % 4
                    corners.extend((np.int32(x - 1), np.int32(y - 1)))
                if is_fork:  # two chains begin there
                    pending.extend([(y + RIGHT_Y[way], x + RIGHT_X[way]) for way in (heading, (heading + 2) % 4)])
                # Adding 0 gives all the same type, as Numba requires.
                chains.extend((patch + 0, len(corners) // 2, *first, x - 1, y - 1, heading, is_fork + 0))
    return np.array(corners).reshape(-1, 2), np.array(chains).reshape(-1, 9)
