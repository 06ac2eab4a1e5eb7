"""Counting gradients into histograms, whose layout `histograms` explains.

A row's gradient and hessian are rounded to integers, and packed in the upper and lower halves of one int64. One
addition then counts both. Sums are exact, so they are the same in any order and on any number of threads, and a
node's histogram is exactly its parent's less its sibling's.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import LANES, PART, load, store
from milk._runtime.simd_integers import add, prefetch_element
from milk._runtime.types import Ints
from milk._runtime.unrolling import never_unroll

SPARE = LANES  # slots at the end of each group, to which lists of cells are padded

_CACHED_CELLS = 2**19  # beyond which a row is prefetched,
_AHEAD = 12  # so many rows before it is needed


class Layout(NamedTuple):
    """A table's cells, as the slots that they add to.

    Each group of columns has a histogram of its own, so that threads which take different groups share no memory.

    cells: uint16. For each group, for each row, a list of slots.
    row_starts: (groups × rows + 1), where each of those lists starts in `cells`.
    sizes: (groups), how many slots each uses, a multiple of `LANES`. `SPARE` more follow.
    continues: (groups, slots), all ones if the slot goes on from the run that is `PART` slots before it, else zero.
    copies: (copies, 2), a slot, and the slot in which its bin is counted.
    copy_starts: (groups + 1), each group's first copy.
    splits: (groups, slots, 3), the split that each slot stands for, as `boosted_trees_loops` describes.
    """

    cells: Ints
    row_starts: Ints
    sizes: Ints
    continues: Ints
    copies: Ints
    copy_starts: Ints
    splits: Ints


@compiled
def count_bins(bins: Ints, rows: int, counts: Ints) -> None:
    """Add the first `rows` of `bins` (columns, padded rows) to `counts` (columns, 256)."""
    for column in range(len(bins)):
        for row in range(rows):
            counts[column, bins[column, row]] += 1


@compiled
def list_slots(
    bins: Ints, slots: Ints, first_columns: Ints, sizes: Ints, row_starts: Ints, cells: Ints, start: int, stop: int
) -> None:
    """Write the `cells` of the rows from `start` to `stop`, and fill what is left of each list with spare slots.

    bins: (columns, padded rows).
    slots: (columns, 256), each bin's slot in its group, or a negative number to leave it out.
    first_columns, sizes: (groups + 1) and (groups), each group's first column and its number of slots.
    """
    rows = (len(row_starts) - 1) // len(sizes)
    for group in range(len(sizes)):
        for row in range(start, stop):
            at, end = np.uint64(row_starts[group * rows + row]), np.uint64(row_starts[group * rows + row + 1])
            for column in range(np.uint64(first_columns[group]), np.uint64(first_columns[group + 1])):
                slot = slots[column, bins[column, np.uint64(row)]]
                if at < end:
                    cells[at] = slot
                at += np.uint64(slot >= 0)
            while at < end:
                cells[at] = sizes[group] + np.int64(at) % SPARE
                at += np.uint64(1)


@compiled
def count_rows(layout: Layout, group: int, rows: Ints, packed: Ints, counts: Ints) -> None:
    """Sum the gradients of `rows` in one group's `counts` (slots), each bin by itself.

    packed: (padded rows), the gradient and hessian of every row.
    """
    table_rows = (len(layout.row_starts) - 1) // len(layout.sizes)
    starts, cells = layout.row_starts[group * table_rows :], layout.cells
    for slot in range(layout.sizes[group]):
        counts[slot] = 0
    distant, last = len(cells) > _CACHED_CELLS, len(rows) - 1
    for i in range(len(rows)):
        if distant:
            soon, later = rows[np.uint64(min(i + _AHEAD, last))], rows[np.uint64(min(i + 2 * _AHEAD, last))]
            prefetch_element(starts, later)
            prefetch_element(packed, later)
            for line in range(starts[soon], starts[soon + np.uint64(1)] + 31, 32):
                prefetch_element(cells, line)
        row = rows[i]
        gradient, at, end = packed[row], np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
        while at + np.uint64(4) <= end:
            for step in range(np.uint64(4)):
                counts[cells[at + step]] += gradient
            at += np.uint64(4)
        for step in range(np.uint64(3)):
            if at + step < end:
                counts[cells[at + step]] += gradient
    for copy in range(layout.copy_starts[group], layout.copy_starts[group + 1]):
        counts[np.uint64(layout.copies[copy, 0])] = counts[np.uint64(layout.copies[copy, 1])]


@compiled
def add_shards(counts: Ints, size: int) -> None:
    """Add the other rows of `counts` (shards, slots) to the first, in so many slots."""
    for shard in range(1, len(counts)):
        for slot in range(0, size, PART):
            never_unroll()
            store(counts, (0, slot), add(load(counts, (0, slot)), load(counts, (shard, slot))))
