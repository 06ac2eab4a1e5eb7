"""Each row's nearest centroid, skipping the distances that cannot matter.

This is Yinyang k-means (Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015). A row keeps an upper bound on the
distance to its own centroid and, for each group of centroids, a lower bound on the distance to the others
in it. When centroids move, the triangle inequality loosens the bounds. A row whose bounds then overlap queues
for the groups in question, and for its own. A queue is searched a panel at a time, with a row in each lane,
so what is not skipped runs at the engine's full speed. The answer is that of a full search in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from milk._kernels.distances import GROUP, group_products
from milk._kernels.jit import borrowing_kernel, inline, reordering_kernel
from milk._kernels.screening import FAR, Screen, at_least, at_most, exact_distance, gather_panel
from milk._kernels.simd import (
    LANES,
    Vector,
    convert,
    fma,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from milk._kernels.types import Floats, Ints

_UP, _DOWN = np.float32(1 + 2**-22), np.float32(1 - 2**-22)  # round every bound outwards


class Centroids(NamedTuple):
    """The centroids, `exact` and screened, and how far they last moved. The lower rank wins a tie."""

    exact: Floats
    ranks: Ints
    rows: Floats
    norms: Floats
    drifts: Floats
    group_drifts: Floats
    group_size: int


class Bounds(NamedTuple):
    """What is known of each row. Rows come in blocks, one to a lane: `lower[block, group, lane]`.

    While a row is searched, `runners_up` has the lower bound for its best group so far. For other rows it is -1.
    """

    labels: Ints
    upper: Floats
    lower: Floats
    runners_up: Floats


class Desk(NamedTuple):
    """One thread's room: a queue of rows for each group, and a panel and a tile to search them in."""

    queues: Ints
    lengths: Ints
    panels: Floats
    tile: Floats


@reordering_kernel
def move_centroids(screen: Screen, centroids: Centroids, targets: Floats) -> None:
    """Move the centroids to `targets`, noting how far each goes."""
    exact, rows, centre, scales = centroids.exact, centroids.rows, screen.centre, screen.scales
    for j in range(len(exact)):
        drift = norm = 0.0
        for f in range(exact.shape[1]):
            target = np.float64(targets[j, f])
            step, coordinate = (target - exact[j, f]) * scales[f], (target - centre[f]) * scales[f]
            exact[j, f], rows[j, f] = target, coordinate
            drift, norm = drift + step * step, norm + coordinate * coordinate
        centroids.norms[j], centroids.drifts[j] = norm, math.sqrt(drift) * _UP
        group, place = divmod(j, centroids.group_size)
        centroids.group_drifts[group] = max(centroids.drifts[j], centroids.group_drifts[group] if place else 0)


@borrowing_kernel
def assign_blocks(
    screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, desk: Desk, start: int, stop: int
) -> int:
    """Bring blocks `start` to `stop` up to date with the centroids' last move. Give the panels searched."""
    searched = 0
    for block in range(start, stop):
        reach, labels = _loosen(centroids, bounds, block), convert(load(bounds.labels, block * LANES), bounds.upper)
        doubtful, last = lane_bits(reach >= 0), block == stop - 1
        for group in range(len(desk.queues) if doubtful or last else 0):
            needed = (load(bounds.lower, (block, group, 0)) <= reach) | _within(centroids, labels, group)
            _enqueue(desk, group, block, lane_bits(needed) & doubtful)
            while desk.lengths[group] >= (1 if last else LANES):
                _search_queue(screen, points, centroids, bounds, desk, group)
                searched += 1
    for block in range(start, stop):
        ties = _close(centroids, bounds, block)
        while ties:
            _settle(screen, points, centroids, bounds, block, lowest_bit(ties))
            ties &= ties - 1
    return searched


@inline
def _loosen(centroids: Centroids, bounds: Bounds, block: int) -> Vector:
    """Loosen a block's bounds, and open a search for the rows left in doubt. Give their upper bounds, else -1."""
    first, least = block * LANES, splat(bounds.upper, FAR)
    labels, drifts = bounds.labels[first:], bounds.runners_up[first:]
    for lane in range(LANES):
        drifts[lane] = centroids.drifts[np.uint32(labels[lane])]
    for group in range(len(centroids.group_drifts)):
        lower = fma(load(bounds.lower, (block, group, 0)), _DOWN, -centroids.group_drifts[group])
        store(bounds.lower, (block, group, 0), lower)
        least = minimum(least, lower)
    upper = (load(bounds.upper, first) + load(drifts, 0)) * _UP
    reach = where(least <= upper, upper, -1)
    store(bounds.upper, first, where(least <= upper, FAR, upper))
    store(bounds.runners_up, first, reach)
    return reach


