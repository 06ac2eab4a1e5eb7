"""The values of a new tree's leaves, which come from all the training rows, sampled or not."""

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import PART, lane, load_part, maximum, minimum, store, total
from milk._runtime.types import Floats, Ints
from milk._runtime.unrolling import never_unroll
from milk.supervised._boosting.boosted_trees_loops import find_leaves
from milk.supervised._boosting.loop_arguments import Rules, State
from milk.supervised._boosting.loss_loops import Rows, sum_by_leaf


@compiled
def sum_leaves(rows: Rows, bins: Ints, state: State, tree: Ints, shard: int) -> None:
    """Find the leaves of a shard's rows in `tree` (2ᴰ, 3), given `bins` (columns, rows), and sum their gradients."""
    for block in range(state.shards[shard], state.shards[shard + 1]):
        start, stop = state.blocks[block], state.blocks[block + 1]
        find_leaves(tree, bins, start, state.nodes[start:stop], state.leaves[start:stop])
        sum_by_leaf(rows, state.leaves, start, stop, state.sums[block])


@compiled
def set_values(rules: Rules, state: State, kept: Floats) -> None:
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
