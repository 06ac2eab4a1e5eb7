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

from milk._kernels.gram import Formula, Layout, aligned_rows, fill_row
from milk._kernels.jit import inline, kernel
from milk._kernels.simd import (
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
    rough_rsqrt,
    smallest,
    splat,
    store,
    total,
    where,
)
from milk._kernels.types import Floats, Ints

# The rows of `box`, in float64.
LOWER, UPPER, COEF = 0, 1, 2
# The rows of `scan`, in the Gram matrix's precision and padded to whole vectors. The first two are the
# residuals, with −∞ where the coefficient cannot rise, and with +∞ where it cannot fall.
RISING, FALLING, HALF_DIAGONAL, ROW_NUMBER = 0, 1, 2, 3

STEP_OVERHEAD = 400  # the fixed cost of a step, as a number of rows scanned
_FLATTEST = 1e-12  # stands in for the curvature between duplicate rows, or under an indefinite kernel
_OVERSHOOT = 1.15  # over-relaxation saves about a tenth of the steps; the first few are exact, for tiny problems

Source: TypeAlias = tuple[Ints, Formula, Layout, Layout]
"""Each row's slot in the Gram matrix, and how to compute those that have none yet (−1). The slots end with a count."""


@inline
def _slot(gram: Floats, source: Source, i: int) -> int:
    slots = source[0]
    if slots[i] < 0:
        slots[i] = slots[-1]
        slots[-1] += 1
        fill_row(source[1], source[2], source[3], i, gram, slots[i])
    return int(slots[i])


@kernel
def new_scan(diagonal: Floats) -> Floats:
    """A `scan` for a Gram matrix with this diagonal, in which no row is yet in play."""
    scan = aligned_rows(4, len(diagonal) + -len(diagonal) % lanes(diagonal), diagonal)
    for t in range(scan.shape[1]):
        scan[RISING, t], scan[FALLING, t], scan[ROW_NUMBER, t] = -math.inf, math.inf, t
        scan[HALF_DIAGONAL, t] = diagonal[t] / 2 if t < len(diagonal) else 0
    return scan


@inline
def _set_residual(box: Floats, scan: Floats, t: int | np.uintp, residual: float) -> None:
    scan[RISING, t] = residual if box[COEF, t] < box[UPPER, t] else -math.inf
    scan[FALLING, t] = residual if box[COEF, t] > box[LOWER, t] else math.inf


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
    slot_i = slot_j = _slot(gram, source, blocks[0])
    step, steps = 0.0, 0
    while True:
        i, least = _step_and_choose_riser(gram, blocks, scan, slot_i, slot_j, step)
        top = scan[RISING, i]
        if steps == most_steps or not lane_bits(top - least > eps):
            return steps
        slot_i = _slot(gram, source, i)
        j = _choose_faller(gram, blocks, scan, i, slot_i)
        slot_j, bottom = _slot(gram, source, j), scan[FALLING, j]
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


@kernel
def bias(blocks: Ints, scan: Floats) -> float:
    """What turns Kc into the margin: the free coefficients' mean residual, else the middle of the optimal range."""
    tops, bottoms, sums, free = splat(scan, -math.inf), splat(scan, math.inf), splat(scan, 0), splat(scan, 0)
    for t in blocks:
        rising, falling = load(scan, (RISING, t)), load(scan, (FALLING, t))
        tops, bottoms = maximum(rising, tops), minimum(falling, bottoms)
        sums, free = where(rising == falling, sums + rising, sums), where(rising == falling, free + 1, free)
    top, bottom = largest(tops), smallest(bottoms)
    if total(free):
        return float(total(sums) / total(free))
    if top == -math.inf or bottom == math.inf:  # a side has no rows, so the other wins everywhere
        return (1.0 if top > -math.inf else 0.0) - (1.0 if bottom < math.inf else 0.0)
    return float(top + bottom) / 2


