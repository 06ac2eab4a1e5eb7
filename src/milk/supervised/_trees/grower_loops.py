"""Growing a tree depth first. Single trees, AdaBoost and forests all use this.

A node is the span `Sample.rows[start:stop]`. Its rows are always sorted by class. `orders` (columns, rows) holds
the same spans sorted by each column, and with it cuts are exact. If it is None, `simd_cut` finds them, and Numba
compiles only that branch. Likewise, `targets` (rows of the table,) holds the numbers that a regression tree predicts,
and is None for classes. `ensemble_loops` describes how nodes are stored.
"""

import inspect
import math

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.cut_loops import exact_cut, max_slope
from milk.supervised._trees.ensemble_loops import COLUMN, LEFT, MISSING, MORE, RIGHT, push
from milk.supervised._trees.partition_loops import partition, split_orders
from milk.supervised._trees.simd_cut_loops import perfect_gain, simd_cut
from milk.supervised._trees.structures import (
    MIN_WEIGHT,
    NO_CUT,
    TIE,
    ClassSums,
    Nodes,
    Ranked,
    Rules,
    Sample,
    Workspace,
)
from milk.supervised._trees.variance_loops import ERROR, MEAN, RANGE, centre_targets, exact_variance_cut

UNLINKED = -1  # the parent of a root or a left child, to which no link need be written


