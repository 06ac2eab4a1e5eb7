"""The named tuples in which a booster's settings and memory are passed to compiled code.

Floating-point sums are taken over fixed *blocks* of rows, and then added in order, so they do not depend on the number
of threads. A *shard* is a run of blocks, which one thread takes at a time.
"""

from typing import NamedTuple

from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.histogram_loops import Layout
from milk.supervised._boosting.loss_loops import Rows
from milk.supervised._boosting.tree_loops import Grower

GROWN, BIT, SEED, IN_CALL = range(4)  # the entries of `State.progress`
SIZE, HESSIAN = range(2)  # the columns of `State.moments`
PER_GRADIENT, PER_HESSIAN, LEAST_CHANCE, SLOPE = range(4)  # the entries of `State.scales`
SHIFTS = 4096  # each tree starts at one of so many places in `State.uniform`


class Rules(NamedTuple):
    """The settings that the loops need, which `Settings` describes."""

    rate: float
    l2: float
    min_leaf: float
    row_share: float
    longest_step: float  # of a leaf, before it is multiplied by the rate
    mixed_depths: bool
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
