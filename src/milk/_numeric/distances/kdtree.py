"""Putting rows in the order of the leaves of a k-d tree, so that nearby rows are stored together."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints

_SAMPLE = 32  # rows that choose the column to split
_TASK_ROWS = 4096


def spatial_order(points: Floats, weights: Floats, leaf: int) -> Ints:
    """The row numbers in an order in which each run of `leaf` rows, of twice as many, and so on, is a tree node."""

    def arrange(rows: Ints) -> None:
        size = leaf << ((len(rows) - 1) // leaf).bit_length()
        _split_rows(points, weights, rows, size, leaf if len(rows) <= _TASK_ROWS else max(size // 2, leaf))
        if len(rows) > max(_TASK_ROWS, leaf):
            parallel_map(arrange, (rows[: size // 2], rows[size // 2 :]))

    order = np.arange(len(points))
    if len(points) > leaf:
        arrange(order)
    return order


@compiled
def _split_rows(points: Floats, weights: Floats, order: Ints, size: int, leaf: int) -> None:
    """Split each run of `size` entries of `order` at the median of its widest column, and so on down to `leaf`.

    points: (rows, columns).
    weights: (columns,), the factor by which each column counts.
    order: row numbers, rearranged in place.
    """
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
    """The column of most variance in a sample of `rows`. `sums` and `squares` (columns,) are scratch."""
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
        state = state * 48271 % 2147483647  # pseudo-random pivots, so that sorted input is not slow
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
    """Lomuto's partition, without a branch to mispredict. Return the end of the keys that are below `pivot`."""
    for i in range(low, high):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[low], rows[low]
        keys[low], rows[low] = key, row
        low += key < pivot
    return low
