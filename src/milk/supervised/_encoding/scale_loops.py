"""Z-scores and ranks of numbers."""

import math

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints

_FAR = 1e6  # z-scores stop here, so that their squares are finite in single precision


@inline
def _count_below(knots: Floats, column: int, limit: float, inclusive: bool) -> int:
    low, high = 0, knots.shape[1]
    while low < high:
        middle = (low + high) // 2
        below = (knots[column, middle] < limit) | (inclusive & (knots[column, middle] == limit))
        low, high = (middle + 1, high) if below else (low, middle)
    return low


@inline
def _rank(knots: Floats, column: int, cell: float) -> float:
    """The position of `cell` among a column's knots: the middle of those that it equals, or between two."""
    below, last = _count_below(knots, column, cell, False), knots.shape[1] - 1
    if below > last:
        return float(last)
    if knots[column, below] == cell:
        return (below + _count_below(knots, column, cell, True) - 1) / 2
    if below == 0:
        return 0.0
    low, high = knots[column, below - 1], knots[column, below]
    return float(below - 1 + (cell / 2 - low / 2) / max(high / 2 - low / 2, 5e-324))


@inline
def _smoothed(score: float, rank: float) -> float:
    """`rank` is from -1 to 1."""
    levelled = score / np.sqrt(np.float32(4) + score * score * np.float32(4 / 9))
    return float(np.float32(levelled + np.float32(rank) * np.float32(0.866)))


@compiled
def standardise(cells: Floats, columns: Ints, knots: Floats, spreads: Floats, scores: Floats, smoothed: Floats) -> None:
    """Fill `scores` with z-scores and `smoothed` with their blend with ranks. A missing cell gets NaN and 0.

    cells : rows × all columns
    columns, spreads : the chosen columns, and the unit of each
    knots : chosen columns × an odd number of evenly spaced quantiles
    scores, smoothed : rows × chosen columns
    """
    median = knots.shape[1] // 2
    for i in range(len(cells)):
        for j in range(len(columns)):
            cell = cells[i, columns[j]]
            if math.isfinite(cell):
                scores[i, j] = min(max((cell - knots[j, median]) / spreads[j], -_FAR), _FAR)
                says_nothing = spreads[j] >= 1e308  # a constant column, whatever new rows hold
                smoothed[i, j] = _smoothed(scores[i, j], 0.0 if says_nothing else _rank(knots, j, cell) / median - 1)
            else:
                scores[i, j], smoothed[i, j] = math.nan, 0.0
