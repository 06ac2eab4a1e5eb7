"""The compiled loops of `binning`."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import PART, lane_bits, load, load_part, lowest_bit
from milk._runtime.types import Floats, Index, Ints
from milk._runtime.unrolling import never_unroll

_ROWS_AT_ONCE = 64  # a cache line of each column's bins


@compiled
def choose_edges(ordered: Floats, bins: int, edges: Floats) -> None:
    """Put edges between distinct values, so that each column has at most `bins` bins of about equal counts.

    A value that fills a bin by itself gets one, and the other values share the bins that are left.

    ordered: (columns, rows), each column ascending with NaN last.
    edges: (columns, at least bins), to be written from the left.
    """
    starts = np.empty(ordered.shape[1] + 1, np.intp)
    for column in range(len(ordered)):
        values = ordered[column]
        distinct = _find_ties(values, starts)
        per_row = 1 / _usual_count(starts, distinct, bins)
        made, filled = 0, 0.0
        for value in range(distinct):
            share = min((starts[value + 1] - starts[value]) * per_row, 1.0)
            if filled + share / 2 > made + 1 and made < bins - 1:
                low, high = values[starts[value] - 1], values[starts[value]]
                middle = low / 2 + high / 2
                edges[column, made] = middle if low <= middle < high else low
                made += 1
            filled += share


@inline
def _find_ties(values: Floats, starts: Ints) -> int:
    """Write where each distinct number starts in the sorted `values`, and where the last ends. Return their count."""
    count = len(values)
    while count and np.isnan(values[count - 1]):
        count -= 1
    starts[0], distinct = 0, min(count, 1)
    for row in range(1, count):
        starts[np.uint64(distinct)] = row
        distinct += values[row] != values[row - 1]
    starts[distinct] = count
    return distinct


@inline
def _usual_count(starts: Ints, distinct: int, bins: int) -> float:
    """How many rows a bin should hold, if a value with more ties than that counts as one bin."""
    if distinct <= bins:
        return 1.0
    before, usual = np.inf, starts[distinct] / bins
    while usual < 0.99 * before:
        frequent = others = 0
        for value in range(distinct):
            ties = starts[value + 1] - starts[value]
            frequent, others = frequent + (ties > usual), others + (0 if ties > usual else ties)
        before, usual = usual, others / (bins - frequent)
    return float(usual)


@compiled
def assign_bins(rows: Floats, edges: Floats, index: Floats, bins: Ints, first: Index) -> None:
    """Write the bin of each cell of `rows` (rows, columns) in `bins` (columns, at least first + rows), from `first` on.

    edges, index: (columns, a power of two), whose last is infinite; and `index_edges` of them.
    """
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(rows))
        for column in range(rows.shape[1]):
            own_edges, own_index, own_bins = edges[column], index[column], bins[column, first:]
            for row in range(np.uint64(start), np.uint64(stop)):
                own_bins[row] = find_bin(own_edges, own_index, rows[row, column])


@inline
def find_bin(edges: Floats, index: Floats, value: float) -> int:
    """Search without branches: the `index` says in which vector of one column's `edges` the value falls."""
    passed = lane_bits(load(index, 0) < value)
    for at in range(PART, len(index), PART):
        never_unroll()
        passed |= lane_bits(load(index, at) < value) << at
    start: int = PART * lowest_bit(~passed)
    within: int = lowest_bit(~lane_bits(load_part(edges, start, len(edges)) < value))
    return start + within + (value == value)
