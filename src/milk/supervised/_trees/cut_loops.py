"""Finding where to cut one column of one tree node. Rows whose rank is above the cut go right.

`exact_cut` tries every cut, and `simd_cut` tries several at once without sorting. Both return the gain and the cut.
The gain is the fall in impurity, multiplied by the node's weight. Throughout, `present` is the number of classes in the
node, and `total` is its weight.
"""

import math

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
from milk.supervised._trees.structures import NO_CUT, TIE, ClassSums, LaneBuffers
from milk.supervised._trees.variance_loops import variance_gains

GINI, ENTROPY, ERRORS = range(3)
ALL_CUTS = 32  # `simd_cut` tries every cut if there are at most this many
SPREAD_CUTS = 16  # and otherwise this many, evenly spread
CACHED_ROWS = 100_000  # a table of more rows is not in the cache, so `exact_cut` prefetches
PREFETCH_AHEAD = 16  # how many iterations before it is needed a row is prefetched


@inline
def x_log_x(x: float, table: Floats) -> float:
    """x·log(x). If every row weighs 1, it is looked up in `table`, (rows + 1,), which is otherwise empty."""
    if len(table):
        return table[np.uint32(x)]  # type: ignore[no-any-return]
    return x * math.log(x) if x > 0 else 0.0


@inline
def impurity(criterion: int, weights: Floats, classes: Ints, table: Floats) -> float:
    """The impurity of a set of rows, multiplied by its weight. `weights[code]` is given for each of `classes`."""
    total = terms = majority = 0.0
    if criterion == ENTROPY:
        for j in range(len(classes)):
            total += weights[classes[j]]
            terms += x_log_x(weights[classes[j]], table)
        return x_log_x(total, table) - terms
    for j in range(len(classes)):
        weight = max(weights[classes[j]], 0.0)
        total, terms, majority = total + weight, terms + weight * weight, max(majority, weight)
    gini = total - terms / total if total > 0 else 0.0
    # Most cuts leave the errors as they were. A tiny multiple of the Gini index breaks those ties.
    return gini if criterion == GINI else total - majority + 1e-8 * gini


@inline
def max_slope(criterion: int, total: float, min_weight: float) -> float:
    """The most that the gain can rise when one unit of weight crosses the cut."""
    return 1 + math.log(total / min_weight) if criterion == ENTROPY else 2.0


@inline
def within_run(ranks: Ints, order: Ints, codes: Ints, i: int) -> bool:
    """Whether the cut before `order[i]` separates two untied rows of the same class.

    Such a cut is never the best (Fayyad and Irani, 1992).
    """
    before, after = order[np.uint32(i - 1)], order[np.uint32(i)]
    earlier, later = order[np.uint32(i - 2)], order[np.uint32(min(i + 1, len(order) - 1))]
    return (codes[before] == codes[after]) & (ranks[earlier] != ranks[before]) & (ranks[later] != ranks[after])  # type: ignore[no-any-return]


@inline
def gini_upper_bound(total: float, parent: float, moved: float, squares: float, products: float) -> float:
    """An upper bound on the Gini gain that needs no loop over the classes.

    `parent` is the node's impurity, and `moved` the weight on the right. With r for a class's weight on the right and
    t for its total, `squares` is Σ r² and `products` is Σ r·t.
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
    sums: ClassSums,
    present: int,
    criterion: int,
    slope: float,
    table: Floats,
    to_beat: float,
    min_leaf: int,
) -> tuple[float, int]:
    """Find the best cut, if its gain exceeds `to_beat`, by moving rows to the right side one at a time.

    Moving one unit of weight raises the gain by at most `slope`. So the cuts after a poor one can be skipped, and
    once a good column has been found, most are.

    ranks, codes, weights: (rows of the table,).
    order: (rows of the node,), sorted by rank.
    """
    lowest = ranks[order[0]]
    if lowest == ranks[order[len(order) - 1]]:
        return NO_CUT, 0
    classes, left, right, total = sums.classes[:present], sums.left, sums.right, 0.0
    for code in classes:
        right[code], total = 0.0, total + sums.totals[code]
    parent = impurity(criterion, sums.totals, classes, table)
    best, cut, screened = to_beat, 0, criterion == GINI and present > 4
    moved = skip_until = squares = products = 0.0
    last = len(order) - min_leaf  # the most rows that may go left
    for i in range(len(order) - 1, min_leaf - 1, -1):
        row = order[np.uint32(i)]
        code, weight = codes[row], weights[row]
        if screened:
            squares, products = squares + weight * (2 * right[code] + weight), products + weight * sums.totals[code]
        right[code] += weight
        moved += weight
        if moved < skip_until or i > last:
            continue
        if len(ranks) > CACHED_ROWS:
            upcoming = order[np.uint32(max(i - PREFETCH_AHEAD, 0))]
            prefetch(codes, upcoming)
            prefetch(weights, upcoming)
            prefetch(ranks, upcoming)
        if ranks[row] == lowest:
            break
        below = ranks[order[np.uint32(i - 1)]]
        if below == ranks[row] or (below != lowest and min_leaf < i < last and within_run(ranks, order, codes, i)):
            continue
        gain = gini_upper_bound(total, parent, moved, squares, products) if screened else math.inf
        if gain > best:
            for code in classes:
                left[code] = sums.totals[code] - right[code]
            gain = parent - impurity(criterion, left, classes, table) - impurity(criterion, right, classes, table)
            if gain > best + TIE * total:
                best, cut = gain, below
        skip_until = moved + (best - gain) / slope
        if skip_until > total:
            break
    return best, cut


@inline
def weight_up_to(cuts: Vector, buffers: LaneBuffers, start: int, stop: int) -> Vector:
    """The weight of the rows from `start` to `stop` that is left of each lane's cut, found without branches."""
    even = odd = 0 * cuts  # two sums, so that neither waits for its last addition
    for i in range(start, stop - 1, 2):
        even = where(cuts >= buffers.ranks[np.uint32(i)], even + buffers.weights[np.uint32(i)], even)
        odd = where(cuts >= buffers.ranks[np.uint32(i + 1)], odd + buffers.weights[np.uint32(i + 1)], odd)
    last, unpaired = np.uint32(stop - 1), np.float32((stop - start) & 1)
    return where(cuts >= buffers.ranks[last], even + buffers.weights[last] * unpaired, even) + odd


