"""Turning columns into ranks, which are all that a tree or a rank correlation needs.

Each value first becomes an integer key that sorts the same way. A column with few distinct values is then sorted by
counting. The others are sorted by NumPy. It sorts integers several times faster than it argsorts, so the lowest bits of
each key, those in `mask`, are replaced by the row's number.

Unless it is said otherwise, `values`, `ranks`, `keys` and `orders` are (columns, rows).
"""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Ints

_LARGEST = 2**63 - 1
FEW = 256  # the most distinct values that are sorted by counting


@compiled
def sortable(features: Floats, sources: Ints, nan_first_from: int, values: Ints) -> None:
    """Fill `values` with integers that sort as the features do.

    features: (rows, features).
    sources: (columns,), the feature of each column. NaN sorts last, or first in the columns from `nan_first_from` on.
    """
    for row in range(len(features)):
        for c in range(len(sources)):
            x = features[row, np.uint32(sources[c])] + 0.0  # which is never minus zero
            bits = np.float64(x).view(np.int64)
            missing = _LARGEST if c < nan_first_from else -_LARGEST
            values[c, row] = missing if x != x else bits ^ (bits >> 63 & _LARGEST)


@inline
def number_values(values: Ints, numbers: Ints, distinct: Ints, slots: Ints) -> int:
    """Number one column's distinct values in order of appearance. Return their count, or zero if there are too many.

    values, numbers: (rows,).
    distinct: (the most allowed,), which receives them.
    slots: a hash table with open addressing.
    """
    count = 0
    for i in range(len(slots)):
        slots[i] = -1
    for row in range(len(values)):
        value = values[row]
        hashed = np.uint64(value ^ value >> 32) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
        slot = np.uint32(hashed * np.uint64(len(slots)) >> np.uint64(32))
        while slots[slot] >= 0 and distinct[np.uint32(slots[slot])] != value:
            slot = np.uint32((slot + 1) % len(slots))
        if slots[slot] < 0:
            if count == len(distinct):
                return 0
            slots[slot], distinct[count], count = count, value, count + 1
        numbers[row] = slots[slot]
    return count


@inline
def counting_sort(ranks: Ints, ends: Ints, order: Ints) -> None:
    """Fill `order` with one column's rows, sorted by rank. `ends` is scratch space, (distinct ranks + 1,)."""
    for rank in range(len(ends)):
        ends[rank] = 0
    for row in range(len(ranks)):
        ends[ranks[row] + np.uint32(1)] += 1
    for rank in range(1, len(ends)):
        ends[rank] += ends[rank - 1]
    for row in range(len(ranks)):
        order[ends[ranks[row]]] = row
        ends[ranks[row]] += 1


@inline
def rank_indicator(values: Ints, ranks: Ints, orders: Ints, c: int) -> bool:
    """Rank column `c` if it has at most two values, and return whether it has. These loops vectorise."""
    low = high = values[0]
    for row in range(len(values)):
        low, high = min(low, values[row]), max(high, values[row])
    lows = highs = 0
    for row in range(len(values)):
        ranks[row] = values[row] != low
        lows, highs = lows + (values[row] == low), highs + (values[row] == high)
    if lows + highs < len(values):
        return False
    passed = 0  # rows of the higher value
    for row in range(len(ranks) if len(orders) else 0):
        orders[c, np.uint32(lows + passed if ranks[row] else row - passed)] = row
        passed += ranks[row]
    return True


@compiled
def rank_few(values: Ints, ranks: Ints, orders: Ints, done: Bools) -> None:
    """Rank each column that has few distinct values, and mark it in `done`. Fill `orders` too, unless it is empty."""
    most = min(FEW, values.shape[1] // 8 + 2)
    distinct, slots, places = np.empty(most, np.int64), np.empty(8 * most, np.int16), np.empty(most + 1, np.uint32)
    for c in range(len(values)):
        column = ranks[c]
        indicator = rank_indicator(values[c], column, orders, c)
        count = 0 if indicator else number_values(values[c], column, distinct, slots)
        done[c] = indicator or count > 0
        if count:
            for i in range(count):
                smaller = 0
                for j in range(count):
                    smaller += distinct[j] < distinct[i]
                places[i] = smaller
            for row in range(len(column)):
                column[row] = places[column[row]]
            if len(orders):
                counting_sort(column, places[: count + 1], orders[c])


@compiled
def rank_sorted(values: Ints, keys: Ints, mask: int, ranks: Ints) -> bool:
    """Reduce sorted `keys` to their row numbers, and fill `ranks`.

    Return whether `values` were really in order. They may not be, since the keys lack their lowest bits.
    """
    ordered = True
    for c in range(len(keys)):
        rank, last = 0, values[c, keys[c, 0] & mask]
        for i in range(keys.shape[1]):
            row = np.uint32(keys[c, i] & mask)
            rank += values[c, row] != last
            ordered &= values[c, row] >= last
            keys[c, i], ranks[c, row], last = row, rank, values[c, row]
    return ordered


@compiled
def correlate_ranks(ranks: Ints, orders: Ints, codes: Ints, class_squares: Floats, scores: Floats) -> None:
    """Fill `scores` (columns,) with each column's largest squared rank correlation with any one class.

    codes: (rows,).
    class_squares: (classes,), the centred sum of squares of each class's indicator.
    """
    sums, rows = np.empty(len(class_squares)), len(codes)
    for c in range(len(scores)):
        column, order, squares, start, best = ranks[c], orders[c], 0.0, 0, 0.0
        for code in range(len(sums)):
            sums[code] = 0
        for stop in range(1, rows + 1):
            if stop == rows or column[order[stop]] != column[order[start]]:
                centred = (start + stop - rows) / 2  # tied rows share the mean of their places
                for i in range(start, stop):
                    sums[codes[order[i]]] += centred
                squares, start = squares + (stop - start) * centred * centred, stop
        for code in range(len(sums)):
            best = max(best, sums[code] * sums[code] / class_squares[code])
        scores[c] = best / squares if squares else 0.0
