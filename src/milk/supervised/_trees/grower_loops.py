"""The tree builder, which serves single trees, boosting and forests.

A node is a span of `Sample.rows`, which are in order of class and stay so. Given `orders`, the same spans
sorted by each column, cuts are exact; given None, `lane_cut` finds them. Numba compiles only the side in use.
See `tree_votes` for how nodes are written.
"""

import inspect
import math
import sys
from typing import NamedTuple

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.cut_loops import (
    LIGHTEST,
    NO_CUT,
    TIE,
    Lanes,
    Tally,
    exact_cut,
    lane_cut,
    perfect_gain,
    steepest,
)
from milk.supervised._trees.ensemble_loops import COLUMN, LEFT, MISSING, MORE, RIGHT, push

UNLINKED = -1  # the parent of a root or a left child, to which no link need be written


class Ranked(NamedTuple):
    """Training rows, with each feature as a column of ranks.

    Missing values rank last. A feature that has any gets a second column, its twin, in which they rank first.
    """

    features: Floats
    codes: Ints
    ranks: Ints  # a row for each column
    twins: Ints  # of each feature; zero for none
    sources: Ints  # each column's feature


class Sample(NamedTuple):
    """The rows that one tree learns from."""

    rows: Ints
    copies: Ints  # how often each row of the table was drawn
    weights: Floats  # of all those copies together


class Rules(NamedTuple):
    """How to grow."""

    min_split: int
    max_depth: int
    tried: int  # features a split
    criterion: int
    lightest: float  # weight of a row
    table: Floats  # see `x_log_x`
    min_leaf: int = 1  # distinct rows; `min_split` is at least twice this


class Workspace(NamedTuple):
    """One thread's scratch space."""

    tally: Tally
    lanes: Lanes
    candidates: Ints  # the features, in the order of their last shuffle
    random: Ints  # the generator's state
    spill: Ints
    pending: Ints  # start, stop, depth and parent of each node still to grow


class Nodes(NamedTuple):
    """Where trees are written."""

    links: Ints
    values: Floats
    gains: Floats  # summed for each feature


@inline
def random_below(state: Ints, count: int) -> int:
    """The next number from SplitMix64 (Steele, Lea and Flood, 2014), scaled to `range(count)`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def count_classes(rows: Ints, codes: Ints, weights: Floats, tally: Tally, copied: Floats) -> tuple[int, float]:
    """Fill `tally` and copy the rows' weights. Give the number of classes present, and the total weight."""
    i, present, total = 0, 0, 0.0
    while i < len(rows):
        code, subtotal = codes[rows[i]], 0.0
        while i < len(rows) and codes[rows[np.uint32(i)]] == code:
            weight = weights[rows[np.uint32(i)]]
            copied[np.uint32(i)] = weight + LIGHTEST
            i, subtotal = i + 1, subtotal + weight
        tally.classes[present], tally.bounds[present + 1], tally.totals[code] = code, i, subtotal
        present, total = present + 1, total + subtotal
    return present, total


@kernel
def best_split(
    data: Ranked,
    orders: Ints | None,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    start: int,
    stop: int,
    present: int,
    total: float,
    floor: float,
) -> tuple[float, int, int]:
    """The gain, column and cut of a counted node's best split, if it beats `floor`.

    More features are tried while all are constant.
    """
    rows, candidates = sample.rows[start:stop], work.candidates
    best, best_column, best_cut = floor, 0, 0
    slope = 2.0 if orders is None else steepest(rules.criterion, total, rules.lightest)
    perfect = perfect_gain(work.tally, present, total) if orders is None else math.inf
    for turn in range(len(candidates)):
        if best > (NO_CUT if turn >= rules.tried else perfect):
            break
        if rules.tried < len(candidates):
            drawn = turn + random_below(work.random, len(candidates) - turn)
            candidates[turn], candidates[drawn] = candidates[drawn], candidates[turn]
        twin = data.twins[candidates[turn]]
        for side in range(1 + (twin > 0)):
            column = twin if side else candidates[turn]
            ranks = data.ranks[column]
            if orders is None:
                gain, cut = lane_cut(ranks, rows, work.tally, present, total, work.lanes, rules.min_leaf)
            else:
                order, tally = orders[column][start:stop], work.tally
                criterion, table, min_leaf = rules.criterion, rules.table, rules.min_leaf
                gain, cut = exact_cut(
                    ranks, order, data.codes, sample.weights, tally, present, criterion, slope, table, best, min_leaf
                )
            if gain > best + TIE * total:
                best, best_column, best_cut = gain, column, cut
    return best, best_column, best_cut


