"""Turning columns into ranks, which is all that a tree needs to know of them."""

from milk._kernels.jit import borrowing_kernel
from milk._kernels.types import Floats, Ints


@borrowing_kernel
def rank_sorted(columns: Floats, orders: Ints, ranks: Ints, limit: int) -> None:
    """Number each column's distinct values, given its order. If there are over `limit`, neighbours share a rank."""
    for c in range(len(columns)):
        values, order = columns[c], orders[c]
        distinct = 1
        for i in range(1, len(order) if len(order) > limit else 0):
            distinct += values[order[i]] != values[order[i - 1]]
        rank, step, last = 0.0, min(1.0, limit / distinct), values[order[0]]
        for row in order:
            rank += step * (values[row] != last)
            ranks[c, row], last = rank, values[row]
