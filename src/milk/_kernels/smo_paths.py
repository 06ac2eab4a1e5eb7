"""Long runs of SMO: shrinking, and paths from each cost to the next. `box` and `scan` are as in `smo`."""

import math

import numpy as np

from milk._kernels.atomics import atomic_add
from milk._kernels.gram import aligned_rows
from milk._kernels.jit import inline, kernel
from milk._kernels.simd import fma, lane_bits, lanes, load, lowest_bit, never_inline, splat, store
from milk._kernels.smo import (
    COEF,
    FALLING,
    HALF_DIAGONAL,
    LOWER,
    RISING,
    STEP_OVERHEAD,
    UPPER,
    Source,
    bias,
    extremes,
    new_scan,
    residual_at,
    row_slot,
    set_residual,
    smo,
)
from milk._kernels.types import Floats, Ints

_WORTH_SHRINKING = 640  # rows; below, copying the undecided ones costs what it saves


@inline
def _undecided(blocks: Ints, scan: Floats, slack: float, rows: Ints) -> int:
    """List and count the rows that are free, or on the wrong side of the bias, or within `slack` of it."""
    middle, count = bias(blocks, scan), 0
    for start in blocks:
        rising, falling = load(scan, (RISING, start)), load(scan, (FALLING, start))
        bits = lane_bits((rising > middle - slack) | (falling < middle + slack))
        while bits:
            rows[count], bits, count = start + lowest_bit(bits), bits & (bits - 1), count + 1
    return count


@inline
def _move(gram: Floats, slot: int, blocks: Ints, box: Floats, scan: Floats, t: int, coef: float) -> None:
    """Set the coefficient of row `t`, and correct every residual."""
    fall, box[COEF, t] = box[COEF, t] - coef, coef
    set_residual(box, scan, t, residual_at(scan, t))
    for start in blocks:
        values = load(gram, (slot, start))
        for line in RISING, FALLING:
            store(scan, (line, start), fma(values, fall, load(scan, (line, start))))


@kernel
def shrinking_smo(gram: Floats, source: Source, blocks: Ints, box: Floats, scan: Floats, eps: float, most: int) -> int:
    """`smo`, which in a long run on a large problem works on a copy of the undecided rows (Joachims, 1999)."""
    never_inline()
    width = lanes(scan)
    size, steps = len(blocks) * width, 0
    if size < _WORTH_SHRINKING:
        return smo(gram, source, blocks, box, scan, eps, most)
    patience = size // 4
    rows, slots, starts = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size, np.intp)
    while True:
        allowed = min(patience, most - steps)
        taken = smo(gram, source, blocks, box, scan, eps, allowed)
        steps += taken
        if taken < allowed or steps == most:
            return steps
        top, bottom = extremes(blocks, scan)
        count, patience = _undecided(blocks, scan, (top - bottom) / 8, rows), size // 4
        if not 1 < count < size // 2:
            continue
        own_scan, own_box = new_scan(scan[0, :count]), np.empty((3, count))
        own_gram = aligned_rows(count, own_scan.shape[1], gram)
        for m in range(count):
            slot, slots[m], starts[m] = row_slot(gram, source, rows[m]), m, m * width
            for other in range(own_scan.shape[1]):
                own_gram[m, other] = gram[np.uintp(slot), np.uintp(rows[other])] if other < count else 0
            for line in range(3):
                own_box[line, m], own_scan[line, m] = box[line, rows[m]], scan[line, rows[m]]
        own_source, own_blocks = (slots, source[1], source[2], source[3]), starts[: own_scan.shape[1] // width]
        target, patience = max(0.9 * eps, (top - bottom) / 15), 10
        steps += smo(own_gram, own_source, own_blocks, own_box, own_scan, target, most - steps)
        for m in range(count):
            if own_box[COEF, m] != box[COEF, rows[m]]:
                _move(gram, source[0][rows[m]], blocks, box, scan, rows[m], own_box[COEF, m])


@inline
def _clear_blocks(rows: Ints, diagonal: Floats, scan: Floats, blocks: Ints) -> int:
    """List the vectors that hold the ascending `rows`, put all their rows out of play, and count them."""
    count, width = 0, lanes(scan)
    for row in rows:
        scan[HALF_DIAGONAL, row] = diagonal[row] / 2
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
        bound, coef, residual = sign * weights[t] * cost, box[COEF, t] if growth else 0.0, residual_at(scan, t)
        follows = (growth > 1) & (coef == box[LOWER, t] + box[UPPER, t])
        box[LOWER, t], box[UPPER, t], box[COEF, t] = (
            min(bound, 0.0),
            max(bound, 0.0),
            bound if follows else coef * growth,
        )
        set_residual(box, scan, t, sign + (residual - sign) * growth if growth else sign)


@inline
def _keep(box: Floats, scan: Floats, rows: Ints, signs: Floats, coefs: Floats) -> float:
    """Copy the coefficients out. Give the factor by which they would grow, all together, if no box held them."""
    linear = quadratic = 0.0
    for m in range(len(rows)):
        t = np.uintp(rows[m])
        coef = coefs[m] = box[COEF, t]
        linear += abs(coef)
        quadratic += coef * (signs[m] - residual_at(scan, t)) if coef else 0.0
    return linear / quadratic


@kernel
def solve_paths(
    kernel_values: tuple[Floats, Source, Floats],
    problems: tuple[Ints, Ints, Floats],
    weights: Floats,
    paths: Ints,
    costs: Floats,
    eps: float,
    budget: int,
    counter: Ints,
    solutions: tuple[Floats, Floats, Ints],
) -> bool:
    """Claim (kernel, problem, fold) tasks from `counter`. Say whether any are left once `budget` rows are scanned.

    Problem p has the rows `members[starts[p]:starts[p + 1]]`, and `weights[fold]` is zero in held-out rows. A task
    solves for the ascending `costs[paths[k]:paths[k + 1]]`, each from the last one's solution. `reached[k, fold, p]`
    gets the first that was not finished within the budget, and that one gets the coefficients as they stood.
    """
    grams, source, diagonals = kernel_values
    starts, members, member_signs = problems
    coefs, biases, reached = solutions
    size, spent = grams.shape[1], 0
    box, scan, all_blocks = np.empty((3, size)), new_scan(diagonals[0]), np.empty(size, np.intp)
    while spent <= budget:
        task = atomic_add(counter, 0, 1)
        if task >= reached.size:
            return False
        k, p, fold = task // reached[0].size, task % reached[0].size // len(weights), task % len(weights)
        if paths[k] == paths[k + 1]:
            continue
        rows, signs = members[starts[p] : starts[p + 1]], member_signs[starts[p] : starts[p + 1]]
        blocks = all_blocks[: _clear_blocks(rows, diagonals[k], scan, all_blocks)]
        step_cost = len(blocks) * lanes(scan) + STEP_OVERHEAD
        steps_left, urge = budget // step_cost, 0.0
        for c in range(paths[k], paths[k + 1]):
            rise = costs[c] / costs[c - 1] if c > paths[k] else 0.0
            _raise_cost(box, scan, rows, signs, weights[fold], costs[c], rise if not urge**2 < rise else 1.0)
            steps = shrinking_smo(grams[k], source, blocks, box, scan, eps, steps_left)
            urge = _keep(box, scan, rows, signs, coefs[fold, c, starts[p] :])
            spent, steps_left = spent + steps * step_cost, steps_left - steps
            if steps_left == 0:
                break
            biases[fold, c, p], reached[k, fold, p] = bias(blocks, scan), c + 1
    return True
