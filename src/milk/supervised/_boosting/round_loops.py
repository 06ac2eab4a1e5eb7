"""Round after round of boosting, as the steps of a team of threads (`_runtime.team_loops`).

A tree takes these steps: UPDATE the scores and gradients; for each level, COUNT the rows and SCORE the splits; and
SUM_LEAVES. SCORE has a task for each group of columns, and the others have one for each shard of rows.
"""

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import LANES, load, maximum, splat, total
from milk._runtime.team_loops import ENDED, claim_task, finish_task, open_round
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.boosted_trees_loops import add_values
from milk.supervised._boosting.leaf_loops import set_values, sum_leaves
from milk.supervised._boosting.loop_arguments import (
    BIT,
    GROWN,
    HESSIAN,
    IN_CALL,
    PER_GRADIENT,
    PER_HESSIAN,
    SEED,
    SIZE,
    Rules,
    Run,
    State,
)
from milk.supervised._boosting.loss_loops import SOFTMAX, Rows, find_gradients, find_softmax_gradients
from milk.supervised._boosting.sample_loops import draw_rows, set_scales
from milk.supervised._boosting.tree_loops import (
    complete_levels,
    count_level,
    partition,
    random_bits,
    score_level,
    split_level,
)

UPDATE, COUNT, SCORE, SUM_LEAVES = range(4)

_SHALLOW_LEAVES = 4


@compiled
def take_part(run: Run, trees: Ints, values: Floats, position: float, quota: int) -> bool:
    """Do up to `quota` tasks towards filling `trees` (trees, 2ᴰ, 3) and `values` (trees, 2ᴰ, outputs).

    Return whether the team has more to do. `trees` must start at zero.
    """
    bins, layout, rows, grower, state, queue = run.bins, run.layout, run.rows, run.grower, run.state, run.queue
    for _ in range(quota):
        step, task = claim_task(queue, position)
        if task < 0:
            return task != ENDED
        bit, tree = state.progress[BIT], trees[min(state.progress[IN_CALL], len(trees) - 1)]
        if step == UPDATE:
            _update(rows, state, task)
        elif step == COUNT:
            if bit == 1:
                draw_rows(rows, grower, state, task)
            else:
                partition(grower, bins, tree, bit, task)
            count_level(grower, layout, bit, task)
        elif step == SCORE:
            score_level(grower, layout, bit, task, state.progress[SEED])
        else:
            sum_leaves(rows, bins, state, tree, task)
        if finish_task(queue):
            step, tasks = _end_step(run, step, trees, values)
            open_round(queue, step, tasks)
    return True


@inline
def _end_step(run: Run, step: int, trees: Ints, values: Floats) -> tuple[int, int]:
    """The work that one thread does between two steps. Return the next step, and its number of tasks."""
    rules, layout, rows, grower, state = run.rules, run.layout, run.rows, run.grower, run.state
    progress, shards = state.progress, len(state.shards) - 1
    if step == UPDATE:
        set_scales(rules, grower, state)
        progress[SEED], progress[BIT], grower.growing[0] = random_bits(rules.seed, progress[GROWN]), 1, True
        return COUNT, shards if progress[IN_CALL] < len(trees) else 0
    if step == COUNT:
        if progress[BIT] == 1:
            grower.totals[0] = grower.totals[1] = 0  # the root is scored beside an empty sibling
            for shard in range(shards):
                grower.totals[0] += state.sampled[shard, 0]
        return SCORE, len(layout.sizes)
    if step == SCORE:
        tree = trees[progress[IN_CALL]]
        leaves = min(_SHALLOW_LEAVES, len(tree)) if rules.mixed_depths and progress[GROWN] % 2 else len(tree)
        deeper = split_level(grower, layout, progress[BIT], tree) and 2 * progress[BIT] < leaves
        if grower.symmetric and not deeper:
            complete_levels(tree, state.owners)
        progress[BIT] *= 2
        return COUNT if deeper else SUM_LEAVES, shards
    set_values(rules, state, values[progress[IN_CALL]])
    _choose_classes(rules, rows.chosen, progress[SEED])
    rows.smoothing[0] = max(0.4 * state.scales[PER_HESSIAN] / state.scales[PER_GRADIENT], 1e-4)
    progress[GROWN] += 1
    progress[IN_CALL] += 1
    return UPDATE, shards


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
        state.moments[block, SIZE], state.moments[block, HESSIAN] = total(sizes), total(hessians)


@compiled
def _choose_classes(rules: Rules, chosen: Floats, seed: int) -> None:
    """Draw half the classes, which the next tree's splits should tell from the others."""
    wanted = rules.classes // 2
    for code in range(rules.classes):
        chosen[code] = random_bits(seed, -2 - code) % (rules.classes - code) < wanted
        wanted -= int(chosen[code])
