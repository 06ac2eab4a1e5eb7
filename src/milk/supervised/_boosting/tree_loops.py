"""Growing one tree, a level at a time.

Each step is a task that one thread can do beside others: for a *shard* of the rows, or a group of the columns.
`boosted_trees_loops` says how nodes are numbered. A level is named by its `bit`, 2ˡ. Its nodes come in pairs of
siblings, k and k + bit / 2, of which only the smaller is counted.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import never_inline
from milk._runtime.types import Bools, Floats, Index, Ints
from milk.supervised._boosting.boosted_trees_loops import COLUMN, COUNT, LOW, goes_right
from milk.supervised._boosting.histogram_loops import Layout, add_shards, count_rows
from milk.supervised._boosting.split_loops import best_split, describe_node, draw_weights, score_siblings

L2, LEAST, GAIN = range(3)  # the entries of `Grower.units`
_WEIGHTS = 2  # a row of `Grower.gains`


class Grower(NamedTuple):
    """The state of a growing tree of depth D.

    symmetric, column_share, jitter: as in `Settings`.
    units: (3), the penalty and a child's least hessian, in the packed gradients' units; and a unit of gain.
    packed: (rows), each row's gradient and hessian, if it is in this tree's sample.
    order: (2, rows), the sampled rows, sorted by node within each shard. Levels take turns between the two lists.
    bounds: (shards, 2ᴰ, 2), where each node's rows start and stop in `order`.
    totals: (2ᴰ), each node's packed sums.
    growing: (2ᴰ), whether a node may yet be split.
    counts: (groups, pairs, shards, slots), of single bins. With one shard, all the pairs take turns in the first.
    histograms: (groups, nodes, 2, slots).
    gains: (groups, more than 2, slots), two rows for `score_siblings`, and then one for `draw_weights`.
    keys: (groups, 2, slots), for `draw_weights`.
    best_gains, best_slots: (groups, nodes), each node's best split in each group of columns.
    importances: (columns), the sum of the gains of all splits so far.
    """

    symmetric: bool
    column_share: float
    jitter: float
    units: Floats
    packed: Ints
    order: Ints
    bounds: Ints
    totals: Ints
    growing: Bools
    counts: Ints
    histograms: Ints
    gains: Floats
    keys: Ints
    best_gains: Floats
    best_slots: Ints
    importances: Floats


@inline
def random_bits(seed: int, counter: int) -> int:
    """62 random bits that depend only on the arguments: SplitMix64 (Steele et al., 2014)."""
    bits = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(2)))


@compiled
def partition(grower: Grower, bins: Ints, tree: Ints, bit: int, shard: int) -> None:
    """Move a shard's rows from the nodes of the level above into the nodes of level `bit`."""
    never_inline()
    half, bounds = bit // 2, grower.bounds[shard]
    source, destination = grower.order[_turn(half)], grower.order[_turn(bit)]
    for node in range(half):
        if not (grower.growing[node] or grower.growing[node + half]):
            continue
        column, low, count = bins[tree[half + node, COLUMN]], tree[half + node, LOW], tree[half + node, COUNT]
        start, stop = bounds[node, 0], bounds[node, 1]
        left, right = np.uint64(start), np.uint64(stop - 1)
        for at in range(np.uint64(start), np.uint64(stop)):
            row = source[at]
            moves = np.uint64(goes_right(column[row], low, count))
            destination[left] = destination[right] = row
            left, right = left + np.uint64(1) - moves, right - moves
        bounds[node, 1] = bounds[node + half, 0] = left
        bounds[node + half, 1] = stop


@inline
def _turn(bit: int) -> int:
    """Which list in `order` belongs to this level."""
    return 1 if bit & 0xAAAAAAAA else 0


@inline
def _smaller_child(grower: Grower, bit: int, left: int) -> int:
    """Which of a pair has the smaller hessian, and so about the fewer rows; or -1 if neither will be split."""
    right = left + bit // 2  # the root is its own sibling
    if not (grower.growing[left] or grower.growing[right]):
        return -1
    return right if np.int32(grower.totals[right]) < np.int32(grower.totals[left]) else left


@inline
def _count_node(grower: Grower, layout: Layout, bit: int, node: int, shard: Index, group: int, pair: Index) -> None:
    rows = grower.order[_turn(bit), grower.bounds[shard, node, 0] : grower.bounds[shard, node, 1]]
    count_rows(layout, group, rows, grower.packed, grower.counts[group, pair, shard])