@inline
def partition(rows: Ints, ranks: Ints, cut: int, spill: Ints) -> tuple[int, int, int]:
    """Move the rows that go left to the front, keeping the order within each side.

    Give their count, and the nearest row to the cut on each side.
    """
    lefts, below, above = 0, np.uint64(0), ~np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        key = (np.int64(ranks[row]) - (cut + 1)) << 32 | row  # negative on the left, and so the highest if unsigned
        rows[np.uint64(lefts)] = spill[np.uint64(i - lefts)] = row
        lefts -= key >> 63
        below, above = max(below, np.uint64(key)), min(above, np.uint64(key))
    for i in range(len(rows) - lefts):
        rows[np.uint64(lefts + i)] = spill[i]
    return lefts, np.uint32(below), np.uint32(above)  # type: ignore[return-value]


@inline
def count_lowest(ranks: Ints, order: Ints) -> int:
    """How many of the sorted rows have the lowest rank. It is most often one or all; else bisection finds it."""
    lowest, count, unknown = ranks[order[0]], 1, len(order) - 1
    if ranks[order[unknown]] == lowest:
        return len(order)
    while unknown > 1 and ranks[order[np.uint32(count)]] == lowest:
        half = unknown // 2
        count, unknown = count + half * (ranks[order[np.uint32(count + half - 1)]] == lowest), unknown - half
    return count


@kernel
def split_orders(ranks: Ints, orders: Ints, bounds: tuple[int, int, int], chosen: Ints, cut: int, spill: Ints) -> None:
    """Partition a node in each column's order, given its start, middle and stop.

    Rows of a column's lowest rank are never told apart, so any one of them stands in for them all. That makes
    sparse columns cheap, and constant ones free.
    """
    start, middle, stop = bounds
    for column in range(len(orders)):
        order, lefts = orders[column], 0
        stand_in, first = order[start], start + count_lowest(ranks[column], order[start:stop])
        for i in range(stop - 1, first - 1, -1):
            order[np.uint32(i + lefts)] = spill[np.uint32(lefts)] = row = order[np.uint32(i)]
            lefts += chosen[row] <= cut
        for j in range(lefts):
            order[np.uint32(first + j)] = stand_in
        for j in range(lefts):
            order[np.uint32(middle - 1 - j)] = spill[j]


@inline
def threshold(low: float, high: float) -> float:
    """A value half way between the two sides, or infinity if one side holds just the missing values."""
    if low != low or high != high:
        return math.inf if high != high else -math.inf
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@kernel
def write_split(data: Ranked, rows: Ints, column: int, cut: int, spill: Ints, nodes: Nodes, node: int) -> int:
    """Partition a node's rows, write its test, and count the rows that go left. `link_right` completes it."""
    feature, ranks = data.sources[column], data.ranks[column]
    values = data.features[:, feature]
    lefts, below, above = partition(rows, ranks, cut, spill)
    missing_left = 2 * lefts >= len(rows)  # with no missing value to learn from, follow the majority
    if data.twins[feature]:
        for row in rows:
            if values[row] != values[row]:
                missing_left = column != feature
                break
    link = nodes.links[node]
    link[LEFT], link[MISSING], link[COLUMN] = 1, missing_left, feature
    nodes.values[node] = threshold(values[below], values[above])
    return lefts


@kernel
def link_right(links: Ints, parent: int, child: int) -> None:
    """Tell a split where its right child is."""
    links[parent, RIGHT] = child - parent
    links[parent, MISSING] = links[parent, MISSING] or child - parent


