"""Where to cut one column of one tree node. Rows whose rank is above the cut go right.

Both searches give the cut and its gain: the fall in impurity, times the node's weight.
"""

import math
from typing import NamedTuple

import numpy as np

from milk._runtime.jit import inline
from milk._runtime.simd import (
    PART,
    Vector,
    convert,
    fma,
    lane,
    lane_numbers,
    lanes,
    largest,
    load,
    load_part,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    where,
)
from milk._runtime.simd import total as lane_total
from milk._runtime.types import Floats, Ints

GINI, ENTROPY, ERRORS = range(3)
NO_CUT = -math.inf  # the gain of a constant column
TIE = 1e-12  # gains closer than this share of the node's weight are equal, and the first is kept
ALL_CUTS = 32  # up to so many, `lane_cut` tries them all,
SPREAD_CUTS = 16  # and beyond that, so many
CACHED_ROWS = 100_000  # in a table, beyond which `exact_cut` fetches each row
AHEAD = 16  # so many turns before it is needed
LIGHTEST = 1e-15  # weight whose square float32 can hold, where the heaviest is 1


class Tally(NamedTuple):
    """A node's rows, which are in order of class, summed up."""

    classes: Ints  # those present
    bounds: Ints  # between the rows of one and the next, with zero first
    totals: Floats  # the weight of each class, by its code
    left: Floats  # and how much of that lies on each side of a cut
    right: Floats


class Lanes(NamedTuple):
    """Scratch space for `lane_cut`, in float32."""

    ranks: Floats  # of the node's rows
    weights: Floats
    left: Floats  # `PART` lanes for each class


@inline
def x_log_x(x: float, table: Floats) -> float:
    """x·log(x). Where every weight is 1, `table` holds it for every count."""
    if len(table):
        return table[np.uint32(x)]  # type: ignore[no-any-return]
    return x * math.log(x) if x > 0 else 0.0


@inline
def impurity(criterion: int, weights: Floats, classes: Ints, table: Floats) -> float:
    """The impurity of rows with these class `weights`, times their total."""
    total = terms = heaviest = 0.0
    if criterion == ENTROPY:
        for j in range(len(classes)):
            total += weights[classes[j]]
            terms += x_log_x(weights[classes[j]], table)
        return x_log_x(total, table) - terms
    for j in range(len(classes)):
        weight = max(weights[classes[j]], 0.0)
        total, terms, heaviest = total + weight, terms + weight * weight, max(heaviest, weight)
    gini = total - terms / total if total > 0 else 0.0
    # Most cuts leave the errors as they were. A trace of Gini's index decides among those.
    return gini if criterion == GINI else total - heaviest + 1e-8 * gini


@inline
def steepest(criterion: int, total: float, lightest: float) -> float:
    """The most that a gain can rise as a unit of weight crosses the cut."""
    return 1 + math.log(total / lightest) if criterion == ENTROPY else 2.0


@inline
def within_run(ranks: Ints, order: Ints, codes: Ints, i: int) -> bool:
    """Whether the cut before place `i` parts two untied rows of one class. It cannot win (Fayyad and Irani, 1992)."""
    before, after = order[np.uint32(i - 1)], order[np.uint32(i)]
    earlier, later = order[np.uint32(i - 2)], order[np.uint32(min(i + 1, len(order) - 1))]
    return (codes[before] == codes[after]) & (ranks[earlier] != ranks[before]) & (ranks[later] != ranks[after])  # type: ignore[no-any-return]


@inline
def gini_ceiling(total: float, parent: float, moved: float, squares: float, products: float) -> float:
    """A little more than Gini's gain, without a pass over the classes.

    `squares` sums each class's weight on the right times itself, and `products` times the class's total.
    """
    share, left = moved / total, total - moved
    excess = squares - 2 * share * products + moved * moved * (1 - parent / total + 1e-7)
    return excess / (share * left) if left > 1e-4 * total and moved > 1e-100 else math.inf