@inline
def weight_up_to_first(cuts: Vector, buffers: LaneBuffers, start: int, stop: int) -> Vector:
    """`weight_up_to` for the first cut alone, as in a column of two values. Here each lane takes one row."""
    cut, sums = lane(cuts, 0), splat(buffers.ranks, 0)
    for i in range(start, stop, lanes(buffers.ranks)):
        left = (load(buffers.ranks, i) <= cut) & (lane_numbers(buffers.ranks) < stop - i)
        sums += where(left, load(buffers.weights, i), 0)
    return 0 * cuts + lane_total(sums)


@inline
def gini_gains(
    cuts: Vector, only_first: bool, sums: ClassSums, present: int, total: float, buffers: LaneBuffers
) -> Vector:
    """The Gini gain of the cut in each lane."""
    on_left = squares = 0 * cuts
    for j in range(present):
        start, stop = sums.bounds[j], sums.bounds[j + 1]
        left = (
            weight_up_to_first(cuts, buffers, start, stop) if only_first else weight_up_to(cuts, buffers, start, stop)
        )
        store(buffers.left, (j, 0), left)
        on_left += left
    share = on_left * (1 / total)
    for j in range(present):  # Gini's gain as a sum of squares, in which little cancels
        excess = fma(share, -sums.totals[sums.classes[j]], load_part(buffers.left, (j, 0), PART))
        squares = fma(excess, excess, squares)
    return squares / (on_left * maximum(1 - share, 1e-6))


@inline
def perfect_gain(sums: ClassSums, present: int, total: float) -> float:
    """Slightly less than the Gini gain of a cut that leaves both sides pure. With three classes, none does."""
    first, second = sums.totals[sums.classes[0]], sums.totals[sums.classes[1]]
    return (2 - 2e-6) * first * second / total if present == 2 else math.inf


@inline
def gather(ranks: Ints, rows: Ints, gathered: Floats) -> tuple[float, float]:
    """Copy `ranks[rows]` into `gathered`, pad it with the first of them, and return the lowest and the highest."""
    least = most = ranks[rows[0]]
    low = high = splat(gathered, least)
    store(gathered, len(rows), low)
    if len(rows) <= ALL_CUTS:  # a vector load would stall until these few stores were complete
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
def simd_cut(
    ranks: Ints,
    rows: Ints,
    targets: Floats | None,
    sums: ClassSums,
    present: int,
    total: float,
    buffers: LaneBuffers,
    min_leaf: int,
) -> tuple[float, int]:
    """Find the best cut by the Gini index, or for `targets` the squared error, trying one in each of `PART` lanes.

    If the node has at most `ALL_CUTS` rows, or spans no more ranks than that, every cut is tried. Otherwise
    `SPREAD_CUTS` cuts are spread evenly over its ranks.

    ranks: (rows of the table,).
    rows: (rows of the node,), sorted by class.
    """
    low, high = gather(ranks, rows, buffers.ranks)
    if min_leaf > 1:  # a cut from `low` up to `high` leaves that many rows on each side
        low = kth_lowest(buffers.ranks[: len(rows)], min_leaf, low, high)
        high = kth_lowest(buffers.ranks[: len(rows)], len(rows) + 1 - min_leaf, low, high)
    best, cut, span = NO_CUT, 0, int(high - low)
    at_rows, count, stride = len(rows) < span, min(len(rows), span), 1.0
    if count > ALL_CUTS:
        at_rows, count, stride = False, SPREAD_CUTS, span / SPREAD_CUTS
    steps, only_first = convert(lane_numbers(sums.totals), buffers.ranks), span == 1 and len(rows) > 16
    for first in range(0, count, PART):
        cuts = load_part(buffers.ranks, first, PART) if at_rows else fma(steps + first, stride, low)
        if targets is None:
            gains = gini_gains(cuts, only_first, sums, present, total, buffers)
        else:
            gains = variance_gains(cuts, len(rows), total, buffers)
        gains = where((cuts >= low) & (cuts < high), gains, NO_CUT)
        gain = largest(gains)
        place = int(smallest(where(gains == gain, cuts, high)))
        if gain > best:
            best, cut = gain, place
    return best, cut