@compiled
def count_level(grower: Grower, layout: Layout, bit: int, shard: int) -> None:
    """Count a shard's rows in the smaller node of each pair. A lone shard leaves that to `score_level`."""
    for pair in range(max(bit // 2, 1) if len(grower.bounds) > 1 else 0):
        node = _smaller_child(grower, bit, pair)
        for group in range(len(layout.sizes) if node >= 0 else 0):
            _count_node(grower, layout, bit, node, shard, group, pair)


@compiled
def score_level(grower: Grower, layout: Layout, bit: int, group: int, seed: int) -> None:
    """Make the level's histograms for one group of columns, and find the best splits among them."""
    never_inline()
    size, half, sharded = layout.sizes[group], max(bit // 2, 1), len(grower.bounds) > 1
    histograms, gains, l2, least = grower.histograms[group], grower.gains[group], grower.units[L2], grower.units[LEAST]
    draw_weights(grower.keys[group], random_bits(seed, bit), grower.column_share, grower.jitter, size, gains[_WEIGHTS])
    for slot in range(size):
        gains[0, slot] = 0
    for left in range(half):
        small = _smaller_child(grower, bit, left)
        if small < 0:
            continue
        if not sharded:
            _count_node(grower, layout, bit, small, np.intp(0), group, np.intp(0))
        large, counts = small ^ half, grower.counts[group, left if sharded else 0]
        add_shards(counts, size)
        nodes = describe_node(grower.totals[small], l2, least), describe_node(grower.totals[large], l2, least)
        pair = histograms[small], histograms[large]
        score_siblings(counts[0], layout.continues[group], histograms[left], pair, nodes, size, gains, grower.symmetric)
        if not grower.symmetric:
            _note_best(grower, group, small, gains[0], size)
            _note_best(grower, group, large, gains[1], size)
    if grower.symmetric:
        _note_best(grower, group, np.intp(0), gains[0], size)


@inline
def _note_best(grower: Grower, group: int, node: Index, gains: Floats, size: int) -> None:
    gain, slot = best_split(gains, grower.gains[group, _WEIGHTS], size)
    grower.best_gains[group, node], grower.best_slots[group, node] = gain, slot


@compiled
def split_level(grower: Grower, layout: Layout, bit: int, tree: Ints) -> bool:
    """Write the level's best splits in `tree`. Return whether any of the new nodes may be split in turn."""
    totals, growing, l2, least = grower.totals, grower.growing, grower.units[L2], grower.units[LEAST]
    more = False
    for node in range(bit):
        growing[node + bit], totals[node + bit] = False, 0
        chooser = 0 if grower.symmetric else node
        group = _best_group(grower, chooser) if growing[node] else -1
        if group < 0:
            growing[node] = False
            continue
        slot, histogram = grower.best_slots[group, chooser], grower.histograms[group, node]
        right = (np.int64(histogram[0, slot]) << 32) + histogram[1, slot]
        left = totals[node] - right
        if min(np.int32(left), np.int32(right)) >= least:
            for part in range(3):
                tree[bit + node, part] = layout.splits[group, slot, part]
            gain = _merit(left, l2) + _merit(right, l2) - _merit(totals[node], l2)
            grower.importances[tree[bit + node, COLUMN]] += max(gain, 0.0) * grower.units[GAIN]
            totals[node], totals[node + bit] = left, right
        for child in node, node + bit:
            growing[child] = np.int32(totals[child]) >= 2 * least
            more |= growing[child]
    return more


@compiled
def complete_levels(tree: Ints, owners: Ints) -> None:
    """Give each level's split to all the nodes of a symmetric tree, which makes it quicker to apply.

    Some nodes had too few rows to take it. The leaves that they gain must share one value: that of the leaf whose
    number is written in `owners` (2ᴰ).
    """
    bit = 1
    while bit < len(tree):
        shared = bit
        for node in range(bit):
            split = tree[bit + owners[node], COUNT] > 0
            owners[node + bit] = owners[node] + (bit if split else 0)
            shared = bit + owners[node] if split else shared
        for node in range(bit, 2 * bit):
            for part in range(3):
                tree[node, part] = tree[shared, part]
        bit *= 2


@inline
def _best_group(grower: Grower, node: int) -> int:
    """The group of columns that has a node's best split, or -1 if no split gains."""
    best, found = 0.0, -1
    for group in range(len(grower.best_gains)):
        if grower.best_gains[group, node] > best:
            best, found = grower.best_gains[group, node], group
    return found


@inline
def _merit(total: int, l2: float) -> float:
    gradient = float(total >> 32)
    return gradient * gradient / (np.int32(total) + l2)
