"""Sequential minimal optimisation (SMO) of the SVM dual.

    maximise  y·c − ½ c·Kc   subject to  Σc = 0  and  lower ≤ c ≤ upper

The coefficients c are signed: a row of class y = ±1 has a box from 0 to y·C. A row that is held out, or that
belongs to another pair of classes, has the box [0, 0], so one Gram matrix serves every fold and pair uncopied.
With residuals r = y − Kc, the optimum is where no coefficient that can rise has a larger residual than one
that can fall; the largest such excess is the gap. Each step moves one pair of coefficients, chosen by the
second-order rule of Fan, Chen and Lin (2005).

All the SMO functions share these arguments, in which n is the number of rows, padded to whole SIMD vectors.

gram: (slots, n), rows of K. See `GramSource`.
box: (3, n), in float64. The `LOWER` and `UPPER` bounds, and the coefficients, `COEF`.
scan: (4, n), in the precision of `gram`. It is what each step scans. `RISING` has the residuals, with −∞ where the
    coefficient cannot rise, and `FALLING` has them with +∞ where it cannot fall. Then come K's `HALF_DIAGONAL`, and
    each `ROW_NUMBER`.
blocks: the first row of each vector that holds any of the problem's rows. No other vectors are read.
"""

import math

import numpy as np

from milk._runtime import simd
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import Vector, fma, lanes, load, maximum, minimum, splat, store, where
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import GramSource, aligned_rows, row_slot

LOWER, UPPER, COEF = 0, 1, 2  # the rows of `box`
RISING, FALLING, HALF_DIAGONAL, ROW_NUMBER = 0, 1, 2, 3  # the rows of `scan`

STEP_OVERHEAD = 250  # the fixed cost of a step, as a number of rows scanned
_MIN_CURVATURE = 1e-12  # stands in for the curvature between duplicate rows, or under an indefinite kernel
_ROWS_AT_ONCE = 8  # reads from this many Gram rows overlap well
_OVERRELAXATION = 1.15  # saves about a tenth of the steps; the first few are exact, for tiny problems


@compiled
def new_scan(diagonal: Floats) -> Floats:
    """A `scan` for a Gram matrix with this diagonal, in which no coefficient can move yet."""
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
    """Set coefficient `t`, and return how far it fell. The caller must then call `correct_residuals`."""
    fall, box[COEF, t] = box[COEF, t] - coef, coef
    _set_residual(box, scan, t, scan[RISING, t] if scan[RISING, t] > -math.inf else scan[FALLING, t])
    return float(fall)


@inline
def correct_residuals(gram: Floats, blocks: Ints, scan: Floats, slots: Ints, falls: Floats) -> None:
    """Update the residuals after some coefficients have fallen by `falls`. Their Gram rows are at `slots`."""
    for first in range(0, len(slots), _ROWS_AT_ONCE):
        for t in blocks:
            change = splat(scan, 0)
            for m in range(np.uintp(first), np.uintp(min(first + _ROWS_AT_ONCE, len(slots)))):
                change = fma(load(gram, (slots[m], t)), falls[m], change)
            for line in RISING, FALLING:
                store(scan, (line, t), load(scan, (line, t)) + change)


@inline
def _argmax(best: Vector, starts: Vector) -> int:
    """The row that has the largest value, given each lane's `best` and the start of the vector where it was seen."""
    winner = simd.lowest_bit(simd.lane_bits(best == simd.largest(best)))
    return int(simd.lane(starts, winner)) + int(winner)


