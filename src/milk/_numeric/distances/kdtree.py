"""Ordering rows so that neighbours share a panel: an implicit k-d tree."""

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.types import Floats, Ints

_SAMPLE = 32  # rows that choose the column to split


@kernel
def split_rows(points: Floats, weights: Floats, order: Ints, size: int, leaf: int) -> None:
    """Rearrange `order` so that each run of `size` rows, of half as many, and so on down to `leaf`, is compact."""
    keys = np.empty(len(order))
    sums, squares = np.empty(len(weights)), np.empty(len(weights))
    while size > leaf:
        for start in range(0, len(order) - size // 2, size):
            rows = order[start : start + size]
            column = _widest_column(points, weights, rows, sums, squares)
            for i in range(len(rows)):
                keys[i] = points[rows[i], column]
            _select(keys, rows, size // 2)
        size //= 2


@inline
def _widest_column(points: Floats, weights: Floats, rows: Ints, sums: Floats, squares: Floats) -> int:
    sums[:], squares[:], count = 0, 0, 0
    for i in range(0, len(rows), max(len(rows) // _SAMPLE, 1)):
        point, origin, count = points[rows[i]], points[rows[0]], count + 1
        for f in range(len(weights)):
            offset = (point[f] - origin[f]) * weights[f]
            sums[f] += offset
            squares[f] += offset * offset
    widest, most = 0, 0.0
    for f in range(len(weights)):
        spread = squares[f] - sums[f] * sums[f] / count
        if spread > most:
            widest, most = f, spread
    return widest


@inline
def _select(keys: Floats, rows: Ints, rank: int) -> None:
    """Quickselect: put the `rank` rows with the lowest keys first."""
    low, high, state = 0, len(rows), 1
    while low < rank < high:
        state = state * 48271 % 2147483647  # pivots that no orderly input can defeat
        pivot = keys[low + state % (high - low)]
        split = _partition(keys, rows, low, high, pivot)
        if split == low:  # nothing is below the pivot, so set aside its equals
            split = _partition(keys, rows, low, high, np.nextafter(pivot, np.inf))
            low = split
        elif split <= rank:
            low = split
        else:
            high = split


@inline
def _partition(keys: Floats, rows: Ints, low: int, high: int, pivot: float) -> int:
    """Lomuto's partition, without a branch to mispredict. Give the end of the keys below `pivot`."""
    for i in range(low, high):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[low], rows[low]
        keys[low], rows[low] = key, row
        low += key < pivot
    return low
