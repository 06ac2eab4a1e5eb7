"""Round after round of boosting, as the steps of a team of threads (`_runtime.team_loops`).

Floating-point sums are taken over fixed *blocks* of rows, and then added in order, so they do not depend on the number
of threads. A shard is a run of blocks.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import LANES, PART, lane, load, load_part, maximum, minimum, splat, store, total
from milk._runtime.team_loops import ENDED, claim_task, finish_task, open_round
from milk._runtime.types import Floats, Ints
from milk._runtime.unrolling import never_unroll
from milk.supervised._boosting.grower_loops import (
    GAIN,
    L2,
    LEAST,
    Grower,
    complete_levels,
    count_level,
    partition,
    random_bits,
    score_level,
    split_level,
)
from milk.supervised._boosting.histogram_loops import Layout
from milk.supervised._boosting.loss_loops import SOFTMAX, Rows, find_gradients, find_softmax_gradients, sum_by_leaf
from milk.supervised._boosting.predictor_loops import add_values, find_leaves

UPDATE, COUNT, SCORE, SUM_LEAVES = range(4)  # the steps of a round
GROWN, BIT, SEED, IN_CALL = range(4)  # the entries of `State.progress`
_SIZE, _HESSIAN = range(2)  # the columns of `State.moments`

SHIFTS = 4096  # each tree starts at one of so many places in a table of random numbers
_EVEN_CHANCE = 0.2  # the part of the rows' chances of being sampled that does not go with their gradients
_ROOM = 2.0**30  # for the sum of all the packed gradients' sizes, and for that of the hessians


class Rules(NamedTuple):
    """The settings that the loops need, which `booster.Settings` describes."""

    rate: float
    l2: float
    min_leaf: float
    row_share: float
    longest_step: float  # of a leaf, before it is multiplied by the rate
    classes: int
    training_rows: int
    seed: int


class State(NamedTuple):
    """A booster's working memory, for trees of depth D.

    progress: (4), the trees grown so far, the level that is growing, this tree's seed, and its place in this call.
    blocks, shards: (blocks + 1) and (shards + 1), the first row of each block and the first block of each shard.
    moments: (blocks, LINE), sums of the gradients' sizes and of the hessians.
    scales: (4), what gradients and hessians are multiplied by when they are packed; and a row's chance of being
        sampled, as a constant and a multiple of its gradient's size.
    uniform: (rows + SHIFTS), random numbers from 0 to 1.
    sampled: (shards, LINE), the sum of each shard's packed gradients.
    nodes, leaves: (rows), for `find_leaves`.
    sums: (blocks, 2ᴰ, 2, outputs), for `sum_by_leaf`, zero between uses.
    owners, values: (2ᴰ) and (2ᴰ, outputs), the leaf whose value each of the last tree's leaves takes, and the values.
    """

    progress: Ints
    blocks: Ints
    shards: Ints
    moments: Floats
    scales: Floats
    uniform: Floats
    sampled: Ints
    nodes: Ints
    leaves: Ints
    sums: Floats
    owners: Ints
    values: Floats


class Run(NamedTuple):
    """All that a booster works on. `bins` is (columns, rows)."""

    rules: Rules
    bins: Ints
    layout: Layout
    rows: Rows
    grower: Grower
    state: State
    queue: Ints


@compiled
def take_part(run: Run, trees: Ints, values: Floats, position: float, quota: int) -> bool:
    """Do up to `quota` tasks towards filling `trees` (trees, 2ᴰ, 3) and `values` (trees, 2ᴰ, outputs).

    Return whether the team has more to do. `trees` must start at zero.
    """
    rules, bins, layout, rows, grower, state, queue = run
    progress, shards, groups = state.progress, len(state.shards) - 1, len(layout.groups) - 1
    for _ in range(quota):
        step, task = claim_task(queue, position)
        if task < 0:
            return task != ENDED
        bit, tree = progress[BIT], trees[min(progress[IN_CALL], len(trees) - 1)]
        if step == UPDATE:
            _update(rows, state, task)
        elif step == COUNT:
            if bit == 1:
                _sample(rows, grower, state, task)
            else:
                partition(grower, bins, tree, bit, task)
            count_level(grower, layout, bit, task)
        elif step == SCORE:
            score_level(grower, layout, bit, task, progress[SEED])
        else:
            _sum_leaves(rows, bins, state, tree, task)
        if not finish_task(queue):
            continue
        if step == UPDATE:
            _set_scales(rules, grower, state)
            progress[BIT], grower.growing[0] = 1, True
            open_round(queue, COUNT, shards if progress[IN_CALL] < len(trees) else 0)
        elif step == COUNT:
            if bit == 1:
                _sum_root(grower, state)
            open_round(queue, SCORE, groups)
        elif step == SCORE:
            deeper = split_level(grower, layout, bit, tree) and 2 * bit < len(tree)
            if grower.symmetric and not deeper:
                complete_levels(tree, state.owners)
            progress[BIT] = 2 * bit
            open_round(queue, COUNT if deeper else SUM_LEAVES, shards)
        else:
            _set_values(rules, state, values[progress[IN_CALL]])
            _choose_classes(rules, rows.chosen, progress[SEED])
            rows.smoothing[0] = max(0.4 * state.scales[1] / state.scales[0], 1e-4)
            progress[GROWN] += 1
            progress[IN_CALL] += 1
            open_round(queue, UPDATE, shards)
    return True


@compiled
def _update(rows: Rows, state: State, shard: int) -> None:
    """Add the last tree to a shard's scores, and find its new gradients."""
    for block in range(state.shards[shard], state.shards[shard + 1]):
        start, stop = state.blocks[block], state.blocks[block + 1]
        add_values(state.values, state.leaves[start:stop], rows.scores[start:stop])
        if rows.loss == SOFTMAX:
            find_softmax_gradients(rows, start, stop)
        else:
            find_gradients(rows, start, stop)
        sizes = hessians = splat(rows.gradients, 0)
        for row in range(start, stop, LANES):
            gradient = load(rows.gradients, row)
            sizes, hessians = sizes + maximum(gradient, 0 - gradient), hessians + load(rows.hessians, row)
        state.moments[block, _SIZE], state.moments[block, _HESSIAN] = total(sizes), total(hessians)