@inline
def _within(centroids: Centroids, labels: Vector, group: int) -> Vector:
    return (labels >= group * centroids.group_size) & (labels < (group + 1) * centroids.group_size)


@inline
def _enqueue(desk: Desk, group: int, block: int, bits: int) -> None:
    queue, length = desk.queues[group], np.uint64(desk.lengths[group])
    while bits:
        queue[length] = block * LANES + lowest_bit(bits)
        bits, length = bits & (bits - 1), length + np.uint64(1)
    desk.lengths[group] = length


@inline
def _search_queue(screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, desk: Desk, group: int) -> None:
    """Search a group for the first panel's worth of rows in its queue."""
    queue, length, tile = desk.queues[group], desk.lengths[group], desk.tile
    for lane in range(length, LANES):
        queue[lane] = queue[0]
    norms = gather_panel(screen, points, queue, tile, desk.panels, 0)
    best, second, winners = _two_nearest(centroids, desk.panels, group)
    store(tile, (0, 0), sqrt(at_least(screen, norms, best + norms)))
    store(tile, (1, 0), sqrt(at_least(screen, norms, second + norms)))
    store(tile, (2, 0), winners)
    for lane in range(LANES):
        block, place = divmod(queue[lane], np.uint64(LANES))
        bounds.lower[block, group, place], tile[3, lane] = tile[0, lane], bounds.upper[queue[lane]]
    upper = sqrt(at_most(screen, norms, best + norms))
    improved = lane_bits(upper < load(tile, (3, 0)))
    store(tile, (3, 0), upper)
    while improved:
        lane, improved = lowest_bit(improved), improved & (improved - 1)
        i = queue[lane]
        bounds.runners_up[i], bounds.labels[i], bounds.upper[i] = tile[1, lane], tile[2, lane], tile[3, lane]
    for lane in range(LANES):
        queue[lane] = queue[LANES + lane]
    desk.lengths[group] = max(length - LANES, 0)


@inline
def _two_nearest(centroids: Centroids, panels: Floats, group: int) -> tuple[Vector, Vector, Vector]:
    """Each lane's two lowest scores in a group, short of the row's own norm, and which centroid has the lowest."""
    best = second = winners = splat(panels, FAR)
    start = group * centroids.group_size
    for first in range(start, min(start + centroids.group_size, len(centroids.rows)), GROUP):
        products, number = group_products(panels, 0, centroids.rows, first), np.float32(first)
        for offset in range(GROUP):
            scores = fma(products[offset], -2, centroids.norms[np.uint64(first + offset)])
            second = minimum(second, maximum(best, scores))
            winners = where(scores < best, number + np.float32(offset), winners)
            best = minimum(scores, best)
    return best, second, winners


@inline
def _close(centroids: Centroids, bounds: Bounds, block: int) -> int:
    """End a block's search: leave each winner out of its group's bound. Give the rows still in doubt, as bits."""
    runners_up = load(bounds.runners_up, block * LANES)
    searched = runners_up >= 0
    if not lane_bits(searched):
        return 0
    labels, least = convert(load(bounds.labels, block * LANES), bounds.upper), runners_up
    for group in range(len(centroids.group_drifts)):
        lower = where(searched & _within(centroids, labels, group), runners_up, load(bounds.lower, (block, group, 0)))
        store(bounds.lower, (block, group, 0), lower)
        least = minimum(least, lower)
    ties: int = lane_bits(searched & (least <= load(bounds.upper, block * LANES)))
    return ties


@inline
def _settle(screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, block: int, lane: int) -> None:
    """Decide a near tie by exact distances."""
    i, size = block * LANES + lane, centroids.group_size
    screened = best = bounds.labels[i]
    least = exact_distance(screen.weights, points, i, centroids.exact, best)
    for group in range(len(centroids.group_drifts)):
        if bounds.lower[block, group, lane] <= bounds.upper[i]:
            for j in range(group * size, min((group + 1) * size, len(centroids.exact))):
                distance = exact_distance(screen.weights, points, i, centroids.exact, j)
                if distance < least or (distance == least and centroids.ranks[j] < centroids.ranks[best]):
                    best, least = j, distance
    if best != screened:
        bounds.labels[i], bounds.lower[block, screened // size, lane] = best, 0