@inline
def write_leaf(rows: Ints, copies: Ints, tally: Tally, present: int, nodes: Nodes, node: int) -> None:
    """Write each class's weight per row. Fully grown trees have pure leaves, so shares alone would forget weights."""
    size = 0
    for i in range(len(rows)):
        size += copies[rows[i]]
    links, values, best = nodes.links, nodes.values, node
    for j in range(present):
        code, at = tally.classes[j], node + j
        links[at, MORE], links[at, RIGHT], links[at, MISSING], links[at, COLUMN] = present - 1 - j, 0, 0, -1 - code
        values[at] = tally.totals[code] / size
        best = at if values[at] > values[best] else best
    links[node, COLUMN], links[best, COLUMN] = links[best, COLUMN], links[node, COLUMN]
    values[node], values[best] = values[best], values[node]


# `grow` has these compiled into it. On a small node, passing so many arrays would cost as much as the work.
_count_classes = inline(inspect.unwrap(count_classes))
_best_split = inline(inspect.unwrap(best_split))
_write_split = inline(inspect.unwrap(write_split))


@kernel
def grow(
    data: Ranked,
    orders: Ints | None,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    nodes: Nodes,
    progress: tuple[int, int],
    budget: int,
) -> tuple[int, int]:
    """Write nodes until none is pending, or they have held `budget` rows in all, and give the new `progress`.

    That is the next free node, and how many are pending.
    """
    (node, waiting), pending = progress, work.pending
    while waiting and budget > 0:
        waiting -= 1
        start, stop, depth, parent = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]
        if parent != UNLINKED:
            link_right(nodes.links, parent, node)
        rows, budget = sample.rows[start:stop], budget - (stop - start)
        present, total = _count_classes(rows, data.codes, sample.weights, work.tally, work.lanes.weights)
        if present > 1 and len(rows) >= rules.min_split and depth < rules.max_depth:
            gain, column, cut = _best_split(data, orders, sample, rules, work, start, stop, present, total, NO_CUT)
            if gain > NO_CUT:
                middle = start + _write_split(data, rows, column, cut, work.spill, nodes, node)
                nodes.gains[data.sources[column]] += gain
                if orders is not None and depth + 1 < rules.max_depth:
                    split_orders(data.ranks, orders, (start, middle, stop), data.ranks[column], cut, work.spill)
                push(pending, waiting, middle, stop, depth + 1, node)
                push(pending, waiting + 1, start, middle, depth + 1, UNLINKED)
                node, waiting = node + 1, waiting + 2
                continue
        write_leaf(rows, sample.copies, work.tally, present, nodes, node)
        node += present
    return node, waiting


class Bagging(NamedTuple):
    """How to draw a bootstrap. A unit is a row, or all the rows of an origin."""

    by_class: Ints  # every row, in order of class
    units: Ints  # of each row
    unit_count: int
    draws: int  # zero takes every unit once
    weights: Floats  # of each row


@kernel
def bootstrap(bagging: Bagging, random: Ints, counts: Ints, sample: Sample, in_bag: Bools) -> int:
    """Fill `sample` and `in_bag` with a new bootstrap, and count its distinct rows. `counts` is scratch space."""
    for unit in range(bagging.unit_count):
        counts[unit] = bagging.draws == 0
    for _ in range(bagging.draws):
        counts[random_below(random, bagging.unit_count)] += 1
    size = 0
    for row in bagging.by_class:
        copies = counts[bagging.units[row]]
        sample.copies[row], sample.weights[row], in_bag[row] = copies, copies * bagging.weights[row], copies > 0
        sample.rows[size] = row
        size += copies > 0
    return size


@kernel
def grow_bagged(
    data: Ranked,
    bagging: Bagging,
    sample: Sample,
    rules: Rules,
    work: Workspace,
    nodes: Nodes,
    roots: Ints,
    in_bag: Bools,
) -> int:
    """Grow a tree on a bootstrap for each of `roots`, and count their nodes."""
    node = len(roots[:0])  # zero, but not a literal, for which Numba would compile `grow` again
    waiting, budget = node + 1, node + sys.maxsize
    for tree in range(len(roots)):
        roots[tree] = node
        size = bootstrap(bagging, work.random, work.spill, sample, in_bag[tree])
        push(work.pending, 0, 0, size, 0, UNLINKED)
        node = grow(data, None, sample, rules, work, nodes, (node, waiting), budget)[0]
    return node
