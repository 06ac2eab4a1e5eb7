"""Drawing bootstrap samples, and growing a forest's trees on them."""

import sys
from typing import NamedTuple

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.ensemble_loops import push
from milk.supervised._trees.grower_loops import UNLINKED, grow, random_below
from milk.supervised._trees.structures import Nodes, Ranked, Rules, Sample, Workspace


class Bagging(NamedTuple):
    """How to draw a bootstrap. A unit is a row, or all the rows of an origin."""

    by_class: Ints  # (rows,): every row, sorted by class
    units: Ints  # (rows,): the unit of each
    unit_count: int
    draws: int  # zero takes every unit once
    weights: Floats  # (rows,)
    limits: Ints  # (units,): the running sum of their chances, out of 2³¹; or empty if those are equal


@inline
def _draw_unit(bagging: Bagging, random: Ints) -> int:
    if not len(bagging.limits):
        return random_below(random, bagging.unit_count)
    drawn, low, high = random_below(random, 2**31), 0, bagging.unit_count - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if drawn < bagging.limits[middle] else (middle + 1, high)
    return low


@compiled
def bootstrap(bagging: Bagging, random: Ints, counts: Ints, sample: Sample, in_bag: Bools) -> int:
    """Fill `sample` with a new bootstrap sample, and return its number of distinct rows.

    counts: (at least `unit_count`,), scratch space.
    in_bag: (rows,), which is set to whether each row was drawn.
    """
    for unit in range(bagging.unit_count):
        counts[unit] = bagging.draws == 0
    for _ in range(bagging.draws):
        counts[_draw_unit(bagging, random)] += 1
    size = 0
    for row in bagging.by_class:
        copies = counts[bagging.units[row]]
        sample.copies[row], sample.weights[row], in_bag[row] = copies, copies * bagging.weights[row], copies > 0
        sample.rows[size] = row
        size += copies > 0
    return size


@compiled
def grow_bagged(
    data: Ranked,
    targets: Floats | None,
    bagging: Bagging,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    nodes: Nodes,
    roots: Ints,
    in_bag: Bools,
) -> int:
    """Grow trees on bootstrap samples, and return their total number of nodes.

    roots: (trees,), which receives the first node of each.
    in_bag: (at least trees, rows), which receives each tree's sample.
    """
    node = len(roots[:0])  # zero, but not a literal, for which Numba would compile `grow` again
    pending, budget = node + 1, node + sys.maxsize
    for tree in range(len(roots)):
        roots[tree] = node
        size = bootstrap(bagging, work.random, work.scratch, sample, in_bag[tree])
        push(work.stack, 0, 0, size, 0, UNLINKED)
        node = grow(data, None, targets, sample, rules, work, nodes, node, pending, budget)[0]
    return node
