"""The compiled loops of `binning`."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints

_ROWS_AT_ONCE = 64  # a cache line of each column's bins


@compiled
def choose_edges(ordered: Floats, bins: int, edges: Floats) -> None:
    """Put edges between distinct values, so that each column has at most `bins` bins of about equal counts.

    A value that fills a bin by itself gets one, and the other values share the bins that are left.

    ordered: (columns, rows), each column ascending with NaN last.
    edges: (columns, at least bins), to be written from the left.
    """
    for column in range(len(ordered)):
        values, count = ordered[column], ordered.shape[1]
        while count and np.isnan(values[count - 1]):
            count -= 1
        usual = _usual_count(values, count, bins)
        made, filled, start = 0, 0.0, 0
        while start < count and made < bins - 1:
            stop = _end_of_ties(values, start, count)
            share = min((stop - start) / usual, 1.0)
            if start and filled + share / 2 > made + 1:
                low, high = values[start - 1], values[start]
                middle = low / 2 + high / 2
                edges[column, made] = middle if low <= middle < high else low
                made += 1
            filled, start = filled + share, stop


@inline
def _usual_count(values: Floats, count: int, bins: int) -> float:
    """How many rows a bin should hold, if a value with more ties than that counts as one bin."""
    usual = max(count / bins, 1.0)
    for _ in range(8):
        frequent, others, distinct, start = 0, 0, 0, 0
        while start < count:
            stop = _end_of_ties(values, start, count)
            frequent += stop - start > usual
            others += 0 if stop - start > usual else stop - start
            distinct, start = distinct + 1, stop
        if distinct <= bins:
            return 1.0
        before, usual = usual, others / (bins - frequent)
        if usual > 0.99 * before:
            break
    return usual


@inline
def _end_of_ties(values: Floats, start: int, count: int) -> int:
    stop = start + 1
    while stop < count and values[np.uint64(stop)] == values[np.uint64(start)]:
        stop += 1
    return stop


@compiled
def assign_bins(rows: Floats, edges: Floats, bins: Ints, first: int) -> None:
    """Find each cell's bin by a binary search without branches.

    rows: (rows, columns).
    edges: (columns, a power of two), whose last is infinite.
    bins: (columns, at least first + rows), to be written from `first` on.
    """
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        for column in range(np.uint64(rows.shape[1])):
            for row in range(np.uint64(start), np.uint64(min(start + _ROWS_AT_ONCE, len(rows)))):
                value, below, step = rows[row, column], np.uint64(0), np.uint64(edges.shape[1] // 2)
                while step:
                    below += step * np.uint64(edges[column, below + step - np.uint64(1)] < value)
                    step >>= np.uint64(1)
                bins[column, np.uint64(first) + row] = 0 if np.isnan(value) else below + np.uint64(1)
