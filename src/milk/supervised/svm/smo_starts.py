"""Where a run of SMO starts. `box` and `scan` are as in `smo`.

A problem is solved for one cost after another, and in one fold after another. Its anchor at each cost is the solution
on all the rows. A fold's solution differs from the anchor much as it did at the last cost, so the guess is

    this anchor + growth × (the last solution − the last anchor)

which is linear, and so gives the residuals too. Without anchors it is the last solution, scaled up. Only the
coefficients that the guess puts outside their boxes, such as those of held-out rows, cost a row of the Gram matrix.

An anchor has two lines, the coefficients c and the products Kc, which run over the lanes of the problem's blocks.
"""

import math
from typing import TypeAlias

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.simd import (
    PART,
    Vector,
    convert,
    fma,
    lane,
    lane_bits,
    lanes,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    never_inline,
    splat,
    store,
    total,
    where,
)
from milk._runtime.types import Floats, Ints
from milk.supervised.svm.smo import (
    COEF,
    FALLING,
    LOWER,
    RISING,
    UPPER,
    Source,
    correct_residuals,
    most_eager,
    move,
    row_slot,
)

Problem: TypeAlias = tuple[Ints, Floats, int]
"""(blocks, signs, first): its lanes start at `first` in `signs` and in anchors. A row outside it has the sign 0."""
Moves: TypeAlias = tuple[Ints, Floats]
"""Rows whose coefficients have changed, and how far they fell."""

_ROUNDING = 1e-14  # a coefficient this close to a bound, as a share of its size, is on it


@inline
def _places(problem: Problem, scan: Floats, part: int) -> tuple[np.uintp, np.uintp]:
    """Where a problem's part, counted in vectors of float64, stands among the rows and among the lanes."""
    blocks, _, first = problem
    block, offset = divmod(np.uintp(part * PART), np.uintp(lanes(scan)))
    return np.uintp(blocks[block]) + offset, np.uintp(first + part * PART)


@inline
def _products(box: Floats, scan: Floats, t: np.uintp, signs: Vector) -> Vector:
    """Kc. It means nothing in rows that are out of play."""
    rising, falling = load_part(scan, (RISING, t), PART), load_part(scan, (FALLING, t), PART)
    return signs - convert(where(rising > -math.inf, rising, falling), box)


@kernel
def guess(
    box: Floats,
    scan: Floats,
    problem: Problem,
    bounds: tuple[Floats, float],
    anchors: tuple[Floats, Floats],
    growth: float,
    moves: Moves,
) -> int:
    """Set the boxes to weights × cost, and push the guess into them. List and count the moves that this took."""
    never_inline()
    (weights, cost), (anchor, last), count = bounds, anchors, 0
    for part in range(len(problem[0]) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        signs, coefs, products = load(problem[1], at), load(anchor, (0, at)), load(anchor, (1, at))
        if growth:
            coefs = fma(load(box, (COEF, t)) - load(last, (0, at)), growth, coefs)
            products = fma(_products(box, scan, t, signs) - load(last, (1, at)), growth, products)
        room, size = load(weights, t) * cost, coefs * signs
        bound, slack = room * signs, maximum(size, 0) * _ROUNDING
        kept = where(size + slack > room, bound, where(size > 0, coefs, 0))
        lower, upper, residuals = minimum(bound, 0), maximum(bound, 0), convert(signs - products, scan)
        store(box, (LOWER, t), lower)
        store(box, (UPPER, t), upper)
        store(box, (COEF, t), kept)
        store(scan, (RISING, t), where(kept < upper, residuals, -math.inf))
        store(scan, (FALLING, t), where(kept > lower, residuals, math.inf))
        falls = coefs - kept
        bits = lane_bits(maximum(falls, kept - coefs) > slack)
        while bits:
            moves[0][count], moves[1][count] = np.intp(t) + lowest_bit(bits), lane(falls, lowest_bit(bits))
            bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def settle(gram: Floats, source: Source, blocks: Ints, box: Floats, scan: Floats, moves: Moves, count: int) -> None:
    """Correct the residuals for so many moves. Then restore Σc = 0, through the rows that gain most by it."""
    never_inline()
    (slots, falls), lack = moves, 0.0
    for m in range(count):
        slots[m], lack = row_slot(gram, source, slots[m]), lack + falls[m]
    while count:
        correct_residuals(gram, blocks, scan, slots[:count], falls)
        t = most_eager(blocks, scan, lack > 0) if lack else -1
        if t < 0:
            return
        wanted = box[COEF, t] + lack
        falls[0] = move(box, scan, t, min(max(wanted, box[LOWER, t]), box[UPPER, t]))
        slots[0], count, lack = row_slot(gram, source, t), 1, wanted - box[COEF, t]


@inline
def urge(box: Floats, scan: Floats, problem: Problem) -> float:
    """The factor by which the coefficients would grow, all together, if no box held them."""
    linear = quadratic = splat(box, 0)
    for part in range(len(problem[0]) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        signs, coefs = load(problem[1], at), load(box, (COEF, t))
        linear = fma(coefs, signs, linear)
        quadratic = where(coefs == 0, quadratic, fma(coefs, _products(box, scan, t, signs), quadratic))
    return float(total(linear) / total(quadratic))


@inline
def keep_as_anchor(box: Floats, scan: Floats, problem: Problem, anchor: Floats) -> None:
    for part in range(len(problem[0]) * lanes(scan) // PART):
        t, at = _places(problem, scan, part)
        store(anchor, (0, at), load(box, (COEF, t)))
        store(anchor, (1, at), _products(box, scan, t, load(problem[1], at)))
