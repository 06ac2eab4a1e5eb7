"""Many runs of SMO on one Gram matrix: for each kernel, problem and fold, a path from each cost to the next."""

from typing import TypeAlias

import numpy as np

from milk._runtime.atomics import atomic_add
from milk._runtime.jit import kernel
from milk._runtime.simd import lanes
from milk._runtime.types import Floats, Ints
from milk.supervised.svm.gram import aligned_rows
from milk.supervised.svm.smo import COEF, HALF_DIAGONAL, STEP_OVERHEAD, Source, bias, new_scan
from milk.supervised.svm.smo_shrinking import shrinking_smo
from milk.supervised.svm.smo_starts import guess, keep_as_anchor, settle, urge

Blocked: TypeAlias = tuple[Ints, Ints, Floats]
"""(starts, blocks, signs): problem p's rows lie in the vectors that start at `blocks[starts[p]:starts[p + 1]]`.
`signs` has a vector for each of `blocks`, with zeros for the rows that are not in that problem."""
Anchors: TypeAlias = tuple[Floats, Ints]
"""A table of anchors, as in `smo_starts`, and the number of each cost's anchor in it."""

# Scaling a solution up scales the rounding errors in its residuals too. Rather than go beyond this, a path starts anew.
_MOST_GROWTH = 2.0**10, 2.0**20  # in single and in double precision


@kernel
def in_blocks(starts: Ints, members: Ints, sides: Floats, width: int) -> Blocked:
    """The problems whose ascending rows are `members[starts[p]:starts[p + 1]]`, in vectors of `width` rows."""
    block_starts = np.empty(len(starts), np.intp)
    blocks, places = np.empty(len(members), np.intp), np.empty(len(members), np.intp)
    count = block_starts[0] = 0
    for p in range(len(starts) - 1):
        for m in range(starts[p], starts[p + 1]):
            if m == starts[p] or members[m] >= blocks[count - 1] + width:
                blocks[count], count = members[m] - members[m] % width, count + 1
            places[m] = (count - 1) * width + members[m] - blocks[count - 1]
        block_starts[p + 1] = count
    signs = np.empty(count * width)
    for place in range(len(signs)):
        signs[place] = 0
    for m in range(len(members)):
        signs[places[m]] = sides[m]
    return block_starts, blocks[:count], signs


@kernel
def solve_paths(
    kernel_values: tuple[Floats, Source, Floats],
    problems: tuple[Ints, Ints, Blocked],
    settings: tuple[Floats, Ints, Floats, float, int],
    anchors: Anchors,
    budget: int,
    counter: Ints,
    solutions: tuple[Floats, Floats, Ints, Ints, Floats],
) -> bool:
    """Claim (kernel, problem, fold) tasks from `counter`. Return now and then, and say whether any are left.

    `weights[fold]` is padded to whole vectors, and zero in held-out rows. A task solves for the ascending
    `costs[paths[k]:paths[k + 1]]`. `reached[k, fold, p]` gets the first that was not finished when `budget` rows had
    been scanned, and that one gets the coefficients as they stood. Finished solutions also go in `new_anchors`, unless
    that is empty.
    """
    (grams, source, diagonals), (starts, members, (block_starts, all_blocks, signs)) = kernel_values, problems
    (weights, paths, costs, eps, max_steps), (table, numbers) = settings, anchors
    coefs, biases, reached, steps_taken, new_anchors = solutions
    scan, spent = new_scan(diagonals[0]), 0
    size, most_growth = scan.shape[1], _MOST_GROWTH[scan.itemsize // 8]
    box, moves = aligned_rows(np.intp(3), size, weights.dtype), (np.empty(size, np.intp), np.empty(size))
    while spent <= budget // 4:
        task = atomic_add(counter, 0, 1)
        if task >= reached.size:
            return False
        k, p, fold = task // reached[0].size, task % reached[0].size // len(weights), task % len(weights)
        if paths[k] == paths[k + 1]:
            continue
        rows, blocks = members[starts[p] : starts[p + 1]], all_blocks[block_starts[p] : block_starts[p + 1]]
        problem, step_cost = (blocks, signs, block_starts[p] * lanes(scan)), len(blocks) * lanes(scan) + STEP_OVERHEAD
        for row in rows:
            scan[HALF_DIAGONAL, np.uintp(row)] = diagonals[k, np.uintp(row)] / 2
        steps_left, growth, grown = min(budget // step_cost, max_steps), 0.0, 1.0
        for c in range(paths[k], paths[k + 1]):
            if c > paths[k]:
                rise = costs[c] / costs[c - 1]
                growth = 1.0 if urge(box, scan, problem) ** 2 < rise else rise
                growth, grown = (growth, grown * growth) if grown * growth <= most_growth else (0.0, 1.0)
            bounds, this_and_last = (weights[fold], costs[c]), (table[numbers[c]], table[numbers[c - 1]])
            moved = guess(box, scan, problem, bounds, this_and_last, growth, moves)
            settle(grams[k], source, blocks, box, scan, moves, moved)
            steps = shrinking_smo(grams[k], source, blocks, box, scan, eps, steps_left)
            found = coefs[fold, c, starts[p] :]
            for m in range(len(rows)):
                found[m] = box[COEF, np.uintp(rows[m])]
            spent, steps_left = spent + steps * step_cost, steps_left - steps
            steps_taken[k, fold, p] += steps
            if steps_left == 0:
                break
            biases[fold, c, p], reached[k, fold, p] = bias(blocks, scan), c + 1
            if len(new_anchors):
                keep_as_anchor(box, scan, problem, new_anchors[c])
    return True