@inline
def _update_and_select_i(gram: Floats, blocks: Ints, scan: Floats, i: int, j: int, step: float) -> tuple[int, Vector]:
    """Apply the last step, between slots `i` and `j`, to the residuals, and choose the next coefficient to raise.

    Return the row with the largest residual that can rise, and each lane's least residual that can fall.
    """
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
def _select_j(gram: Floats, blocks: Ints, scan: Floats, i: int, slot: int) -> int:
    """The coefficient to lower: the one that gains most when it is paired with row `i`, whose slot is `slot`."""
    best, starts = splat(scan, 0), splat(scan, blocks[0])
    top, own = scan[RISING, i], scan[HALF_DIAGONAL, i]
    for block in blocks:
        t = np.uintp(block)
        curvature = maximum(load(scan, (HALF_DIAGONAL, t)) + own - load(gram, (slot, t)), _MIN_CURVATURE)
        gain = (top - load(scan, (FALLING, t))) * simd.rough_rsqrt(curvature)
        starts, best = where(gain > best, scan[ROW_NUMBER, t], starts), maximum(gain, best)
    return _argmax(best, starts)


@compiled
def smo(gram: Floats, source: GramSource, blocks: Ints, box: Floats, scan: Floats, eps: float, max_steps: int) -> int:
    """Take steps until the gap is at most `eps`. Return how many, which is `max_steps` if it did not get there."""
    simd.never_inline()
    slot_i = slot_j = row_slot(gram, source, blocks[0])
    step, steps = 0.0, 0
    while True:
        i, least = _update_and_select_i(gram, blocks, scan, slot_i, slot_j, step)
        top = scan[RISING, i]
        if steps == max_steps or not simd.lane_bits(top - least > eps):
            return steps
        slot_i = row_slot(gram, source, i)
        j = _select_j(gram, blocks, scan, i, slot_i)
        slot_j, bottom = row_slot(gram, source, j), scan[FALLING, j]
        if not top > bottom:  # only an overflow leads here
            return max_steps
        curvature = max(2.0 * (scan[HALF_DIAGONAL, i] + scan[HALF_DIAGONAL, j] - gram[slot_i, j]), _MIN_CURVATURE)
        room_i, room_j = box[UPPER, i] - box[COEF, i], box[COEF, j] - box[LOWER, j]
        step = min((top - bottom) * (_OVERRELAXATION if steps > 16 else 1.0) / curvature, room_i, room_j)
        box[COEF, i] = box[UPPER, i] if step == room_i else box[COEF, i] + step
        box[COEF, j] = box[LOWER, j] if step == room_j else box[COEF, j] - step
        _set_residual(box, scan, i, top)
        _set_residual(box, scan, j, bottom)
        steps += 1


@inline
def most_violating(blocks: Ints, scan: Floats, to_rise: bool) -> int:
    """The row whose coefficient gains most by rising, or by falling. It is −1 if none can."""
    best, starts = splat(scan, -math.inf), splat(scan, 0)
    line, sign = (RISING, 1.0) if to_rise else (FALLING, -1.0)
    for t in blocks:
        violation = load(scan, (line, t)) * sign
        starts, best = where(violation > best, scan[ROW_NUMBER, t], starts), maximum(violation, best)
    return _argmax(best, starts) if simd.largest(best) > -math.inf else -1


@inline
def extremes(blocks: Ints, scan: Floats) -> tuple[float, float]:
    """The largest residual that can rise, and the least that can fall."""
    tops, bottoms = splat(scan, -math.inf), splat(scan, math.inf)
    for t in blocks:
        tops, bottoms = maximum(load(scan, (RISING, t)), tops), minimum(load(scan, (FALLING, t)), bottoms)
    return simd.largest(tops), simd.smallest(bottoms)


@compiled
def bias(blocks: Ints, scan: Floats) -> float:
    """The constant term of the margin: the free coefficients' mean residual, or the middle of its optimal range."""
    sums = free = splat(scan, 0)
    for t in blocks:
        rising, falling = load(scan, (RISING, t)), load(scan, (FALLING, t))
        sums, free = where(rising == falling, sums + rising, sums), where(rising == falling, free + 1, free)
    if simd.total(free):
        return float(simd.total(sums) / simd.total(free))
    top, bottom = extremes(blocks, scan)
    if top == -math.inf or bottom == math.inf:  # a side has no rows, so the other wins everywhere
        return (1.0 if top > -math.inf else 0.0) - (1.0 if bottom < math.inf else 0.0)
    return float(top + bottom) / 2