@inline
def random_below(state: Ints, count: int) -> int:
    """The next number from SplitMix64 (Steele, Lea and Flood, 2014), scaled to `range(count)`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))  # type: ignore[return-value]


@inline
def count_classes(rows: Ints, codes: Ints, weights: Floats, sums: ClassSums, copied: Floats) -> tuple[int, float]:
    """Fill `sums` for a node, and return the number of classes present and the total weight.

    rows: (rows of the node,), sorted by class.
    codes, weights: (rows of the table,).
    copied: (at least the node's rows,), which receives their weights in float32.
    """
    i, present, total = 0, 0, 0.0
    while i < len(rows):
        code, subtotal = codes[rows[i]], 0.0
        while i < len(rows) and codes[rows[np.uint32(i)]] == code:
            weight = weights[rows[np.uint32(i)]]
            copied[np.uint32(i)] = weight + MIN_WEIGHT
            i, subtotal = i + 1, subtotal + weight
        sums.classes[present], sums.bounds[present + 1], sums.totals[code] = code, i, subtotal
        present, total = present + 1, total + subtotal
    return present, total


@compiled
def summarise(data: Ranked, targets: Floats | None, rows: Ints, weights: Floats, work: Workspace) -> tuple[int, float]:
    """Prepare `work` for a node. Return a number of classes that is 1 if the node is pure, and its weight."""
    if targets is None:
        return count_classes(rows, data.codes, weights, work.sums, work.buffers.weights)
    return centre_targets(rows, targets, weights, work.sums.totals, work.buffers)


@compiled
def best_split(
    data: Ranked,
    orders: Ints | None,
    targets: Floats | None,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    start: int,
    stop: int,
    present: int,
    total: float,
    to_beat: float,
) -> tuple[float, int, int]:
    """The gain, column and cut of a node's best split, if the gain exceeds `to_beat`.

    `present` and `total` come from `summarise`. If all the features drawn are constant, more are drawn.
    """
    rows, candidates = sample.rows[start:stop], work.candidates
    best, best_column, best_cut = to_beat, 0, 0
    slope = 2.0 if orders is None else max_slope(rules.criterion, total, rules.min_weight)
    perfect = math.inf  # a gain that no other column can beat
    if orders is None:
        perfect = perfect_gain(rules, work.sums, present) if targets is None else 0.999998 * work.sums.totals[ERROR]
    for i in range(len(candidates)):
        if best > (NO_CUT if i >= rules.max_features else perfect):
            break
        if rules.max_features < len(candidates):
            drawn = i + random_below(work.random, len(candidates) - i)
            candidates[i], candidates[drawn] = candidates[drawn], candidates[i]
        second = data.nan_first[candidates[i]]
        for side in range(1 + (second > 0)):
            column = second if side else candidates[i]
            ranks = data.ranks[column]
            if orders is None:
                gain, cut = simd_cut(ranks, rows, targets, work.sums, present, total, work.buffers, rules)
            elif targets is not None:
                order, summary = orders[column][start:stop], work.sums.totals
                gain, cut = exact_variance_cut(
                    ranks, order, targets, sample.weights, summary, total, best, rules.min_leaf
                )
            else:
                order, sums = orders[column][start:stop], work.sums
                criterion, table, min_leaf = rules.criterion, rules.table, rules.min_leaf
                gain, cut = exact_cut(
                    ranks, order, data.codes, sample.weights, sums, present, criterion, slope, table, best, min_leaf
                )
            if gain > best + TIE * total:
                best, best_column, best_cut = gain, column, cut
    return best, best_column, best_cut


@inline
def threshold(low: float, high: float) -> float:
    """A value half way between the two sides, or infinity if one side holds just the missing values."""
    if low != low or high != high:
        return math.inf if high != high else -math.inf
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@compiled
def write_split(data: Ranked, rows: Ints, column: int, cut: int, scratch: Ints, nodes: Nodes, node: int) -> int:
    """Partition a node's `rows` and write its test. Return how many go left. `link_right` completes the node."""
    feature, ranks = data.sources[column], data.ranks[column]
    values = data.features[:, feature]
    lefts, below, above = partition(rows, ranks, cut, scratch)
    missing_left = 2 * lefts >= len(rows)  # with no missing value to learn from, follow the majority
    if data.nan_first[feature]:
        for row in rows:
            if values[row] != values[row]:
                missing_left = column != feature
                break
    link = nodes.links[node]
    link[LEFT], link[MISSING], link[COLUMN] = 1, missing_left, feature
    nodes.values[node] = threshold(values[below], values[above])
    return lefts


@compiled
def link_right(links: Ints, parent: int, child: int) -> None:
    """Tell a split where its right child is."""
    links[parent, RIGHT] = child - parent
    links[parent, MISSING] = links[parent, MISSING] or child - parent


@inline
def write_leaf(rows: Ints, copies: Ints, sums: ClassSums, present: int, nodes: Nodes, node: int) -> None:
    """Write a leaf, in which each class's vote is its weight divided by the number of rows drawn.

    Fully grown trees have pure leaves, so class shares alone would ignore the weights.
    """
    size = 0
    for i in range(len(rows)):
        size += copies[rows[i]]
    links, values, best = nodes.links, nodes.values, node
    for j in range(present):
        code, at = sums.classes[j], node + j
        links[at, MORE], links[at, RIGHT], links[at, MISSING], links[at, COLUMN] = present - 1 - j, 0, 0, -1 - code
        values[at] = sums.totals[code] / size
        best = at if values[at] > values[best] else best
    links[node, COLUMN], links[best, COLUMN] = links[best, COLUMN], links[node, COLUMN]
    values[node], values[best] = values[best], values[node]


# Inlined copies for `grow`. In a small node, passing so many arrays would cost as much as the work.
_summarise = inline(inspect.unwrap(summarise))
_best_split = inline(inspect.unwrap(best_split))
_write_split = inline(inspect.unwrap(write_split))


@compiled
def grow(
    data: Ranked,
    orders: Ints | None,
    targets: Floats | None,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    nodes: Nodes,
    node: int,
    pending: int,
    budget: int,
) -> tuple[int, int]:
    """Grow the `pending` nodes on `work.stack`, writing from `node` on. Return the new `node` and `pending`.

    It returns early, to be called again, once the nodes that it has written hold `budget` rows in all.
    """
    stack = work.stack
    while pending and budget > 0:
        pending -= 1
        start, stop, depth, parent = stack[pending, 0], stack[pending, 1], stack[pending, 2], stack[pending, 3]
        if parent != UNLINKED:
            link_right(nodes.links, parent, node)
        rows, budget = sample.rows[start:stop], budget - (stop - start)
        present, total = _summarise(data, targets, rows, sample.weights, work)
        if present > 1 and len(rows) >= rules.min_split and depth < rules.max_depth:
            gain, column, cut = _best_split(
                data, orders, targets, sample, rules, work, start, stop, present, total, NO_CUT
            )
            if gain > NO_CUT:
                middle = start + _write_split(data, rows, column, cut, work.scratch, nodes, node)
                nodes.gains[data.sources[column]] += gain if targets is None else gain * work.sums.totals[RANGE] ** 2
                if orders is not None and depth + 1 < rules.max_depth:
                    split_orders(data.ranks, orders, start, middle, stop, data.ranks[column], cut, work.scratch)
                push(stack, pending, middle, stop, depth + 1, node)
                push(stack, pending + 1, start, middle, depth + 1, UNLINKED)
                node, pending = node + 1, pending + 2
                continue
        if targets is None:
            write_leaf(rows, sample.copies, work.sums, present, nodes, node)
            node += present
        else:
            push(nodes.links, node, 0, 0, 0, -1)
            nodes.values[node] = work.sums.totals[MEAN]
            node += 1
    return node, pending
