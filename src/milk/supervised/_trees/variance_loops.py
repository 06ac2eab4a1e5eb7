"""The squared error, as a criterion for regression trees. For classes, see `cut_loops` and `simd_cut_loops`.

Each node measures its targets from their mean, in units of their range. So float32 is enough for any scale of target,
and one wild value blinds only the nodes that hold it. A gain is the fall in the squared error, in those units.
"""

import numpy as np

from milk._runtime.jit import inline
from milk._runtime.simd import Vector, maximum, where
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.structures import MIN_WEIGHT, NO_CUT, TIE, LaneBuffers

MEAN, RANGE, ERROR = range(3)  # what a regression tree keeps of a node in `ClassSums.totals`


@inline
def centre_targets(
    rows: Ints, targets: Floats, weights: Floats, summary: Floats, buffers: LaneBuffers
) -> tuple[int, float]:
    """Fill `summary` (3,) and `buffers` for a node. Return 1 if its targets are all equal, else 2; and its weight.

    rows: (rows of the node,).
    targets, weights: (rows of the table,).
    """
    first = low = high = targets[rows[0]]
    total = excess = error = 0.0
    for row in rows:
        total, excess = total + weights[row], excess + weights[row] * (targets[row] - first)
        low, high = min(low, targets[row]), max(high, targets[row])
    mean, scale = first + excess / total, 1 / max(high - low, 1e-300)
    for i in range(len(rows) if high > low else 0):
        weight, residual = weights[rows[i]], (targets[rows[i]] - mean) * scale
        buffers.weights[i], buffers.residuals[i] = weight + MIN_WEIGHT, weight * residual
        error += weight * residual * residual
    buffers.weights[len(rows)] = buffers.residuals[len(rows)] = 0  # `variance_gains` takes rows in pairs
    summary[MEAN], summary[RANGE], summary[ERROR] = mean, high - low, error
    return 1 + (high > low), total


@inline
def exact_variance_cut(
    ranks: Ints,
    order: Ints,
    targets: Floats,
    weights: Floats,
    summary: Floats,
    total: float,
    to_beat: float,
    min_leaf: int,
) -> tuple[float, int]:
    """Find the best cut, if its gain exceeds `to_beat`, by moving rows to the right side one at a time.

    ranks, targets, weights: (rows of the table,).
    order: (rows of the node,), sorted by rank.
    """
    lowest, mean, scale = ranks[order[0]], summary[MEAN], 1 / max(summary[RANGE], 1e-300)
    best, cut, moved, excess = to_beat, 0, 0.0, 0.0
    for i in range(len(order) - 1, min_leaf - 1, -1):
        row, below = order[np.uint32(i)], ranks[order[np.uint32(i - 1)]]
        if ranks[row] == lowest:
            break
        moved, excess = moved + weights[row], excess + weights[row] * ((targets[row] - mean) * scale)
        gain = excess * (excess / moved) * (total / max(total - moved, 1e-12 * total))
        if (gain > best + TIE * total) & (below != ranks[row]) & (i <= len(order) - min_leaf):
            best, cut = gain, below
    return (best, cut) if best > to_beat else (NO_CUT, 0)


@inline
def variance_gains(cuts: Vector, rows: int, total: float, buffers: LaneBuffers) -> Vector:
    """The gain of the cut in each lane, for a node of so many `rows`."""
    weight = excess = other_weight = other_excess = 0 * cuts  # two sums of each, so that neither waits for the last
    for i in range(0, rows, 2):
        first, second = np.uint32(i), np.uint32(i + 1)
        left, other_left = cuts >= buffers.ranks[first], cuts >= buffers.ranks[second]
        weight = where(left, weight + buffers.weights[first], weight)
        excess = where(left, excess + buffers.residuals[first], excess)
        other_weight = where(other_left, other_weight + buffers.weights[second], other_weight)
        other_excess = where(other_left, other_excess + buffers.residuals[second], other_excess)
    weight, excess = weight + other_weight, excess + other_excess
    return excess * excess / (weight * maximum(1 - weight * (1 / total), 1e-6))
