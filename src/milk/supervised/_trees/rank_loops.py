"""Turning columns into ranks, which is all that a tree, or a rank correlation, needs to know of them.

Each value becomes an integer that sorts as it does. A column with few distinct values is then sorted by counting.
For the others, NumPy sorts integers several times faster than it argsorts, so the lowest bits of each, those of
`mask`, are replaced by its row.
"""

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.types import Bools, Floats, Ints

_LARGEST = 2**63 - 1
FEW = 256  # distinct values


@kernel
def sortable(features: Floats, sources: Ints, twins_from: int, values: Ints) -> None:
    """Fill a row of `values` for each of `sources`. NaN sorts last, or first from `twins_from` on."""
    for row in range(len(features)):
        for c in range(len(sources)):
            x = features[row, np.uint32(sources[c])] + 0.0  # which is never minus zero
            bits = np.float64(x).view(np.int64)
            missing = _LARGEST if c < twins_from else -_LARGEST
            values[c, row] = missing if x != x else bits ^ (bits >> 63 & _LARGEST)


@inline
def number_values(values: Ints, numbers: Ints, distinct: Ints, slots: Ints) -> int:
    """Number the distinct values as they come, and count them. Give zero if `distinct` has too little room."""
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
    """Put the rows in `order` of rank. `ends` is scratch space, one longer than there are ranks."""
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
    """`rank_few` for column `c`, if it has at most two values. These need no table, and their loops vectorise."""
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


@kernel
def rank_few(values: Ints, ranks: Ints, orders: Ints, done: Bools) -> None:
    """Rank each column that has few distinct values, put its rows in order if `orders` has room, and mark it `done`."""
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


@kernel
def rank_sorted(values: Ints, keys: Ints, mask: int, ranks: Ints) -> bool:
    """Cut sorted `keys` down to their rows, and number each column's distinct values.

    Say whether the values were in order, which the bits that the rows replaced may have spoilt.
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


@kernel
def correlate_ranks(ranks: Ints, orders: Ints, codes: Ints, spreads: Floats, scores: Floats) -> None:
    """Each column's largest squared correlation with a class, given the sum of squares of each class's indicator."""
    sums, rows = np.empty(len(spreads)), len(codes)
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
            best = max(best, sums[code] * sums[code] / spreads[code])
        scores[c] = best / squares if squares else 0.0
