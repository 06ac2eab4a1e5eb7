"""Sequential minimal optimisation of the SVM dual.

    maximise  y·c − ½ c·Kc   subject to  Σc = 0  and  lower ≤ c ≤ upper

The coefficients c are signed: a row of class y = ±1 has a box from 0 to y·C. A row that is held out, or that
belongs to another pair of classes, has the box [0, 0], so one Gram matrix serves every fold and pair uncopied.
With residuals r = y − Kc, the optimum is where no coefficient that can rise has a larger residual than one
that can fall; the largest such excess is the gap. Each step moves one pair of coefficients, chosen by the
second-order rule of Fan, Chen and Lin (2005).
"""

import math
from typing import TypeAlias

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.simd import (
    Vector,
    fma,
    lane,
    lane_bits,
    lanes,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    never_inline,
    rough_rsqrt,
    smallest,
    splat,
    store,
    total,
    where,
)
from milk._runtime.types import Floats, Ints
from milk.supervised.svm.gram import Formula, Layout, aligned_rows, fill_row

# The rows of `box`, in float64.
LOWER, UPPER, COEF = 0, 1, 2
# The rows of `scan`, in the Gram matrix's precision and padded to whole vectors. The first two are the
# residuals, with −∞ where the coefficient cannot rise, and with +∞ where it cannot fall.
RISING, FALLING, HALF_DIAGONAL, ROW_NUMBER = 0, 1, 2, 3

STEP_OVERHEAD = 250  # the fixed cost of a step, as a number of rows scanned
_FLATTEST = 1e-12  # stands in for the curvature between duplicate rows, or under an indefinite kernel
_ROWS_AT_ONCE = 8  # so many streams from memory overlap well
_OVERSHOOT = 1.15  # over-relaxation saves about a tenth of the steps; the first few are exact, for tiny problems

Source: TypeAlias = tuple[Ints, Formula, Layout, Layout]
"""Each row's slot in the Gram matrix, and how to compute those that have none yet (−1). The slots end with a count."""


@inline
def row_slot(gram: Floats, source: Source, i: int) -> int:
    """Where row `i` stands in `gram`. It is computed now if it is not there yet."""
    slots = source[0]
    if slots[i] < 0:
        slots[i] = slots[-1]
        slots[-1] += 1
        fill_row(source[1], source[2], source[3], i, gram, slots[i])
    return int(slots[i])


@kernel
def new_scan(diagonal: Floats) -> Floats:
    """A `scan` for a Gram matrix with this diagonal, in which no row is yet in play."""
    scan = aligned_rows(np.intp(4), len(diagonal) + -len(diagonal) % lanes(diagonal), diagonal.dtype)
    for t in range(scan.shape[1]):
        scan[RISING, t], scan[FALLING, t], scan[ROW_NUMBER, t] = -math.inf, math.inf, t
        scan[HALF_DIAGONAL, t] = diagonal[t] / 2 if t < len(diagonal) else 0
    return scan


@inline
def _set_residual(box: Floats, scan: Floats, t: int, residual: float) -> None:
    scan[RISING, t] = residual if box[COEF, t] < box[UPPER, t] else -math.inf
    scan[FALLING, t] = residual if box[COEF, t] > box[LOWER, t] else math.inf


@inline
def move(box: Floats, scan: Floats, t: int, coef: float) -> float:
    """Set one coefficient, and give how far it fell. The residuals are then due for `correct_residuals`."""
    fall, box[COEF, t] = box[COEF, t] - coef, coef
    _set_residual(box, scan, t, scan[RISING, t] if scan[RISING, t] > -math.inf else scan[FALLING, t])
    return float(fall)


@inline
def correct_residuals(gram: Floats, blocks: Ints, scan: Floats, slots: Ints, falls: Floats) -> None:
    """Allow for coefficients that have fallen by so much. Their rows stand at `slots` in `gram`."""
    for first in range(0, len(slots), _ROWS_AT_ONCE):
        for t in blocks:
            change = splat(scan, 0)
            for m in range(np.uintp(first), np.uintp(min(first + _ROWS_AT_ONCE, len(slots)))):
                change = fma(load(gram, (slots[m], t)), falls[m], change)
            for line in RISING, FALLING:
                store(scan, (line, t), load(scan, (line, t)) + change)


@inline
def _argmax(best: Vector, starts: Vector) -> int:
    """The row of the largest lane, given the start of the vector in which each lane saw its best."""
    winner = lowest_bit(lane_bits(best == largest(best)))
    return int(lane(starts, winner)) + int(winner)


