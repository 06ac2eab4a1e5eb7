"""Prediction: passing rows down trees.

Trees are stored end to end, in preorder, in `links` (nodes, 4) and `values` (nodes,). Links are offsets from the node
itself, so trees and subtrees are joined by concatenation.

- A split node holds the offsets of its `LEFT` child, its `RIGHT` child and the child for `MISSING` values, and the
  `COLUMN` that it tests. Rows above its value go right.
- A leaf is a run of nodes, one for each class that reached it, with the majority class first. Each holds −1 − its class
  in `COLUMN`, how many `MORE` follow it, and its vote as its value. A regression tree has one class, and votes
  with the mean of the leaf's targets.

While many rows are at the same node, they are split by it as a group. Deeper down, each row goes on alone as a cursor:
cursor c takes row `row_of[c]`, and has reached node `node_of[c]`.
"""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Ints

LEFT, RIGHT, MISSING, COLUMN = range(4)
MORE = LEFT
CURSORS = 512  # this many in flight are enough to keep the processor busy
BLOCK = 10_000  # the most rows in a block, which goes through every tree before the next starts
CACHED = 2**19  # the most numbers in a block's rows and votes, so that they stay in the cache
MIN_GROUP = 12  # with fewer rows, the mispredicted branch that ends a loop over them costs too much
PREFETCH_NODES = 32  # reading this many nodes in order takes as long as one cursor's cache misses


@inline
def prefetch_tree(links: Ints, values: Floats, start: int, stop: int, sink: Ints) -> None:
    """Read a tree in order, which fills the cache far faster than random access. `sink` keeps the reads alive."""
    touched = 0
    for node in range(start, stop, 4):
        touched += links[np.uint32(node), COLUMN] + (values[np.uint32(node)] > 0)
    sink[0] = touched


@inline
def descend(links: Ints, values: Floats, rows: Floats, row_of: Ints, node_of: Ints, active: Ints, cursors: int) -> None:
    """Move the first `cursors` cursors to their leaves. They step in turn, so that none waits for a load or a branch.

    Finished cursors are dropped in a separate loop, since the processor overlaps more iterations of a short one.

    rows: (rows, columns).
    row_of, node_of, active: (at least `cursors`,). The last is scratch space.
    """
    count = cursors
    for i in range(cursors):
        active[i] = i
    while count:
        before, count = count, 0
        for i in range(before):
            active[np.uint32(count)] = cursor = active[i]
            count += links[node_of[cursor], COLUMN] >= 0
        for i in range(count):
            node = node_of[active[i]]
            x = rows[row_of[active[i]], np.uint32(links[node, COLUMN])]
            node_of[active[i]] = node + links[node, np.uint32((x > values[node]) * RIGHT + (x != x) * MISSING)]


@inline
def add_leaf_votes(links: Ints, values: Floats, row_of: Ints, node_of: Ints, cursors: int, votes: Floats) -> None:
    """Add the votes in each cursor's leaf to its row of `votes` (rows, classes)."""
    for cursor in range(cursors):
        node = node_of[cursor]
        while True:
            votes[row_of[cursor], np.uint32(-1 - links[node, COLUMN])] += values[node]
            if not links[node, MORE]:
                break
            node = np.uint32(node + 1)


@inline
def by_columns(rows: Floats) -> Floats:
    """A copy in which each column is contiguous."""
    columns = np.empty((rows.shape[1], len(rows)))
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            columns[j, i] = rows[i, j]
    return columns.T


@inline
def push(stack: Ints, place: int, first: int, second: int, third: int, fourth: int) -> None:
    """Write an entry of a stack, without making a view of it."""
    stack[place, 0], stack[place, 1], stack[place, 2], stack[place, 3] = first, second, third, fourth


@inline
def split_rows(column: Floats, value: float, missing_left: bool, given: Ints, result: Ints) -> int:
    """Copy the row numbers `given` to `result`, with those that go left first. Return how many go left."""
    lefts = 0
    for i in range(len(given)):
        result[np.uint64(lefts)] = result[np.uint64(len(given) - 1 - i + lefts)] = row = given[i]
        lefts += not column[row] > value if missing_left else column[row] <= value
    return lefts


