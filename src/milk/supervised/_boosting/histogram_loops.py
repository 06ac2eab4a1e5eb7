"""Counting gradients into histograms, whose layout `histograms` explains.

A row's gradient and hessian are rounded to integers, and packed in the upper and lower halves of one int64. One
addition then counts both. Sums are exact, so they are the same in any order and on any number of threads, and a
node's histogram is exactly its parent's less its sibling's.
"""

from typing import NamedTuple

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.simd import LANES, PART, load, splat, store
from milk._runtime.simd_integers import add, prefetch_element, subtract
from milk._runtime.types import Ints

SPARE = LANES  # slots at the end of each group, to which lists of cells are padded

_CACHED_CELLS = 2**19  # beyond which a row is prefetched,
_AHEAD = 12  # so many rows before it is needed


class Layout(NamedTuple):
    """A table's cells, as the slots that they add to.

    cells: uint16. For each group, for each row, some slots, numbered from the group's first.
    row_starts: (groups × rows + 1), where each of those lists starts in `cells`.
    groups: (groups + 1), each group's first slot.
    continues: (slots), all ones if the slot goes on from the run that is `PART` slots before it, else zero.
    copies: (copies, 2), a slot, and the slot in which its bin is counted. The first column ascends.
    copy_starts: (groups + 1), each group's first copy.
    splits: (slots, 3), the split that each slot stands for, as `predictor_loops` describes.
    """

    cells: Ints
    row_starts: Ints
    groups: Ints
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
    bins: Ints, slots: Ints, first_columns: Ints, groups: Ints, row_starts: Ints, cells: Ints, start: int, stop: int
) -> None:
    """Write the `cells` of the rows from `start` to `stop`, and fill what is left of each list with spare slots.

    bins: (columns, padded rows).
    slots: (columns, 256), each bin's slot in its group, or a negative number to leave it out.
    first_columns, groups: (groups + 1), each group's first column and first slot.
    """
    rows = (len(row_starts) - 1) // (len(groups) - 1)
    for group in range(len(groups) - 1):
        spare = groups[group + 1] - groups[group] - SPARE
        for row in range(start, stop):
            at, end = np.uint64(row_starts[group * rows + row]), np.uint64(row_starts[group * rows + row + 1])
            for column in range(np.uint64(first_columns[group]), np.uint64(first_columns[group + 1])):
                slot = slots[column, bins[column, np.uint64(row)]]
                if at < end:
                    cells[at] = slot
                at += np.uint64(slot >= 0)
            while at < end:
                cells[at] = spare + np.int64(at) % SPARE
                at += np.uint64(1)


@compiled
def count_rows(layout: Layout, group: int, rows: Ints, packed: Ints, counts: Ints) -> None:
    """Sum the gradients of `rows` in one group's slots of `counts` (slots), each bin by itself.

    packed: (padded rows), the gradient and hessian of every row.
    """
    table_rows = (len(layout.row_starts) - 1) // (len(layout.groups) - 1)
    starts, cells, own = layout.row_starts[group * table_rows :], layout.cells, counts[layout.groups[group] :]
    for slot in range(layout.groups[group + 1] - layout.groups[group]):
        own[slot] = 0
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
                own[cells[at + step]] += gradient
            at += np.uint64(4)
        for step in range(np.uint64(3)):
            if at + step < end:
                own[cells[at + step]] += gradient
    for copy in range(layout.copy_starts[group], layout.copy_starts[group + 1]):
        counts[np.uint64(layout.copies[copy, 0])] = counts[np.uint64(layout.copies[copy, 1])]


@compiled
def accumulate_runs(layout: Layout, group: int, counts: Ints, parent: Ints, counted: Ints, sibling: Ints) -> None:
    """Turn one group's counts into the histograms of two children.

    counts: (shards, slots), of the rows of one child.
    parent, counted, sibling: (slots). One of the children may be the parent's own array.
    """
    running = splat(parent, 0)
    for slot in range(layout.groups[group], layout.groups[group + 1] - SPARE, PART):
        running &= load(layout.continues, slot)
        for shard in range(len(counts)):
            running = add(running, load(counts, (shard, slot)))
        rest = subtract(load(parent, slot), running)
        store(counted, slot, running)
        store(sibling, slot, rest)