@inline
def exact_cut(
    ranks: Ints,
    order: Ints,
    codes: Ints,
    weights: Floats,
    tally: Tally,
    present: int,
    criterion: int,
    slope: float,
    table: Floats,
    floor: float,
    min_leaf: int,
) -> tuple[float, int]:
    """The best cut, if its gain beats `floor`, by moving rows to the right from the end of their sorted `order`.

    Moving a unit of weight raises the gain by at most `slope`. So after a poor cut many more can be passed over,
    and after the first good column, most are.
    """
    lowest = ranks[order[0]]
    if lowest == ranks[order[len(order) - 1]]:
        return NO_CUT, 0
    classes, left, right, total = tally.classes[:present], tally.left, tally.right, 0.0
    for code in classes:
        right[code], total = 0.0, total + tally.totals[code]
    parent = impurity(criterion, tally.totals, classes, table)
    best, cut, screened = floor, 0, criterion == GINI and present > 4
    moved = hopeless = squares = products = 0.0
    last = len(order) - min_leaf  # the most rows that may go left
    for i in range(len(order) - 1, min_leaf - 1, -1):
        row = order[np.uint32(i)]
        code, weight = codes[row], weights[row]
        if screened:
            squares, products = squares + weight * (2 * right[code] + weight), products + weight * tally.totals[code]
        right[code] += weight
        moved += weight
        if moved < hopeless or i > last:
            continue
        if len(ranks) > CACHED_ROWS:
            soon = order[np.uint32(max(i - AHEAD, 0))]
            prefetch(codes, soon)
            prefetch(weights, soon)
            prefetch(ranks, soon)
        if ranks[row] == lowest:
            break
        below = ranks[order[np.uint32(i - 1)]]
        if below == ranks[row] or (below != lowest and min_leaf < i < last and within_run(ranks, order, codes, i)):
            continue
        gain = gini_ceiling(total, parent, moved, squares, products) if screened else math.inf
        if gain > best:
            for code in classes:
                left[code] = tally.totals[code] - right[code]
            gain = parent - impurity(criterion, left, classes, table) - impurity(criterion, right, classes, table)
            if gain > best + TIE * total:
                best, cut = gain, below
        hopeless = moved + (best - gain) / slope
        if hopeless > total:
            break
    return best, cut


@inline
def weight_up_to(cuts: Vector, space: Lanes, start: int, stop: int) -> Vector:
    """How much of these rows' weight is left of the cut in each lane: no sorting, and no branch to mispredict."""
    even = odd = 0 * cuts  # two sums, so that neither waits for its last addition
    for i in range(start, stop - 1, 2):
        even = where(cuts >= space.ranks[np.uint32(i)], even + space.weights[np.uint32(i)], even)
        odd = where(cuts >= space.ranks[np.uint32(i + 1)], odd + space.weights[np.uint32(i + 1)], odd)
    last, unpaired = np.uint32(stop - 1), np.float32((stop - start) & 1)
    return where(cuts >= space.ranks[last], even + space.weights[last] * unpaired, even) + odd


@inline
def weight_up_to_first(cuts: Vector, space: Lanes, start: int, stop: int) -> Vector:
    """`weight_up_to` where only the first cut matters, as in a column of two values. The lanes take a row each."""
    cut, sums = lane(cuts, 0), splat(space.ranks, 0)
    for i in range(start, stop, lanes(space.ranks)):
        left = (load(space.ranks, i) <= cut) & (lane_numbers(space.ranks) < stop - i)
        sums += where(left, load(space.weights, i), 0)
    return 0 * cuts + lane_total(sums)


