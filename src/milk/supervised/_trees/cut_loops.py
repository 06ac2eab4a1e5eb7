"""Finding the best of all the cuts of one column in one tree node. Rows whose rank is above the cut go right.

A cut's gain is the fall in impurity, multiplied by the node's weight. Throughout, `present` is the number of classes in
the node, and `total` is its weight.
"""

import math

import numpy as np

from milk._runtime.jit import inline
from milk._runtime.simd import (
    prefetch,
)
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.structures import NO_CUT, TIE, ClassSums

GINI, ENTROPY, ERRORS = range(3)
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