@inline
def _step_and_choose_riser(gram: Floats, blocks: Ints, scan: Floats, i: int, j: int, step: float) -> tuple[int, Vector]:
    """Apply the last step to the residuals. Give the largest that can rise, and each lane's least that can fall."""
    best, starts, least = splat(scan, -math.inf), splat(scan, blocks[0]), splat(scan, math.inf)
    for block in blocks:
        t = np.uintp(block)
        change = load(gram, (j, t)) - load(gram, (i, t))
        rising, falling = fma(change, step, load(scan, (RISING, t))), fma(change, step, load(scan, (FALLING, t)))
        store(scan, (RISING, t), rising)
        store(scan, (FALLING, t), falling)
        starts, best = where(rising > best, scan[ROW_NUMBER, t], starts), maximum(rising, best)
        least = minimum(falling, least)
    return _argmax(best, starts), least


@inline
def _choose_faller(gram: Floats, blocks: Ints, scan: Floats, i: int, slot: int) -> int:
    """The partner with which row `i` gains most."""
    best, starts = splat(scan, 0), splat(scan, blocks[0])
    top, own = scan[RISING, i], scan[HALF_DIAGONAL, i]
    for block in blocks:
        t = np.uintp(block)
        curvature = maximum(load(scan, (HALF_DIAGONAL, t)) + own - load(gram, (slot, t)), _FLATTEST)
        gain = (top - load(scan, (FALLING, t))) * rough_rsqrt(curvature)
        starts, best = where(gain > best, scan[ROW_NUMBER, t], starts), maximum(gain, best)
    return _argmax(best, starts)


@kernel
def smo(gram: Floats, source: Source, blocks: Ints, box: Floats, scan: Floats, eps: float, most_steps: int) -> int:
    """Step until the gap is at most `eps`, and return the steps taken, which equal `most_steps` if it is not.

    Only the vectors of rows that start at `blocks` are looked at.
    """
    never_inline()
    slot_i = slot_j = row_slot(gram, source, blocks[0])
    step, steps = 0.0, 0
    while True:
        i, least = _step_and_choose_riser(gram, blocks, scan, slot_i, slot_j, step)
        top = scan[RISING, i]
        if steps == most_steps or not lane_bits(top - least > eps):
            return steps
        slot_i = row_slot(gram, source, i)
        j = _choose_faller(gram, blocks, scan, i, slot_i)
        slot_j, bottom = row_slot(gram, source, j), scan[FALLING, j]
        if not top > bottom:  # only an overflow leads here
            return most_steps
        curvature = max(2.0 * (scan[HALF_DIAGONAL, i] + scan[HALF_DIAGONAL, j] - gram[slot_i, j]), _FLATTEST)
        headroom, legroom = box[UPPER, i] - box[COEF, i], box[COEF, j] - box[LOWER, j]
        step = min((top - bottom) * (_OVERSHOOT if steps > 16 else 1.0) / curvature, headroom, legroom)
        box[COEF, i] = box[UPPER, i] if step == headroom else box[COEF, i] + step
        box[COEF, j] = box[LOWER, j] if step == legroom else box[COEF, j] - step
        _set_residual(box, scan, i, top)
        _set_residual(box, scan, j, bottom)
        steps += 1


@inline
def most_eager(blocks: Ints, scan: Floats, to_rise: bool) -> int:
    """The row whose coefficient gains most by rising, or by falling. It is −1 if none can."""
    best, starts = splat(scan, -math.inf), splat(scan, 0)
    line, sign = (RISING, 1.0) if to_rise else (FALLING, -1.0)
    for t in blocks:
        urge = load(scan, (line, t)) * sign
        starts, best = where(urge > best, scan[ROW_NUMBER, t], starts), maximum(urge, best)
    return _argmax(best, starts) if largest(best) > -math.inf else -1


@inline
def extremes(blocks: Ints, scan: Floats) -> tuple[float, float]:
    """The largest residual that can rise, and the least that can fall."""
    tops, bottoms = splat(scan, -math.inf), splat(scan, math.inf)
    for t in blocks:
        tops, bottoms = maximum(load(scan, (RISING, t)), tops), minimum(load(scan, (FALLING, t)), bottoms)
    return largest(tops), smallest(bottoms)


@kernel
def bias(blocks: Ints, scan: Floats) -> float:
    """What turns Kc into the margin: the free coefficients' mean residual, else the middle of the optimal range."""
    sums = free = splat(scan, 0)
    for t in blocks:
        rising, falling = load(scan, (RISING, t)), load(scan, (FALLING, t))
        sums, free = where(rising == falling, sums + rising, sums), where(rising == falling, free + 1, free)
    if total(free):
        return float(total(sums) / total(free))
    top, bottom = extremes(blocks, scan)
    if top == -math.inf or bottom == math.inf:  # a side has no rows, so the other wins everywhere
        return (1.0 if top > -math.inf else 0.0) - (1.0 if bottom < math.inf else 0.0)
    return float(top + bottom) / 2
