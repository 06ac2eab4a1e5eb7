"""Drawing the rows that choose a tree's splits, and rounding their gradients to the integers that histograms count.

A row's chance goes mostly with the size of its gradient, and its sums are divided by that chance, so they are unbiased.
"""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import LANES, lane_bits, load, lowest_bit, maximum, never_inline
from milk._runtime.types import Floats
from milk.supervised._boosting.loop_arguments import (
    HESSIAN,
    LEAST_CHANCE,
    PER_GRADIENT,
    PER_HESSIAN,
    SEED,
    SHIFTS,
    SIZE,
    SLOPE,
    Rules,
    State,
)
from milk.supervised._boosting.loss_loops import Rows
from milk.supervised._boosting.tree_loops import GAIN, L2, LEAST, Grower

_EVEN_CHANCE = 0.2  # the part of the rows' chances of being sampled that does not go with their gradients
_ROOM = 2.0**30  # for the sum of all the packed gradients' sizes, and for that of the hessians
_WORD = 64  # rows, each of which gets a bit


@compiled
def set_scales(rules: Rules, grower: Grower, state: State) -> None:
    """Choose the rows' chances for the next tree, and units in which the sums of its sample cannot overflow."""
    size = hessian = 1e-20
    for moments in state.moments:
        size, hessian = size + moments[SIZE], hessian + moments[HESSIAN]
    least_chance = 1.0 if rules.row_share == 1 else rules.row_share * _EVEN_CHANCE
    per_gradient, per_hessian = _ROOM * least_chance / size, _ROOM * least_chance / (hessian + rules.l2)
    scales, units = state.scales, grower.units
    scales[PER_GRADIENT], scales[PER_HESSIAN] = per_gradient, per_hessian
    scales[LEAST_CHANCE], scales[SLOPE] = least_chance, (rules.row_share - least_chance) * rules.training_rows / size
    units[GAIN] = per_hessian / (per_gradient * per_gradient)
    units[L2] = max(rules.l2 * per_hessian, 1.0)
    units[LEAST] = max((rules.min_leaf - 0.5) * hessian / rules.training_rows * per_hessian, 1.0)


@compiled
def draw_rows(rows: Rows, grower: Grower, state: State, shard: int) -> None:
    """List a shard's rows for the next tree as its root, and pack their gradients and hessians."""
    never_inline()
    start, stop = state.blocks[state.shards[shard]], state.blocks[state.shards[shard + 1]]
    uniform, order = state.uniform[state.progress[SEED] % SHIFTS :], grower.order[0]
    per_gradient, per_hessian = state.scales[PER_GRADIENT], state.scales[PER_HESSIAN]
    least_chance, slope = state.scales[LEAST_CHANCE], state.scales[SLOPE]
    end, sampled = np.uint64(start), 0
    for first in range(start, stop, _WORD):
        drawn = _drawn(rows, uniform, first, least_chance, slope)
        while drawn:
            row = np.uint64(first + lowest_bit(drawn))
            factor = np.float32(1) / min(abs(rows.gradients[row]) * slope + least_chance, np.float32(1))
            gradient = np.int32(rows.gradients[row] * factor * per_gradient)
            hessian = np.int32(rows.hessians[row] * factor * per_hessian) | 1  # never zero, so every row counts
            grower.packed[row] = both = (np.int64(gradient) << 32) + hessian
            order[end] = row
            end, sampled, drawn = end + np.uint64(1), sampled + both, drawn & (drawn - 1)
    grower.bounds[shard, 0, 0], grower.bounds[shard, 0, 1], state.sampled[shard, 0] = start, end, sampled


@inline
def _drawn(rows: Rows, uniform: Floats, first: int, least_chance: float, slope: float) -> int:
    """A word whose bits say which of the rows from `first` on are drawn."""
    drawn = 0
    for at in range(0, _WORD, LANES):
        gradients = load(rows.gradients, first + at)
        lucky = load(uniform, first + at) < maximum(gradients, 0 - gradients) * slope + least_chance
        drawn |= lane_bits(lucky & (load(rows.weights, first + at) > 0)) << at
    return drawn
