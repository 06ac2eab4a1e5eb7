"""The losses' derivatives.

A "gradient" here is the negative one, which points towards a lower loss, and a leaf's value is the sum of its rows'
gradients over the sum of their hessians.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import (
    LANES,
    PART,
    exp,
    fma,
    load,
    load_part,
    maximum,
    minimum,
    never_inline,
    splat,
    store,
    total,
    where,
)
from milk._runtime.types import Floats, Ints
from milk._runtime.unrolling import never_unroll

SQUARED, QUANTILE, LOGISTIC, SOFTMAX = range(4)


class Rows(NamedTuple):
    """What a booster knows of each row. The arrays are float32.

    loss, quantile: which loss, and its parameter.
    smoothing: (1), for the quantile loss, a fraction of the size of a typical residual.
    targets, weights: (rows). A class is its code. A row that is held out, or is padding, has a weight of zero.
    scores: (rows, outputs), the sum of the trees so far. More than one output is padded to a multiple of `PART`.
    gradients, hessians: (rows), from which the next tree chooses its splits.
    own, odds: (rows) and (rows, outputs), the probability of the row's own class, and each class's as a multiple of
        that. They are empty unless the loss is softmax.
    codes: (outputs), the numbers 0, 1, 2, ...
    chosen: (outputs), 1 for the classes that the next tree should tell from the others, and otherwise 0.
    """

    loss: int
    quantile: float
    smoothing: Floats
    targets: Floats
    weights: Floats
    scores: Floats
    gradients: Floats
    hessians: Floats
    own: Floats
    odds: Floats
    codes: Floats
    chosen: Floats


@compiled
def find_gradients(rows: Rows, start: int, stop: int) -> None:
    """Write the gradients and hessians from `start` to `stop`, for a loss with one output."""
    scores = rows.scores[:, 0]
    for row in range(start, stop, LANES):
        score, target, weight = load(scores, row), load(rows.targets, row), load(rows.weights, row)
        gradient, hessian = target - score, splat(rows.weights, 1)
        if rows.loss == LOGISTIC:
            odds = exp(minimum(maximum(score, -30), 30))
            against = 1 / (1 + odds)
            gradient, hessian = where(target > 0, against, 0 - odds * against), odds * against * against
        elif rows.loss == QUANTILE:
            # This loss has no curvature. The slope over the distance stands in for it, as in iteratively reweighted
            # least squares, and with `smoothing` its mean is close to the residuals' density, as Newton's method needs.
            distance, smoothing = maximum(gradient, 0 - gradient), rows.smoothing[0]
            slope = where(gradient > 0, splat(rows.weights, rows.quantile), rows.quantile - 1)
            apart = minimum(distance * (30 / smoothing), 1)  # 0 if the score is on target: no pull, but some inertia
            gradient, hessian = slope * apart, maximum(slope, 0 - slope) * (apart / (distance + smoothing) + 1 - apart)
        store(rows.gradients, row, weight * gradient)
        store(rows.hessians, row, weight * hessian)


@compiled
def find_softmax_gradients(rows: Rows, start: int, stop: int) -> None:
    """Write the odds from `start` to `stop`, and the derivatives of the chosen classes' joint probability.

    It takes three short loops, since the processor overlaps more rows of a short one.
    """
    scores, odds, outputs = rows.scores, rows.odds, np.uint64(rows.scores.shape[1])
    for row in range(np.uint64(start), np.uint64(stop)):
        own = scores[row, np.uint32(rows.targets[row])]
        for at in range(0, outputs, PART):
            never_unroll()
            store(odds, (row, at), exp(minimum(maximum(load_part(scores, (row, at), PART) - own, -25), 25)))
    for row in range(np.uint64(start), np.uint64(stop)):
        every = load_part(odds, (row, 0), PART)
        chosen = every * load_part(rows.chosen, 0, PART)
        for at in range(PART, outputs, PART):
            never_unroll()
            some = load_part(odds, (row, at), PART)
            every, chosen = every + some, fma(some, load_part(rows.chosen, at, PART), chosen)
        rows.own[row], rows.hessians[row] = total(every), total(chosen)
        rows.gradients[row] = rows.chosen[np.uint32(rows.targets[row])]
    for row in range(start, stop, LANES):
        own, weight = 1 / load(rows.own, row), load(rows.weights, row)
        joint = minimum(load(rows.hessians, row) * own, 1)
        store(rows.own, row, own)
        store(rows.gradients, row, weight * (load(rows.gradients, row) - joint))
        store(rows.hessians, row, weight * joint * (1 - joint))


@compiled
def sum_by_leaf(rows: Rows, leaves: Ints, start: int, stop: int, sums: Floats) -> None:
    """Add the gradients and hessians from `start` to `stop` to the `sums` (2ᴰ, 2, outputs) of their `leaves` (rows).

    With one output, `sums` is `PART` wide all the same. Rows take turns among its first columns, so that no addition
    waits for the one before.
    """
    never_inline()
    if rows.loss != SOFTMAX:
        for row in range(np.uint64(start), np.uint64(stop)):
            leaf, turn = leaves[row], row % np.uint64(4)
            gradient, hessian = sums[leaf, 0, turn] + rows.gradients[row], sums[leaf, 1, turn] + rows.hessians[row]
            sums[leaf, 0, turn], sums[leaf, 1, turn] = gradient, hessian
        return
    for row in range(np.uint64(start), np.uint64(stop)):
        leaf, weight = leaves[row], rows.weights[row]
        for at in range(0, sums.shape[2], PART):
            never_unroll()
            probability = load_part(rows.odds, (row, at), PART) * rows.own[row]
            weighted = probability * weight
            gradient = where(load_part(rows.codes, at, PART) == rows.targets[row], weight - weighted, 0 - weighted)
            store(sums, (leaf, 0, at), load_part(sums, (leaf, 0, at), PART) + gradient)
            store(sums, (leaf, 1, at), fma(weighted, 1 - probability, load_part(sums, (leaf, 1, at), PART)))
