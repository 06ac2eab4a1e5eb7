"""Walking rows down trees.

Trees lie end to end, each node before its left subtree and that before its right. Links are relative, so
trees and subtrees are joined by concatenation.

- A split has the steps to its `LEFT` child, its `RIGHT` child and the child for `MISSING` values, and the `COLUMN`
  that it tests. Rows above its value go right.
- A leaf is a run of nodes, one for each class that reached it, the winner first. Each has minus one minus its class
  in `COLUMN`, how many `MORE` follow, and its vote as its value.
"""

import numpy as np

from milk._kernels.jit import inline, kernel
from milk._kernels.types import Bools, Floats, Ints

LEFT, RIGHT, MISSING, COLUMN = range(4)
MORE = LEFT
WALKERS = 512  # pairs of a row and a tree that are under way together
CACHED = 2**16  # numbers in the rows and votes of a block, which every tree takes in turn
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


@kernel
def add_votes(links: Ints, values: Floats, roots: Ints, rows: Floats, votes: Floats, skip: Bools, offset: int) -> None:
    """Add up each row's votes, tree by tree, and scale them to sum to one if there are any.

    If `skip` has rows, tree t passes over row i where `skip[t, offset + i]`.
    """
    space = np.empty((4, WALKERS), np.uint32)
    owners, at, active = space[0], space[1], space[2]
    block = max(CACHED // (rows.shape[1] + votes.shape[1]), 32)
    for start in range(0, len(rows), block):
        stop, walkers = min(start + block, len(rows)), 0
        for tree in range(len(roots)):
            last = tree == len(roots) - 1
            root, end = roots[tree], len(values) if last else roots[tree + 1]
            if STREAMED < end - root < STREAMED * (stop - start):
                stream(links, values, root, end, space[3])
            for i in range(start, stop):
                owners[np.uint32(walkers)], at[np.uint32(walkers)] = i, root
                walkers += not (len(skip) and skip[tree, np.uint32(offset + i)])
                if walkers == WALKERS or (last and i == stop - 1):
                    descend(links, values, rows, owners, at, active, walkers)
                    cast_votes(links, values, owners, at, walkers, votes)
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
