"""Growing one tree, a level at a time.

Each step is a task that one thread can do beside others: for a *shard* of the rows, or a group of the columns.
`predictor_loops` says how nodes are numbered. A level is named by its `bit`, 2ˡ. Its nodes come in pairs of siblings,
k and k + bit / 2, of which only the smaller is counted.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Index, Ints
from milk.supervised._boosting.histogram_loops import SPARE, Layout, accumulate_runs, count_rows
from milk.supervised._boosting.predictor_loops import COLUMN, COUNT, LOW, goes_right
from milk.supervised._boosting.split_loops import add_gains, best_split

L2, LEAST, GAIN = range(3)  # the entries of `Grower.units`


class Grower(NamedTuple):
    """The state of a growing tree of depth D.

    symmetric: whether all the nodes of a level share one split.
    column_share: the share of the columns that each split chooses from.
    units: (3), the penalty and a child's least hessian, in the packed gradients' units; and a unit of gain.
    packed: (rows), each row's gradient and hessian, or zero if it is not in this tree's sample.
    order: (2, rows), the sampled rows, sorted by node within each shard. Levels take turns between the two lists.
    bounds: (shards, 2ᴰ, 2), where each node's rows start and stop in `order`.
    totals: (2ᴰ), each node's packed sums.
    growing: (2ᴰ), whether a node may yet be split.
    counts: (pairs, shards, slots), of single bins. With one shard, all the pairs take turns in the first.
    histograms: (nodes, slots).
    gains: (slots), zero between uses.
    best_gains, best_slots: (groups, nodes), each node's best split in each group of columns.
    keys: (slots), for `best_split`.
    importances: (columns), the sum of the gains of all splits so far.
    """

    symmetric: bool
    column_share: float
    units: Floats
    packed: Ints
    order: Ints
    bounds: Ints
    totals: Ints
    growing: Bools
    counts: Ints
    histograms: Ints
    gains: Floats
    best_gains: Floats
    best_slots: Ints
    keys: Ints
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
    half, bounds = bit // 2, grower.bounds[shard]
    source, destination = grower.order[_turn(half)], grower.order[_turn(bit)]
    for node in range(half):
        if not (grower.growing[node] or grower.growing[node + half]):
            continue
        column, low, count = bins[tree[half + node, COLUMN]], tree[half + node, LOW], tree[half + node, COUNT]
        start, stop = bounds[node, 0], bounds[node, 1]
        left, right = np.uint64(start), np.uint64(stop - 1)
        for row in source[start:stop]:
            moves = np.uint64(goes_right(column[row], low, count))
            destination[right if moves else left] = row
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
    count_rows(layout, group, rows, grower.packed, grower.counts[pair, shard])


@compiled
def count_level(grower: Grower, layout: Layout, bit: int, shard: int) -> None:
    """Count a shard's rows in the smaller node of each pair. A lone shard leaves that to `score_level`."""
    for pair in range(max(bit // 2, 1) if len(grower.bounds) > 1 else 0):
        node = _smaller_child(grower, bit, pair)
        for group in range(len(layout.groups) - 1 if node >= 0 else 0):
            _count_node(grower, layout, bit, node, shard, group, pair)


@compiled
def score_level(grower: Grower, layout: Layout, bit: int, group: int, seed: int) -> None:
    """Make the level's histograms for one group of columns, and find the best splits among them."""
    start, stop, half = layout.groups[group], layout.groups[group + 1] - SPARE, max(bit // 2, 1)
    histograms, sharded = grower.histograms, len(grower.bounds) > 1
    for left in range(half):
        small = _smaller_child(grower, bit, left)
        if small < 0:
            continue
        if not sharded:
            _count_node(grower, layout, bit, small, np.intp(0), group, np.intp(0))
        counts = grower.counts[left if sharded else 0]
        accumulate_runs(layout, group, counts, histograms[left], histograms[small], histograms[small ^ half])
        for node in range(left, bit, half):
            if grower.growing[node]:
                l2, least = grower.units[L2], grower.units[LEAST]
                add_gains(histograms[node], grower.totals[node], l2, least, start, stop, grower.gains)
                if not grower.symmetric:
                    _note_best(grower, group, start, stop, node, random_bits(seed, bit + node))
    if grower.symmetric:
        _note_best(grower, group, start, stop, np.intp(0), random_bits(seed, bit))


@inline
def _note_best(grower: Grower, group: int, start: int, stop: int, node: Index, draw: int) -> None:
    gain, slot = best_split(grower.gains, start, stop, grower.keys, draw, grower.column_share)
    grower.best_gains[group, node], grower.best_slots[group, node] = gain, slot


@compiled
def split_level(grower: Grower, layout: Layout, bit: int, tree: Ints) -> bool:
    """Write the level's best splits in `tree`. Return whether any of the new nodes may be split in turn."""
    totals, growing, l2, least = grower.totals, grower.growing, grower.units[L2], grower.units[LEAST]
    more = False
    for node in range(bit):
        growing[node + bit], totals[node + bit] = False, 0
        slot = _best_slot(grower, 0 if grower.symmetric else node) if growing[node] else -1
        if slot < 0:
            growing[node] = False
            continue
        right = grower.histograms[node, slot]
        left = totals[node] - right
        if min(np.int32(left), np.int32(right)) >= least:
            for part in range(3):
                tree[bit + node, part] = layout.splits[slot, part]
            gain = _merit(left, l2) + _merit(right, l2) - _merit(totals[node], l2)
            grower.importances[layout.splits[slot, COLUMN]] += max(gain, 0.0) * grower.units[GAIN]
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
def _best_slot(grower: Grower, node: int) -> int:
    best, slot = 0.0, -1
    for group in range(len(grower.best_gains)):
        if grower.best_gains[group, node] > best:
            best, slot = grower.best_gains[group, node], grower.best_slots[group, node]
    return slot


@inline
def _merit(total: int, l2: float) -> float:
    gradient = float(total >> 32)
    return gradient * gradient / (np.int32(total) + l2)
