"""Finding the leaves that rows fall in.

A tree of depth D is an array of 2ᴰ splits. Bit l of a leaf's number says which way its rows went at level l. A node has
the number of its leftmost leaf, and the split of node k at level l is entry 2ˡ + k.

A split is (column, low, count). A row goes right if its bin in that column is one of the `count` bins from `low` on,
modulo 256. That covers a threshold with missing values on either side, and one level of a category. A node that is not
split has a count of zero.
"""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import PART, load_part, lowest_bit, store
from milk._runtime.types import Floats, Index, Ints
from milk._runtime.unrolling import never_unroll
from milk.supervised._boosting.binning_loops import find_bin

COLUMN, LOW, COUNT = range(3)

_TREES_AT_ONCE = 64  # that one row goes down side by side, so that no step waits for the last
_BYTE_LEVELS = 8  # whose nodes' numbers fit in a byte


@inline
def goes_right(bin_: int, low: int, count: int) -> bool:
    """Whether a split sends this bin to the right."""
    return bool(np.uint8(bin_ - low) < np.uint8(count))


@compiled
def find_leaves(tree: Ints, bins: Ints, first: Index, nodes: Ints, leaves: Ints) -> None:
    """Write the leaf of each row from `first` on.

    Each split of the upper levels is tried on all the rows, a vector of bytes at a time, which is quicker than to
    follow each row down the tree. Rows go through any deeper levels one by one.

    tree: (2ᴰ, 3).
    bins: (columns, rows).
    nodes, leaves: (so many rows), scratch space of uint8 and the answer in uint16.
    """
    for row in range(len(nodes)):
        nodes[row] = 0
    bit = 1
    while bit < min(len(tree), 1 << _BYTE_LEVELS):
        shared = _is_shared(tree, bit)
        for node in range(1 if shared else bit):
            column, low, count = tree[bit + node, COLUMN], tree[bit + node, LOW], tree[bit + node, COUNT]
            own = bins[column, first:]
            for row in range(len(nodes) if count else 0):
                moves = (shared | (nodes[row] == np.uint8(node))) & goes_right(own[row], low, count)
                nodes[row] |= np.uint8(bit) if moves else np.uint8(0)
        bit *= 2
    for row in range(len(nodes)):
        leaves[row] = nodes[row]
    while bit < len(tree):
        for row in range(len(leaves)):
            leaves[row] = _step(tree, bins, first + row, leaves[row], bit)
        bit *= 2


@inline
def _is_shared(tree: Ints, bit: int) -> bool:
    """Whether all the nodes of a level have the same split, as in a symmetric tree."""
    for node in range(bit + 1, 2 * bit):
        for part in range(3):
            if tree[node, part] != tree[bit, part]:
                return False
    return True


@inline
def _step(tree: Ints, bins: Ints, row: Index, node: int, bit: int) -> int:
    """The child to which `node`, at the level of `bit`, sends a row."""
    at = np.uint64(bit + node)
    bin_ = bins[np.uint32(tree[at, COLUMN]), np.uint64(row)]
    level: int = lowest_bit(bit)
    return node + (goes_right(bin_, tree[at, LOW], tree[at, COUNT]) << level)  # a product would become a branch


@compiled
def add_values(values: Floats, leaves: Ints, scores: Floats) -> None:
    """Add to each row's `scores` (rows, outputs) the `values` (2ᴰ, outputs) of its leaf in `leaves` (rows)."""
    outputs = values.shape[1]
    if outputs == 1:
        for row in range(len(leaves)):
            scores[row, 0] += values[leaves[row], 0]
        return
    for row in range(len(leaves)):
        for at in range(0, outputs, PART):
            never_unroll()
            store(scores, (row, at), load_part(scores, (row, at), PART) + load_part(values, (leaves[row], at), PART))


@compiled
def walk_trees(
    edges: Floats,
    index: Floats,
    trees: Ints,
    values: Floats,
    depth: int,
    baseline: Floats,
    unit: float,
    row: Floats,
    scores: Floats,
) -> bool:
    """Write the `scores` (outputs) of one `row` (columns). Return whether none of its cells is infinite.

    The other arguments are as a `BoostedTrees` keeps them, except that `trees` and `values` are flat.
    """
    outputs, leaves = np.uint64(len(scores)), 1 << depth
    bins, entries, bounded = np.empty(len(row), np.uint8), np.empty(len(trees) // (3 * leaves), np.uint64), True
    for column in range(len(row)):
        bins[column] = find_bin(edges[column], index[column], row[column])
        bounded &= abs(row[column]) != np.inf
    for tree in range(len(entries)):
        entries[tree] = tree * leaves + 1
    for first in range(0, len(entries), _TREES_AT_ONCE):
        for level in range(depth):
            _step_each(trees, bins, entries[first : first + _TREES_AT_ONCE], np.uint64(1 << level))
    for output in range(outputs):
        score = np.float32(0)
        for tree in range(len(entries)):
            score += values[(entries[tree] - np.uint64(leaves)) * outputs + output]
        scores[output] = score * unit + baseline[output]
    return bounded


@inline
def _step_each(trees: Ints, bins: Ints, entries: Ints, bit: np.uint64) -> None:
    """Move a row a level down several trees. `entries` number its nodes' splits among those of all the flat `trees`."""
    columns, lows, counts = trees[COLUMN:], trees[LOW:], trees[COUNT:]
    for tree in range(len(entries)):
        at = np.uint64(3) * entries[tree]
        entries[tree] += bit << np.uint64(goes_right(bins[np.uint32(columns[at])], lows[at], counts[at]))


@compiled
def add_trees(trees: Ints, values: Floats, bins: Ints, nodes: Ints, leaves: Ints, scores: Floats) -> None:
    """Add every tree's values to `scores` (rows, outputs).

    trees, values: (trees, 2ᴰ, 3) and (trees, 2ᴰ, outputs).
    bins: (columns, rows).
    nodes, leaves: (rows), scratch space for `find_leaves`.
    """
    for tree in range(len(trees)):
        find_leaves(trees[tree], bins, np.intp(0), nodes, leaves)
        add_values(values[tree], leaves, scores)
