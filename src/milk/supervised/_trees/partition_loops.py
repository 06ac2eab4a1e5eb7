"""Moving a node's rows to its two children."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Ints


@inline
def partition(rows: Ints, ranks: Ints, cut: int, scratch: Ints) -> tuple[int, int, int]:
    """Move the `rows` that go left to the front, keeping the order within each side.

    Return their count, and the row that is nearest to the cut on each side.
    """
    lefts, below, above = 0, np.uint64(0), ~np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        key = (np.int64(ranks[row]) - (cut + 1)) << 32 | row  # negative on the left, and so the highest if unsigned
        rows[np.uint64(lefts)] = scratch[np.uint64(i - lefts)] = row
        lefts -= key >> 63
        below, above = max(below, np.uint64(key)), min(above, np.uint64(key))
    for i in range(len(rows) - lefts):
        rows[np.uint64(lefts + i)] = scratch[i]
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


@compiled
def split_orders(
    ranks: Ints, orders: Ints, start: int, middle: int, stop: int, chosen: Ints, cut: int, scratch: Ints
) -> None:
    """Partition the span from `start` to `stop` of each column's order at `middle`, keeping both parts sorted.

    A cut never separates rows that have a column's lowest rank, so any one of them is a placeholder for the others.
    That makes sparse columns cheap, and constant ones free.

    ranks: (columns, rows of the table).
    orders: (columns, rows of the sample).
    chosen: (rows of the table,), the ranks in the column that is cut.
    """
    for column in range(len(orders)):
        order, lefts = orders[column], 0
        placeholder, first = order[start], start + count_lowest(ranks[column], order[start:stop])
        for i in range(stop - 1, first - 1, -1):
            order[np.uint32(i + lefts)] = scratch[np.uint32(lefts)] = row = order[np.uint32(i)]
            lefts += chosen[row] <= cut
        for j in range(lefts):
            order[np.uint32(first + j)] = placeholder
        for j in range(lefts):
            order[np.uint32(middle - 1 - j)] = scratch[j]
