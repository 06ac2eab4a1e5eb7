"""Each row's nearest centroid, a panel of rows at a time. The answer is that of a search in float64.

Centroids come in groups of equal size. A search covers the groups that are listed on its desk.
"""

import math
from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import (
    FAR,
    Screen,
    at_most,
    exact_distance,
    gather_panel,
    in_range,
    screened_products,
)
from milk._numeric.distances.tiles import GROUP
from milk._runtime.jit import inline, kernel, reordering_kernel
from milk._runtime.simd import LANES, Vector, fma, lane_bits, lowest_bit, maximum, minimum, splat, store, where
from milk._runtime.types import Floats, Ints

UP, DOWN = np.float32(1 + 2**-22), np.float32(1 - 2**-22)  # round every bound outwards
WINNERS, SECONDS, _LIMITS = range(3)  # where a search leaves its results in the desk's tile

_AHEAD = 32  # columns by which a panel is fetched early


class Centroids(NamedTuple):
    """The centroids, `exact` and screened, and how far they last moved. The lower rank wins a tie.

    The screened ones are followed by stand-ins, infinitely far from everything, that fill out the last group.
    """

    exact: Floats
    ranks: Ints
    rows: Floats
    norms: Floats
    drifts: Floats
    group_size: int


class Desk(NamedTuple):
    """One thread's room: a panel and its `rows`, the `groups` to search, their `members` and `lowest` scores."""

    panels: Floats
    tile: Floats
    lowest: Floats
    rows: Ints
    groups: Ints
    members: Ints


@reordering_kernel
def move_centroids(screen: Screen, centroids: Centroids, targets: Floats, start: int, stop: int) -> None:
    """Move centroids `start` to `stop` to their `targets`, noting how far each goes."""
    exact, rows, centre, scales = centroids.exact, centroids.rows, screen.centre, screen.scales
    for j in range(start, stop):
        drift = norm = 0.0
        for f in range(exact.shape[1]):
            target = np.float64(targets[j, f])
            step, coordinate = (target - exact[j, f]) * scales[f], (target - centre[f]) * scales[f]
            exact[j, f], rows[j, f] = target, coordinate
            drift, norm = drift + step * step, norm + coordinate * coordinate
        centroids.norms[j], centroids.drifts[j] = norm, math.sqrt(drift) * UP


@kernel
def label_rows(
    screen: Screen, points: Floats, centroids: Centroids, desk: Desk, labels: Ints, start: int, stop: int
) -> bool:
    """Search every group for the rows from `start` to `stop`. Say whether all were within the screen's range."""
    groups = -(-len(centroids.exact) // centroids.group_size)
    only = len(desk.panels) - 1  # a literal 0 would be compiled anew
    for group in range(groups):
        desk.groups[group] = group
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            desk.rows[lane] = min(first + lane, stop - 1)
        norms = gather_panel(screen, points, desk.rows, desk.tile, desk.panels, only)
        if not in_range(norms):
            return False
        search_panel(screen, points, desk.rows, desk.panels, only, norms, centroids, desk, groups)
        for lane in range(min(LANES, stop - first)):
            labels[np.uint64(first + lane)] = desk.tile[WINNERS, lane]
    return True


@inline
def search_panel(
    screen: Screen,
    points: Floats,
    rows: Ints,
    panels: Floats,
    p: int,
    norms: Vector,
    centroids: Centroids,
    desk: Desk,
    groups: int,
) -> Vector:
    """Search the first `groups` on the desk for the `rows` in panel `p`, and give their lowest scores.

    Scores are short of the rows' `norms`. The tile gets the `WINNERS`, and as `SECONDS` a score that no loser
    is below.
    """
    size, count, members = centroids.group_size, 0, desk.members
    for slot in range(groups):
        for member in range(size):
            members[np.uint64(count + member)] = desk.groups[slot] * size + member
        count += size
    for spare in range(GROUP):
        members[np.uint64(count + spare)] = len(centroids.exact)
    best = second = winners = lowest = splat(panels, FAR)
    slot, left = 0, size
    for first in range(0, count, GROUP):
        chosen = members[np.uint64(first) :]
        products = screened_products(
            panels, p, centroids.rows, (chosen[0], chosen[1], chosen[2], chosen[3], chosen[4], chosen[5]), None, _AHEAD
        )
        for offset in range(GROUP):
            scores = fma(products[offset], -2, centroids.norms[chosen[offset]])
            second = minimum(second, maximum(best, scores))
            winners = where(scores < best, np.float32(chosen[offset]), winners)
            best, lowest, left = minimum(scores, best), minimum(scores, lowest), left - 1
            if not left:
                store(desk.lowest, (slot, 0), lowest)
                slot, left, lowest = slot + 1, size, splat(panels, FAR)
    # The winner is at most so far, and a centroid at most so far has at most this score.
    limits = at_most(screen, norms, at_most(screen, norms, best + norms)) - norms
    store(desk.tile, (WINNERS, 0), winners)
    store(desk.tile, (SECONDS, 0), where(second <= limits, best, second))
    ties = lane_bits(second <= limits)
    if ties:
        store(desk.tile, (_LIMITS, 0), limits)
        _settle(screen, points, rows, centroids, desk, groups, ties)
    return best


@kernel
def _settle(
    screen: Screen, points: Floats, rows: Ints, centroids: Centroids, desk: Desk, groups: int, ties: int
) -> None:
    """Decide the near ties, a bit for each lane, by exact distances."""
    size, ranks = centroids.group_size, centroids.ranks
    while ties:
        lane, ties = lowest_bit(ties), ties & (ties - 1)
        best, least = 0, np.inf
        for slot in range(groups):
            if desk.lowest[slot, lane] <= desk.tile[_LIMITS, lane]:
                for j in range(desk.groups[slot] * size, min((desk.groups[slot] + 1) * size, len(ranks))):
                    distance = exact_distance(screen.weights, points, rows[lane], centroids.exact, j)
                    if distance < least or (distance == least and ranks[j] < ranks[best]):
                        best, least = j, distance
        desk.tile[WINNERS, lane] = best
