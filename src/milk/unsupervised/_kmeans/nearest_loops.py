"""Each row's nearest centroid, for one panel of rows at a time. The answer is that of a search in float64.

The centroids are stored in groups of equal size, and a search covers the groups listed in `Workspace.groups`.
`points` is always the data, of shape (rows, columns).
"""

import math
from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import (
    INFINITY,
    Screen,
    exact_distance,
    gather_panel,
    in_range,
    screened_products,
    upper_bounds,
)
from milk._numeric.distances.tiles import PRODUCT_ROWS
from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import LANES, Vector, fma, lane_bits, lowest_bit, maximum, minimum, splat, store, where
from milk._runtime.types import Floats, Ints

ROUND_UP, ROUND_DOWN = (
    np.float32(1 + 2**-22),
    np.float32(1 - 2**-22),
)  # factors that keep a bound valid in spite of rounding
WINNERS, RUNNERS_UP, _LIMITS = range(3)  # the rows of `Workspace.tile` in which a search leaves its results

_AHEAD = 32  # how many columns in advance a panel is prefetched
_TIE = 1 + 1e-12  # squared distances within this ratio count as tied when clusters are balanced


class Centroids(NamedTuple):
    """The centroids, in an order in which each run of `group_size` is a group.

    exact: (k, columns), in float64.
    numbers: (k,), the number by which the caller knows each. The lower number wins a tie.
    rows, norms: (k + group_size, columns) and (k + group_size,), the screened centroids and their squared lengths. They
        are padded with centroids of infinite length.
    drifts: (k,), how far each last moved, in screened units.
    """

    exact: Floats
    numbers: Ints
    rows: Floats
    norms: Floats
    drifts: Floats
    group_size: int


class Workspace(NamedTuple):
    """One thread's scratch arrays.

    panels: (1, columns + 1, LANES), the screened rows being searched for.
    tile: (PART, LANES), scratch for transposing, and then a search's results.
    lowest: (groups, LANES), the lowest score in each group that was searched.
    rows: (LANES,), the row numbers of the panel.
    groups: (groups,), the groups to search.
    members: (at least k,), the centroids of those groups.
    ties: (LANES,), zero unless a row is tied. Bit j % 64 is then set for each centroid j that shares the tie.
    """

    panels: Floats
    tile: Floats
    lowest: Floats
    rows: Ints
    groups: Ints
    members: Ints
    ties: Ints


@compiled_fastmath
def move_centroids(screen: Screen, centroids: Centroids, targets: Floats, start: int, stop: int) -> None:
    """Move centroids `start` to `stop` to their rows of `targets` (k, columns), and record their drifts."""
    exact, rows, centre, scales = centroids.exact, centroids.rows, screen.centre, screen.scales
    for j in range(start, stop):
        drift = norm = 0.0
        for f in range(exact.shape[1]):
            target = np.float64(targets[j, f])
            step, coordinate = (target - exact[j, f]) * scales[f], (target - centre[f]) * scales[f]
            exact[j, f], rows[j, f] = target, coordinate
            drift, norm = drift + step * step, norm + coordinate * coordinate
        centroids.norms[j], centroids.drifts[j] = norm, math.sqrt(drift) * ROUND_UP