@compiled
def _set_scales(rules: Rules, grower: Grower, state: State) -> None:
    """Choose the next tree's seed, and units in which the sums of its sample cannot overflow."""
    size = hessian = 1e-20
    for moments in state.moments:
        size, hessian = size + moments[_SIZE], hessian + moments[_HESSIAN]
    least_chance = 1.0 if rules.row_share == 1 else rules.row_share * _EVEN_CHANCE
    per_gradient, per_hessian = _ROOM * least_chance / size, _ROOM * least_chance / (hessian + rules.l2)
    state.scales[0], state.scales[1], state.scales[2] = per_gradient, per_hessian, least_chance
    state.scales[3] = (rules.row_share - least_chance) * rules.training_rows / size
    units = grower.units
    units[GAIN] = per_hessian / (per_gradient * per_gradient)
    units[L2] = max(rules.l2 * per_hessian, 1.0)
    units[LEAST] = max((rules.min_leaf - 0.5) * hessian / rules.training_rows * per_hessian, 1.0)
    state.progress[SEED] = random_bits(rules.seed, state.progress[GROWN])


@compiled
def _sample(rows: Rows, grower: Grower, state: State, shard: int) -> None:
    """Draw a shard's rows for the next tree, and pack their gradients, each divided by its chance of being drawn."""
    start, stop = state.blocks[state.shards[shard]], state.blocks[state.shards[shard + 1]]
    gradients, hessians, weights = rows.gradients[start:stop], rows.hessians[start:stop], rows.weights[start:stop]
    uniform, packed = state.uniform[start + state.progress[SEED] % SHIFTS :], grower.packed[start:stop]
    per_gradient, per_hessian, least_chance, slope = state.scales[0], state.scales[1], state.scales[2], state.scales[3]
    sampled = 0
    for row in range(len(packed)):
        chance = min(least_chance + slope * abs(gradients[row]), np.float32(1))
        factor = np.float32(1) / chance
        gradient = np.int32(gradients[row] * factor * per_gradient)
        hessian = np.int32(hessians[row] * factor * per_hessian) | 1
        both = (np.int64(gradient) << 32) + hessian if (uniform[row] < chance) & (weights[row] > 0) else 0
        packed[row] = both
        sampled += both
    order, end = grower.order[0], np.uint64(start)
    for row in range(len(packed)):
        order[end] = start + row
        end += np.uint64(packed[row] != 0)
    grower.bounds[shard, 0, 0], grower.bounds[shard, 0, 1], state.sampled[shard, 0] = start, end, sampled


