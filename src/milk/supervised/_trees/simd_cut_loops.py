"""Finding where to cut one column of a forest's node, by trying a cut in each SIMD lane, without sorting.

Cuts, gains, `present` and `total` are as in `cut_loops`.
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
    smallest,
    splat,
    store,
    where,
)
from milk._runtime.simd import total as lane_total
from milk._runtime.simd_logarithm import log
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.cut_loops import ENTROPY, GINI, impurity
from milk.supervised._trees.structures import MIN_WEIGHT, NO_CUT, ClassSums, LaneBuffers, Rules
from milk.supervised._trees.variance_loops import variance_gains

ALL_CUTS = 32  # `simd_cut` tries every cut if there are at most this many
SPREAD_CUTS = 16  # and otherwise this many, evenly spread
_TINY = 1e-30  # stands in for zero in a logarithm or a divisor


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
def class_gains(
    cuts: Vector, only_first: bool, criterion: int, sums: ClassSums, present: int, total: float, buffers: LaneBuffers
) -> Vector:
    """The gain of the cut in each lane."""
    on_left = 0 * cuts
    for j in range(present):
        start, stop = sums.bounds[j], sums.bounds[j + 1]
        left = (
            weight_up_to_first(cuts, buffers, start, stop) if only_first else weight_up_to(cuts, buffers, start, stop)
        )
        store(buffers.left, (j, 0), left)
        on_left += left
    if criterion == ENTROPY:
        return _entropy_gains(buffers.left, on_left, sums, present, total)
    gini = _gini_gains(buffers.left, on_left, sums, present, total)
    # Most cuts leave the errors as they were. A small multiple of the Gini gain breaks those ties.
    return gini if criterion == GINI else fma(gini, 1e-4, _fewer_errors(buffers.left, sums, present))


@inline
def _gini_gains(lefts: Floats, on_left: Vector, sums: ClassSums, present: int, total: float) -> Vector:
    """As a sum of squares, in which little cancels. `lefts` (present, PART) adds up to `on_left`."""
    share, squares = on_left * (1 / total), 0 * on_left
    for j in range(present):
        excess = fma(share, -sums.totals[sums.classes[j]], load_part(lefts, (j, 0), PART))
        squares = fma(excess, excess, squares)
    return squares / (on_left * maximum(1 - share, 1e-6))


@inline
def _entropy_gains(lefts: Floats, on_left: Vector, sums: ClassSums, present: int, total: float) -> Vector:
    """As the mutual information of class and side: the sum of each weight times the log of its ratio to chance."""
    per_left, per_right = total / maximum(on_left, _TINY), total / maximum(total - on_left, 1e-6 * total)
    gains = 0 * on_left
    for j in range(present):
        left, both = load_part(lefts, (j, 0), PART), sums.totals[sums.classes[j]] + MIN_WEIGHT
        right = maximum(both - left, 0)
        gains = fma(left, log(maximum(left * (1 / both) * per_left, _TINY)), gains)
        gains = fma(right, log(maximum(right * (1 / both) * per_right, _TINY)), gains)
    return gains


@inline
def _fewer_errors(lefts: Floats, sums: ClassSums, present: int) -> Vector:
    """How much more weight the two sides' majorities have than the node's."""
    on_left = on_right = 0 * load_part(lefts, (0, 0), PART)
    majority = 0.0
    for j in range(present):
        left, both = load_part(lefts, (j, 0), PART), sums.totals[sums.classes[j]]
        on_left, on_right, majority = maximum(left, on_left), maximum(both - left, on_right), max(both, majority)
    return on_left + on_right - majority


@inline
def perfect_gain(rules: Rules, sums: ClassSums, present: int) -> float:
    """Slightly less than the gain of a cut that leaves both sides pure. With three classes, none does."""
    if present > 2:
        return math.inf
    return 0.999999 * impurity(rules.criterion, sums.totals, sums.classes[:2], rules.table)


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
    rules: Rules,
) -> tuple[float, int]:
    """Find the best cut by the criterion, or for `targets` the squared error, trying one in each of `PART` lanes.

    If the node has at most `ALL_CUTS` rows, or spans no more ranks than that, every cut is tried. Otherwise
    `SPREAD_CUTS` cuts are spread evenly over its ranks.

    ranks: (rows of the table,).
    rows: (rows of the node,), sorted by class.
    """
    (low, high), min_leaf = gather(ranks, rows, buffers.ranks), rules.min_leaf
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
            gains = class_gains(cuts, only_first, rules.criterion, sums, present, total, buffers)
        else:
            gains = variance_gains(cuts, len(rows), total, buffers)
        gains = where((cuts >= low) & (cuts < high), gains, NO_CUT)
        gain = largest(gains)
        place = int(smallest(where(gains == gain, cuts, high)))
        if gain > best:
            best, cut = gain, place
    return best, cut