@compiled
def label_rows(
    screen: Screen,
    points: Floats,
    centroids: Centroids,
    work: Workspace,
    labels: Ints,
    start: int,
    stop: int,
    ties: Ints,
) -> bool:
    """Fill `labels[start:stop]` by searching every group. Return whether all rows were within the screen's range.

    ties: (rows,), or empty if not wanted. It gets each row's entry of `Workspace.ties`.
    """
    groups = -(-len(centroids.exact) // centroids.group_size)
    only = len(work.panels) - 1  # a literal 0 would make Numba compile the callees again
    for group in range(groups):
        work.groups[group] = group
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            work.rows[lane] = min(first + lane, stop - 1)
        norms = gather_panel(screen, points, work.rows, work.tile, work.panels, only)
        if not in_range(norms):
            return False
        search_panel(screen, points, work.rows, work.panels, only, norms, centroids, work, groups)
        for lane in range(min(LANES, stop - first)):
            labels[np.uint64(first + lane)] = work.tile[WINNERS, lane]
        for lane in range(min(LANES, stop - first) if len(ties) else 0):
            ties[first + lane], work.ties[lane] = work.ties[lane], 0
    return True


@compiled
def balance_ties(weights: Floats, points: Floats, centroids: Centroids, labels: Ints, ties: Ints, sizes: Ints) -> None:
    """Move each tied row to the smallest cluster so far, among those whose centroids are nearest to it.

    On categories or a lattice, half the rows can be tied between the starting centroids. If the first centroid won
    every tie, the clusters would start with very unequal sizes, and end at a higher cost.

    labels, ties: (rows,), from `label_rows`.
    sizes: (k,), scratch.
    """
    numbers = centroids.numbers
    for j in range(len(sizes)):
        sizes[j] = 0
    for i in range(len(labels)):
        sizes[np.uint64(labels[i])] += not ties[i]
    for i in range(len(labels)):
        if not ties[i]:
            continue
        best, bits = labels[i], ties[i]
        limit = exact_distance(weights, points, i, centroids.exact, best) * _TIE
        while bits:
            for j in range(lowest_bit(bits), len(sizes), 64):
                smaller = sizes[j] < sizes[best] or (sizes[j] == sizes[best] and numbers[j] < numbers[best])
                if smaller and exact_distance(weights, points, i, centroids.exact, j) < limit:
                    best = j
            bits &= bits - 1
        labels[i] = best
        sizes[best] += 1


@inline
def search_panel(
    screen: Screen,
    points: Floats,
    rows: Ints,
    panels: Floats,
    p: int,
    norms: Vector,
    centroids: Centroids,
    work: Workspace,
    groups: int,
) -> Vector:
    """Search the first `groups` of `work.groups` for the `rows` in panel `p`, and return their lowest scores.

    The scores leave out the rows' own squared `norms`. `work.tile[WINNERS]` gets the nearest centroids, and
    `work.tile[RUNNERS_UP]` a lower bound on every other centroid's score. In a near tie that is the lowest score.
    """
    size, count, members = centroids.group_size, 0, work.members
    for slot in range(groups):
        for member in range(size):
            members[np.uint64(count + member)] = work.groups[slot] * size + member
        count += size
    for spare in range(PRODUCT_ROWS):
        members[np.uint64(count + spare)] = len(centroids.exact)
    best = second = winners = lowest = splat(panels, INFINITY)
    slot, left = 0, size
    for first in range(0, count, PRODUCT_ROWS):
        chosen = members[np.uint64(first) :]
        products = screened_products(
            panels, p, centroids.rows, (chosen[0], chosen[1], chosen[2], chosen[3], chosen[4], chosen[5]), None, _AHEAD
        )
        for offset in range(PRODUCT_ROWS):
            scores = fma(products[offset], -2, centroids.norms[chosen[offset]])
            second = minimum(second, maximum(best, scores))
            winners = where(scores < best, np.float32(chosen[offset]), winners)
            best, lowest, left = minimum(scores, best), minimum(scores, lowest), left - 1
            if not left:
                store(work.lowest, (slot, 0), lowest)
                slot, left, lowest = slot + 1, size, splat(panels, INFINITY)
    # Bound the winner's true distance, and then the score of any centroid that is as near.
    limits = upper_bounds(screen, norms, upper_bounds(screen, norms, best + norms)) - norms
    store(work.tile, (WINNERS, 0), winners)
    store(work.tile, (RUNNERS_UP, 0), where(second <= limits, best, second))
    near_ties = lane_bits(second <= limits)
    if near_ties:
        store(work.tile, (_LIMITS, 0), limits)
        _resolve_ties(screen, points, rows, centroids, work, groups, near_ties)
    return best


@compiled
def _resolve_ties(
    screen: Screen, points: Floats, rows: Ints, centroids: Centroids, work: Workspace, groups: int, near_ties: int
) -> None:
    """Decide the lanes in the bit mask `near_ties` by exact distances, and fill their `work.ties`."""
    size, numbers = centroids.group_size, centroids.numbers
    while near_ties:
        lane, near_ties = lowest_bit(near_ties), near_ties & (near_ties - 1)
        best, least, tied, count = 0, np.inf, 0, 0
        for slot in range(groups):
            if work.lowest[slot, lane] <= work.tile[_LIMITS, lane]:
                for j in range(work.groups[slot] * size, min((work.groups[slot] + 1) * size, len(numbers))):
                    distance = exact_distance(screen.weights, points, rows[lane], centroids.exact, j)
                    if distance * _TIE < least:
                        tied = count = 0
                    if distance < least * _TIE:
                        tied, count = tied | 1 << (j & 63), count + 1
                    if distance < least or (distance == least and numbers[j] < numbers[best]):
                        best, least = j, distance
        work.tile[WINNERS, lane], work.ties[lane] = best, tied if count > 1 else 0
