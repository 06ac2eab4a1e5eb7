"""Many runs of SMO on one Gram matrix. For each kernel, problem and fold, a path solves for the costs in turn."""

from typing import NamedTuple

import numpy as np

from milk._runtime.atomics import atomic_add
from milk._runtime.jit import compiled
from milk._runtime.simd import lanes
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import KernelValues, aligned_rows
from milk.supervised.svm._shrinking_loops import shrinking_smo
from milk.supervised.svm._smo_loops import COEF, HALF_DIAGONAL, STEP_OVERHEAD, bias, new_scan
from milk.supervised.svm._warm_start_loops import Moves, ProblemLanes, best_scale, rebalance, save_reference, warm_start

# Scaling a solution up scales the rounding errors in its residuals too. Rather than go beyond this, a path starts anew.
_MOST_GROWTH = 2.0**10, 2.0**20  # in single and in double precision


class BlockedProblems(NamedTuple):
    """Binary problems, with the SIMD vectors in which their rows lie."""

    starts: Ints  # (problems + 1,): problem p has the ascending rows `members[starts[p]:starts[p + 1]]`
    members: Ints
    block_starts: Ints  # (problems + 1,): and the vectors `blocks[block_starts[p]:block_starts[p + 1]]`
    blocks: Ints  # the first row of each vector
    signs: Floats  # (blocks × lanes,): the class ±1, or 0 for a row that is not in the problem


class PathSettings(NamedTuple):
    """What to solve for. `_warm_start_loops` explains reference solutions."""

    weights: Floats  # (folds, n), with zero for held-out rows and for padding
    paths: Ints  # (kernels + 1,): kernel k has the ascending `costs[paths[k]:paths[k + 1]]`
    costs: Floats
    eps: float
    max_steps: int  # along each path
    references: Floats  # (any, 2, blocks × lanes)
    reference_of: Ints  # (costs,): each one's place in `references`


class Solutions(NamedTuple):
    """What `solve_paths` fills."""

    coefs: Floats  # (folds, costs, members). The first unfinished cost has them as they stood.
    biases: Floats  # (folds, costs, problems)
    reached: Ints  # (kernels, folds, problems): the first cost on each path that is unfinished
    steps: Ints  # (kernels, folds, problems)
    references: Floats  # (costs, 2, blocks × lanes): the finished solutions again, unless it is empty


@compiled
def in_blocks(starts: Ints, members: Ints, sides: Floats, width: int) -> tuple[Ints, Ints, Floats]:
    """The `block_starts`, `blocks` and `signs` of `BlockedProblems`, for vectors of `width` rows."""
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


@compiled
def solve_paths(
    values: KernelValues, problems: BlockedProblems, settings: PathSettings, budget: int, counter: Ints, out: Solutions
) -> bool:
    """Claim and solve paths for a while, and return whether any may be left.

    budget: the most rows to scan along one path, which is otherwise left unfinished.
    counter: (1, 1), the number of paths that all the threads have claimed.
    """
    (grams, source, diagonals), (starts, members, block_starts, all_blocks, signs) = values, problems
    weights, paths, costs, eps, max_steps, references, reference_of = settings
    scan, spent, reached = new_scan(diagonals[0]), 0, out.reached
    size, most_growth = scan.shape[1], _MOST_GROWTH[scan.itemsize // 8]
    box, moves = aligned_rows(np.intp(3), size, weights.dtype), Moves(np.empty(size, np.intp), np.empty(size))
    while spent <= budget // 4:
        task = atomic_add(counter, 0, 1)
        if task >= reached.size:
            return False
        k, p, fold = task // reached[0].size, task % reached[0].size // len(weights), task % len(weights)
        if paths[k] == paths[k + 1]:
            continue
        rows, blocks = members[starts[p] : starts[p + 1]], all_blocks[block_starts[p] : block_starts[p + 1]]
        problem = ProblemLanes(blocks, signs, block_starts[p] * lanes(scan))
        for row in rows:
            scan[HALF_DIAGONAL, np.uintp(row)] = diagonals[k, np.uintp(row)] / 2
        step_cost = len(blocks) * lanes(scan) + STEP_OVERHEAD
        steps_left, growth, grown = min(budget // step_cost, max_steps), 0.0, 1.0
        for c in range(paths[k], paths[k + 1]):
            if c > paths[k]:
                rise = costs[c] / costs[c - 1]
                growth = 1.0 if best_scale(box, scan, problem) ** 2 < rise else rise
                growth, grown = (growth, grown * growth) if grown * growth <= most_growth else (0.0, 1.0)
            reference, last = references[reference_of[c]], references[reference_of[c - 1]]
            moved = warm_start(box, scan, problem, weights[fold], costs[c], reference, last, growth, moves)
            rebalance(grams[k], source, blocks, box, scan, moves, moved)
            steps = shrinking_smo(grams[k], source, blocks, box, scan, eps, steps_left)
            found = out.coefs[fold, c, starts[p] :]
            for m in range(len(rows)):
                found[m] = box[COEF, np.uintp(rows[m])]
            spent, steps_left = spent + steps * step_cost, steps_left - steps
            out.steps[k, fold, p] += steps
            if steps_left == 0:
                break
            out.biases[fold, c, p], reached[k, fold, p] = bias(blocks, scan), c + 1
            if len(out.references):
                save_reference(box, scan, problem, out.references[c])
    return True