@inline
def _clear_blocks(rows: Ints, scan: Floats, blocks: Ints) -> int:
    """List the vectors that hold the ascending `rows`, put all their rows out of play, and count them."""
    count, width = 0, lanes(scan)
    for row in rows:
        if count == 0 or row >= blocks[count - 1] + width:
            start = blocks[count] = row - row % width
            store(scan, (RISING, start), splat(scan, -math.inf))
            store(scan, (FALLING, start), splat(scan, math.inf))
            count += 1
    return count


@inline
def _raise_cost(
    box: Floats, scan: Floats, rows: Ints, signs: Floats, weights: Floats, cost: float, growth: float
) -> None:
    """Widen the boxes to `cost`, and multiply the solution by `growth`. A growth of zero starts afresh."""
    for m in range(len(rows)):
        t, sign = np.uintp(rows[m]), signs[m]
        bound, coef = sign * weights[t] * cost, box[COEF, t]
        residual = scan[RISING, t] if scan[RISING, t] > -math.inf else scan[FALLING, t]
        follows = (growth > 1) & (coef == box[LOWER, t] + box[UPPER, t])
        box[LOWER, t], box[UPPER, t], box[COEF, t] = (
            min(bound, 0.0),
            max(bound, 0.0),
            bound if follows else coef * growth,
        )
        _set_residual(box, scan, t, sign + (residual - sign) * growth if growth else sign)


@inline
def _keep(box: Floats, rows: Ints, coefs: Floats) -> bool:
    """Copy the coefficients out. Say whether most support vectors are at their bound, and will follow it up."""
    bounded = support = 0
    for m in range(len(rows)):
        t = np.uintp(rows[m])
        coef = coefs[m] = box[COEF, t]
        support += coef != 0
        bounded += (coef != 0) & (coef == box[LOWER, t] + box[UPPER, t])
    return 2 * bounded > support


@kernel
def solve_paths(
    kernel_values: tuple[Floats, Source, Floats],
    problems: tuple[Ints, Ints, Floats],
    weights: Floats,
    costs: Floats,
    eps: float,
    budget: int,
    tasks: tuple[int, int],
    solutions: tuple[Floats, Floats, Ints],
) -> int:
    """Solve a range of (problem, fold) tasks for every cost, each cost starting from the last one's solution.

    Problem p has the rows `members[starts[p]:starts[p + 1]]`, and `weights[fold]` is zero in held-out rows.
    `solved[fold, p]` gets the number of costs finished within the `budget` of rows scanned; the next cost
    gets the coefficients as they stood. Returns the next task, early if the budget has been used up.
    """
    gram, source, diagonal = kernel_values
    starts, members, member_signs = problems
    coefs, biases, solved = solutions
    box, scan, all_blocks = np.zeros((3, len(gram))), new_scan(diagonal), np.empty(len(gram), np.intp)
    spent = 0
    for task in range(tasks[0], tasks[1]):
        if spent > budget:
            return task
        p, fold = task // len(weights), task % len(weights)
        rows, signs = members[starts[p] : starts[p + 1]], member_signs[starts[p] : starts[p + 1]]
        blocks = all_blocks[: _clear_blocks(rows, scan, all_blocks)]
        step_cost = len(blocks) * lanes(scan) + STEP_OVERHEAD
        steps_left, follows = budget // step_cost, False
        for c in range(len(costs)):
            growth = 0.0 if c == 0 else costs[c] / costs[c - 1] if follows else 1.0
            _raise_cost(box, scan, rows, signs, weights[fold], costs[c], growth)
            steps = smo(gram, source, blocks, box, scan, eps, steps_left)
            follows = _keep(box, rows, coefs[fold, c, starts[p] :])
            spent, steps_left = spent + steps * step_cost, steps_left - steps
            if steps_left == 0:
                break
            biases[fold, c, p], solved[fold, p] = bias(blocks, scan), c + 1
    return tasks[1]
