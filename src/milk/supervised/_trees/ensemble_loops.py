"""Walking rows down trees.

Trees lie end to end, each node before its left subtree and that before its right. Links are relative, so
trees and subtrees are joined by concatenation.

- A split has the steps to its `LEFT` child, its `RIGHT` child and the child for `MISSING` values, and the `COLUMN`
  that it tests. Rows above its value go right.
- A leaf is a run of nodes, one for each class that reached it, the winner first. Each has minus one minus its class
  in `COLUMN`, how many `MORE` follow, and its vote as its value.

While many rows share a node, they are divided by it together. The few that reach a deeper one go on as walkers.
"""

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.types import Bools, Floats, Ints

LEFT, RIGHT, MISSING, COLUMN = range(4)
MORE = LEFT
WALKERS = 512  # pairs of a row and a tree that are enough to keep the processor busy
BLOCK = 10_000  # rows, at most, that every tree takes in turn
CACHED = 2**19  # numbers in the rows and votes of such a block
CROWD = 12  # rows that repay the mispredicted branch at the end of a loop over them
STREAMED = 32  # nodes that can be read in order while one walker waits for those that are not in the cache


@inline
def stream(links: Ints, values: Floats, start: int, stop: int, sink: Ints) -> None:
    """Bring a tree into the cache by reading it in order, which is far quicker than meeting it node by node."""
    touched = 0
    for node in range(start, stop, 4):
        touched += links[np.uint32(node), COLUMN] + (values[np.uint32(node)] > 0)
    sink[0] = touched


@inline
def descend(links: Ints, values: Floats, rows: Floats, owners: Ints, at: Ints, active: Ints, walkers: int) -> None:
    """Take the walkers to their leaves. Each takes a step in turn, so none waits on a load or a branch.

    Dropping those that have arrived is a loop of its own, since the processor overlaps more turns of a short loop.
    """
    count = walkers
    for i in range(walkers):
        active[i] = i
    while count:
        before, count = count, 0
        for i in range(before):
            active[np.uint32(count)] = walker = active[i]
            count += links[at[walker], COLUMN] >= 0
        for i in range(count):
            node = at[active[i]]
            x = rows[owners[active[i]], np.uint32(links[node, COLUMN])]
            at[active[i]] = node + links[node, np.uint32((x > values[node]) * RIGHT + (x != x) * MISSING)]


@inline
def cast_votes(links: Ints, values: Floats, owners: Ints, at: Ints, walkers: int, votes: Floats) -> None:
    """Add the votes in each walker's leaf to those of its row."""
    for walker in range(walkers):
        node = at[walker]
        while True:
            votes[owners[walker], np.uint32(-1 - links[node, COLUMN])] += values[node]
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
def push(pending: Ints, place: int, first: int, second: int, third: int, fourth: int) -> None:
    """Write an entry of a stack, without making a view of it."""
    pending[place, 0], pending[place, 1], pending[place, 2], pending[place, 3] = first, second, third, fourth


@inline
def divide(column: Floats, value: float, missing_left: bool, given: Ints, divided: Ints) -> int:
    """Copy the `given` rows, with those that go left first, and count those."""
    lefts = 0
    for i in range(len(given)):
        divided[np.uint64(lefts)] = divided[np.uint64(len(given) - 1 - i + lefts)] = row = given[i]
        lefts += not column[row] > value if missing_left else column[row] <= value
    return lefts


@inline
def sift(links: Ints, values: Floats, rows: Floats, votes: Floats, pending: Ints, space: Ints, walkers: int) -> int:
    """Divide the one `pending` crowd until each part has voted or joined the walkers, and give their new count.

    A crowd is a node, and the span `sides[side, start:stop]` of rows. Dividing it copies it to the other side.
    """
    waiting, sides, owners, at = 1, space[:2], space[2], space[3]
    while waiting:
        waiting -= 1
        node, start, stop, side = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]
        while stop - start >= CROWD and links[node, COLUMN] >= 0:
            column, missing_left = rows[:, links[node, COLUMN]], links[node, MISSING] == links[node, LEFT]
            given, side = sides[side, start:stop], 1 - side
            middle = start + divide(column, values[node], missing_left, given, sides[side, start:stop])
            push(pending, waiting, node + links[node, RIGHT], middle, stop, side)
            waiting, node, stop = waiting + (middle < stop), node + links[node, LEFT], middle
        crowd = sides[side, start:stop]
        if len(crowd) < CROWD:
            for i in range(len(crowd)):
                owners[np.uint32(walkers + i)], at[np.uint32(walkers + i)] = crowd[i], node
            walkers += len(crowd)
            continue
        for leaf in range(node, node + links[node, MORE] + 1):
            tally, vote = votes[:, -1 - links[leaf, COLUMN]], values[leaf]
            for i in range(len(crowd)):
                tally[crowd[i]] += vote
    return walkers


@kernel
def add_votes(links: Ints, values: Floats, roots: Ints, rows: Floats, votes: Floats, skip: Bools, offset: int) -> None:
    """Add up each row's votes, tree by tree, and scale them to sum to one if there are any.

    If `skip` has rows, tree t passes over row i where `skip[t, offset + i]`.
    """
    most = max(min(len(rows), BLOCK, CACHED // (rows.shape[1] + votes.shape[1])), 256)
    space, pending = np.empty((5, most + WALKERS), np.uint32), np.empty((most + 1, 4), np.intp)
    owners, at, active, walkers = space[2], space[3], space[4], 0
    for start in range(0, len(rows), most):
        block, tallies = rows[start : start + most], votes[start : start + most]
        if len(block) >= CROWD and rows.shape[1] < 4 * len(roots):  # each number is read often enough to repay a copy
            block = by_columns(block)
        for tree in range(len(roots)):
            last, count = tree == len(roots) - 1, 0
            root, end = roots[tree], len(values) if last else roots[tree + 1]
            if STREAMED < end - root < STREAMED * len(block):
                stream(links, values, root, end, active)
            for i in range(len(block)):
                space[0, np.uint32(count)] = i
                count += not (len(skip) and skip[tree, np.uint32(offset + start + i)])
            push(pending, 0, root, 0, count, 0)
            walkers = sift(links, values, block, tallies, pending, space, walkers)
            if len(block) >= CROWD or walkers >= WALKERS or last:  # no crowd may vote before an earlier tree's walkers
                descend(links, values, block, owners, at, active, walkers)
                cast_votes(links, values, owners, at, walkers, tallies)
                walkers = 0
    for i in range(len(votes)):
        total = 0.0
        for code in range(votes.shape[1]):
            total += votes[i, code]
        for code in range(votes.shape[1] if total else 0):
            votes[i, code] /= total


@kernel
def find_winners(links: Ints, values: Floats, rows: Floats, codes: Ints) -> None:
    """Fill `codes` with the class that wins in each row's leaf of a single tree."""
    space = np.empty((3, WALKERS), np.uint32)
    owners, at, active = space[0], space[1], space[2]
    for start in range(0, len(rows), WALKERS):
        walkers = min(WALKERS, len(rows) - start)
        for walker in range(walkers):
            owners[walker], at[walker] = start + walker, 0
        descend(links, values, rows, owners, at, active, walkers)
        for walker in range(walkers):
            codes[start + walker] = -1 - links[at[walker], COLUMN]