@inline
def route(links: Ints, values: Floats, rows: Floats, votes: Floats, stack: Ints, scratch: Ints, cursors: int) -> int:
    """Split the one group on the stack until each part has voted, or has become cursors. Return the new cursor count.

    stack: (groups, 4). A group is (node, start, stop, side), and its rows are `scratch[side, start:stop]`.
    scratch: (5, rows + CURSORS). A split copies a group between rows 0 and 1. Then come `row_of` and `node_of`.
    """
    depth, sides, row_of, node_of = 1, scratch[:2], scratch[2], scratch[3]
    while depth:
        depth -= 1
        node, start, stop, side = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        while stop - start >= MIN_GROUP and links[node, COLUMN] >= 0:
            column, missing_left = rows[:, links[node, COLUMN]], links[node, MISSING] == links[node, LEFT]
            given, side = sides[side, start:stop], 1 - side
            middle = start + split_rows(column, values[node], missing_left, given, sides[side, start:stop])
            push(stack, depth, node + links[node, RIGHT], middle, stop, side)
            depth, node, stop = depth + (middle < stop), node + links[node, LEFT], middle
        group = sides[side, start:stop]
        if len(group) < MIN_GROUP:
            for i in range(len(group)):
                row_of[np.uint32(cursors + i)], node_of[np.uint32(cursors + i)] = group[i], node
            cursors += len(group)
            continue
        for leaf in range(node, node + links[node, MORE] + 1):
            class_votes, vote = votes[:, -1 - links[leaf, COLUMN]], values[leaf]
            for i in range(len(group)):
                class_votes[group[i]] += vote
    return cursors


@compiled
def add_votes(links: Ints, values: Floats, roots: Ints, rows: Floats, votes: Floats, skip: Bools, offset: int) -> None:
    """Add up each row's votes, tree by tree. Those for several classes are scaled to sum to one, if there are any.

    roots: (trees,), the first node of each.
    rows: (rows, columns).
    votes: (rows, classes), zero on entry.
    skip: (trees, rows of the whole table), or empty. Tree t leaves out row i where `skip[t, offset + i]`.
    """
    most = max(min(len(rows), BLOCK, CACHED // (rows.shape[1] + votes.shape[1])), 256)
    scratch, stack = np.empty((5, most + CURSORS), np.uint32), np.empty((most + 1, 4), np.intp)
    row_of, node_of, active, cursors = scratch[2], scratch[3], scratch[4], 0
    for start in range(0, len(rows), most):
        block, block_votes = rows[start : start + most], votes[start : start + most]
        if len(block) >= MIN_GROUP and rows.shape[1] < 4 * len(roots):  # each number is read often: a copy pays
            block = by_columns(block)
        for tree in range(len(roots)):
            last, count = tree == len(roots) - 1, 0
            root, end = roots[tree], len(values) if last else roots[tree + 1]
            if PREFETCH_NODES < end - root < PREFETCH_NODES * len(block):
                prefetch_tree(links, values, root, end, active)
            for i in range(len(block)):
                scratch[0, np.uint32(count)] = i
                count += not (len(skip) and skip[tree, np.uint32(offset + start + i)])
            push(stack, 0, root, 0, count, 0)
            cursors = route(links, values, block, block_votes, stack, scratch, cursors)
            if len(block) >= MIN_GROUP or cursors >= CURSORS or last:  # so votes are added in tree order
                descend(links, values, block, row_of, node_of, active, cursors)
                add_leaf_votes(links, values, row_of, node_of, cursors, block_votes)
                cursors = 0
    for i in range(len(votes) if votes.shape[1] > 1 else 0):
        total = 0.0
        for code in range(votes.shape[1]):
            total += votes[i, code]
        for code in range(votes.shape[1] if total else 0):
            votes[i, code] /= total


@compiled
def find_winners(links: Ints, values: Floats, rows: Floats, codes: Ints) -> None:
    """Fill `codes` (rows,) with the majority class of the leaf that each of `rows` reaches in a single tree."""
    scratch = np.empty((3, CURSORS), np.uint32)
    row_of, node_of, active = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(rows), CURSORS):
        cursors = min(CURSORS, len(rows) - start)
        for cursor in range(cursors):
            row_of[cursor], node_of[cursor] = start + cursor, 0
        descend(links, values, rows, row_of, node_of, active, cursors)
        for cursor in range(cursors):
            codes[start + cursor] = -1 - links[node_of[cursor], COLUMN]
