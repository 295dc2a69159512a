"""Compiled work on all cores. Each band of rows is independent, so their number changes no result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

_cores = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_bands(rows: int, band_rows: int, work: Callable[[int, int], None]) -> None:
    """`work` takes a band's first row and its end, and must release the interpreter's lock."""
    list(_cores.map(lambda first: work(first, min(rows, first + band_rows)), range(0, rows, band_rows)))