@inline
def _sum_root(grower: Grower, state: State) -> None:
    grower.totals[0] = 0
    for shard in range(len(state.sampled)):
        grower.totals[0] += state.sampled[shard, 0]


@compiled
def _sum_leaves(rows: Rows, bins: Ints, state: State, tree: Ints, shard: int) -> None:
    """Find the leaves of all a shard's rows, sampled or not, and sum their gradients."""
    for block in range(state.shards[shard], state.shards[shard + 1]):
        start, stop = state.blocks[block], state.blocks[block + 1]
        find_leaves(tree, bins, start, state.nodes[start:stop], state.leaves[start:stop])
        sum_by_leaf(rows, state.leaves, start, stop, state.sums[block])


@compiled
def _set_values(rules: Rules, state: State, kept: Floats) -> None:
    """Take a Newton step in each leaf, and keep a copy of the values in `kept` (2ᴰ, outputs)."""
    sums, values, width = state.sums, state.values, state.sums.shape[3]
    for block in range(len(sums)):
        for leaf in range(len(values)):
            if block or state.owners[leaf] != leaf:
                _move_sums(sums[block, leaf], sums[0, state.owners[leaf]])
    for leaf in range(len(values)):
        for at in range(0, width, PART):
            never_unroll()
            gradient, hessian = load_part(sums, (0, leaf, 0, at), PART), load_part(sums, (0, leaf, 1, at), PART)
            zeros = gradient * 0
            store(sums, (0, leaf, 0, at), zeros)
            store(sums, (0, leaf, 1, at), zeros)
            if values.shape[1] == 1:
                gradient, hessian = zeros + total(gradient), zeros + total(hessian)
            steps = minimum(maximum(gradient / (hessian + rules.l2), -rules.longest_step), rules.longest_step)
            if values.shape[1] == 1:
                values[leaf, 0] = rules.rate * lane(steps, 0)
            else:
                store(values, (leaf, at), rules.rate * steps)
        for output in range(values.shape[1]):
            kept[leaf, output] = values[leaf, output] = values[state.owners[leaf], output]


@inline
def _move_sums(source: Floats, destination: Floats) -> None:
    """Add one leaf's sums (2, outputs) to another's, and leave them at zero."""
    for part in range(2):
        for at in range(0, source.shape[1], PART):
            never_unroll()
            moved = load_part(source, (part, at), PART)
            store(destination, (part, at), load_part(destination, (part, at), PART) + moved)
            store(source, (part, at), moved * 0)


@compiled
def _choose_classes(rules: Rules, chosen: Floats, seed: int) -> None:
    """Draw half the classes, which the next tree's splits should tell from the others."""
    wanted = rules.classes // 2
    for code in range(rules.classes):
        chosen[code] = random_bits(seed, -2 - code) % (rules.classes - code) < wanted
        wanted -= int(chosen[code])
