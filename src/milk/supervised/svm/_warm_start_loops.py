"""Warm starts for SMO. See `_smo_loops` for the shapes of `gram`, `box` and `scan`.

A problem is solved for one cost after another, and in one fold after another. Its reference at each cost is the
solution on all the rows. A fold's solution differs from the reference much as it did at the last cost, so SMO starts at

    this reference + growth × (the last solution − the last reference)

That is linear, and so gives the residuals too. Without references it is the last solution, scaled up. Only coefficients
that it puts outside their boxes, such as those of held-out rows, cost a row of the Gram matrix.

A reference is (2, lanes of all the problems). It holds the coefficients c, and the products Kc.
"""

import math
from typing import NamedTuple

import numpy as np

from milk._runtime import simd
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import PART, Vector, fma, lanes, load, maximum, minimum, splat, store, where
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import GramSource, row_slot
from milk.supervised.svm._smo_loops import COEF, FALLING, LOWER, RISING, UPPER, correct_residuals, most_violating, move

_ROUNDING = 1e-14  # a coefficient this close to a bound, as a share of its size, is on it


class ProblemLanes(NamedTuple):
    """One problem among `BlockedProblems`."""

    blocks: Ints  # its own
    signs: Floats  # (lanes of all the problems,): the class ±1, or 0 for a row that is not in the problem
    first: int  # where its lanes start, in `signs` and in reference solutions


class Moves(NamedTuple):
    """Coefficients that have changed. Both arrays are (n,), and partly filled."""

    rows: Ints
    falls: Floats


@inline
def _places(problem: ProblemLanes, scan: Floats, part: int) -> tuple[np.uintp, np.uintp]:
    """Where a problem's `part`-th float64 vector starts, among the rows and among the lanes."""
    blocks, _, first = problem
    block, offset = divmod(np.uintp(part * PART), np.uintp(lanes(scan)))
    return np.uintp(blocks[block]) + offset, np.uintp(first + part * PART)


@inline
def _products(box: Floats, scan: Floats, t: np.uintp, signs: Vector) -> Vector:
    """Kc for the vector at row `t`. It has no meaning in rows whose box is [0, 0]."""
    rising, falling = simd.load_part(scan, (RISING, t), PART), simd.load_part(scan, (FALLING, t), PART)
    return signs - simd.convert(where(rising > -math.inf, rising, falling), box)


@compiled
def warm_start(
    box: Floats,
    scan: Floats,
    problem: ProblemLanes,
    weights: Floats,
    cost: float,
    reference: Floats,
    last: Floats,
    growth: float,
    moves: Moves,
) -> int:
    """Set the boxes from `weights` (n,) × `cost`, and clip the starting point to them.

    `last` is the reference for the last cost. Record the clipped coefficients in `moves`, and return their count.
    """
    simd.never_inline()
    count = 0
    for part in range(len(problem.blocks) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        signs, coefs, products = load(problem.signs, at), load(reference, (0, at)), load(reference, (1, at))
        if growth:
            coefs = fma(load(box, (COEF, t)) - load(last, (0, at)), growth, coefs)
            products = fma(_products(box, scan, t, signs) - load(last, (1, at)), growth, products)
        limit, alphas = load(weights, t) * cost, coefs * signs
        bound, slack = limit * signs, maximum(alphas, 0) * _ROUNDING
        kept = where(alphas + slack > limit, bound, where(alphas > 0, coefs, 0))
        lower, upper, residuals = minimum(bound, 0), maximum(bound, 0), simd.convert(signs - products, scan)
        store(box, (LOWER, t), lower)
        store(box, (UPPER, t), upper)
        store(box, (COEF, t), kept)
        store(scan, (RISING, t), where(kept < upper, residuals, -math.inf))
        store(scan, (FALLING, t), where(kept > lower, residuals, math.inf))
        falls = coefs - kept
        bits = simd.lane_bits(maximum(falls, kept - coefs) > slack)
        while bits:
            lane = simd.lowest_bit(bits)
            moves.rows[count], moves.falls[count] = np.intp(t) + lane, simd.lane(falls, lane)
            bits, count = bits & (bits - 1), count + 1
    return count


@compiled
def rebalance(
    gram: Floats, source: GramSource, blocks: Ints, box: Floats, scan: Floats, moves: Moves, count: int
) -> None:
    """Correct the residuals for the first `count` moves. Then restore Σc = 0, through the rows that gain most."""
    simd.never_inline()
    (slots, falls), imbalance = moves, 0.0
    for m in range(count):
        slots[m], imbalance = row_slot(gram, source, slots[m]), imbalance + falls[m]
    while count:
        correct_residuals(gram, blocks, scan, slots[:count], falls)
        t = most_violating(blocks, scan, imbalance > 0) if imbalance else -1
        if t < 0:
            return
        wanted = box[COEF, t] + imbalance
        falls[0] = move(box, scan, t, min(max(wanted, box[LOWER, t]), box[UPPER, t]))
        slots[0], count, imbalance = row_slot(gram, source, t), 1, wanted - box[COEF, t]


@inline
def best_scale(box: Floats, scan: Floats, problem: ProblemLanes) -> float:
    """The factor by which scaling all the coefficients would gain most, if there were no boxes."""
    linear = quadratic = splat(box, 0)
    for part in range(len(problem.blocks) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        signs, coefs = load(problem.signs, at), load(box, (COEF, t))
        linear = fma(coefs, signs, linear)
        quadratic = where(coefs == 0, quadratic, fma(coefs, _products(box, scan, t, signs), quadratic))
    return float(simd.total(linear) / simd.total(quadratic))


@inline
def save_reference(box: Floats, scan: Floats, problem: ProblemLanes, reference: Floats) -> None:
    """Store the present solution in `reference`."""
    for part in range(len(problem.blocks) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        store(reference, (0, at), load(box, (COEF, t)))
        store(reference, (1, at), _products(box, scan, t, load(problem.signs, at)))