@inline
def gini_gains(cuts: Vector, only_first: bool, tally: Tally, present: int, total: float, space: Lanes) -> Vector:
    """The gain of the cut in each lane."""
    on_left = squares = 0 * cuts
    for j in range(present):
        start, stop = tally.bounds[j], tally.bounds[j + 1]
        left = weight_up_to_first(cuts, space, start, stop) if only_first else weight_up_to(cuts, space, start, stop)
        store(space.left, (j, 0), left)
        on_left += left
    share = on_left * (1 / total)
    for j in range(present):  # Gini's gain as a sum of squares, in which little cancels
        excess = fma(share, -tally.totals[tally.classes[j]], load_part(space.left, (j, 0), PART))
        squares = fma(excess, excess, squares)
    return squares / (on_left * maximum(1 - share, 1e-6))


@inline
def perfect_gain(tally: Tally, present: int, total: float) -> float:
    """A hair less than Gini's gain from leaving both sides pure, which takes a node of two classes."""
    first, second = tally.totals[tally.classes[0]], tally.totals[tally.classes[1]]
    return (2 - 2e-6) * first * second / total if present == 2 else math.inf


@inline
def gather(ranks: Ints, rows: Ints, gathered: Floats) -> tuple[float, float]:
    """Copy the rows' ranks, with the first again as padding, and give the lowest and the highest."""
    least = most = ranks[rows[0]]
    low = high = splat(gathered, least)
    store(gathered, len(rows), low)
    if len(rows) <= ALL_CUTS:  # a vector would have to wait for these few copies to reach the cache
        for i in range(len(rows)):
            gathered[i] = rank = ranks[rows[i]]
            least, most = min(least, rank), max(most, rank)
        return np.float32(least), np.float32(most)  # type: ignore[return-value]
    for i in range(len(rows)):
        gathered[i] = ranks[rows[i]]
    for i in range(0, len(rows), lanes(gathered)):
        low, high = minimum(low, load(gathered, i)), maximum(high, load(gathered, i))
    return smallest(low), largest(high)


@inline
def kth_lowest(ranks: Floats, k: int, low: float, high: float) -> float:
    """The k-th lowest of `ranks`, which are whole numbers from `low` to `high`, by bisection."""
    while low < high:
        middle, count = np.float32((int(low) + int(high)) // 2), 0
        for i in range(len(ranks)):
            count += ranks[i] <= middle
        low, high = (low, middle) if count >= k else (middle + np.float32(1), high)  # type: ignore[assignment]
    return low


@inline
def lane_cut(
    ranks: Ints, rows: Ints, tally: Tally, present: int, total: float, space: Lanes, min_leaf: int
) -> tuple[float, int]:
    """The best cut by Gini's index, trying one in each of `PART` lanes. More lanes would idle in most nodes.

    If the node has at most `ALL_CUTS` rows, or spans no more ranks, no cut is missed. Otherwise `SPREAD_CUTS`
    are evenly spread over its ranks.
    """
    low, high = gather(ranks, rows, space.ranks)
    if min_leaf > 1:  # a cut from `low` up to `high` leaves that many rows on each side
        low = kth_lowest(space.ranks[: len(rows)], min_leaf, low, high)
        high = kth_lowest(space.ranks[: len(rows)], len(rows) + 1 - min_leaf, low, high)
    best, cut, span = NO_CUT, 0, int(high - low)
    at_rows, count, stride = len(rows) < span, min(len(rows), span), 1.0
    if count > ALL_CUTS:
        at_rows, count, stride = False, SPREAD_CUTS, span / SPREAD_CUTS
    steps, only_first = convert(lane_numbers(tally.totals), space.ranks), span == 1 and len(rows) > 16
    for first in range(0, count, PART):
        cuts = load_part(space.ranks, first, PART) if at_rows else fma(steps + first, stride, low)
        gains = gini_gains(cuts, only_first, tally, present, total, space)
        gains = where((cuts >= low) & (cuts < high), gains, NO_CUT)
        gain = largest(gains)
        place = int(smallest(where(gains == gain, cuts, high)))
        if gain > best:
            best, cut = gain, place
    return best, cut
