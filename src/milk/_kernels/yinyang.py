"""Each row's nearest centroid, skipping the distances that cannot matter.

This is Yinyang k-means (Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015), with groups that are whole
panels, so that what is not skipped runs at the engine's full speed. A row keeps an upper bound on the
distance to its own centroid, and for each group a lower bound on the distance to the others in it. When
centroids move, the triangle inequality loosens the bounds. Only groups whose bound then falls to the upper
one are searched again. The answer is that of a full search in float64, a tie going to the lowest rank.
"""

import math
from typing import NamedTuple

import numpy as np

from milk._kernels.distances import GROUP, queued_tile, transpose_rows
from milk._kernels.jit import borrowing_kernel, inline, reordering_kernel
from milk._kernels.screening import FAR, Screen, Single, at_least, at_most, exact_distance, screen_row
from milk._kernels.simd import (
    Vector,
    fma,
    lane_bits,
    lane_numbers,
    lanes,
    load,
    lowest_bit,
    minimum,
    smallest,
    splat,
    store,
    total,
    where,
)
from milk._kernels.types import Floats, Ints

_UP, _DOWN = np.float32(1 + 2**-22), np.float32(1 - 2**-22)  # round every bound outwards


class Centroids(NamedTuple):
    """The centroids: `exact`, and screened as `rows`, `panels` and `norms`. They last moved by `drifts`."""

    exact: Floats
    ranks: Ints
    rows: Floats
    panels: Floats
    norms: Floats
    drifts: Floats
    group_drifts: Floats
    panels_per_group: int


class Bounds(NamedTuple):
    """What is known of each row. Rows come in blocks, one to a lane: `lower[block, group, lane]`."""

    labels: Ints
    upper: Floats
    lower: Floats


class Batch(NamedTuple):
    """Room for doubtful rows, each in a slot, and for each group's queue of the slots that must search it."""

    rows: Floats
    norms: Floats
    scores: Floats
    sources: Ints
    queues: Ints
    lengths: Ints
    slots: Ints
    tile: Floats


@reordering_kernel
def move_centroids(screen: Screen, centroids: Centroids, targets: Floats) -> None:
    """Move the centroids to `targets`, noting how far each goes."""
    exact, rows, width = centroids.exact, centroids.rows, lanes(centroids.panels)
    centroids.group_drifts[:] = 0
    for p in range(len(centroids.panels)):
        first, stop, group, moved = p * width, min((p + 1) * width, len(exact)), p // centroids.panels_per_group, False
        for j in range(first, stop):
            drift = norm = 0.0
            for f in range(exact.shape[1]):
                target = np.float64(targets[j, f])
                moved |= target != exact[j, f]
                drift += ((target - exact[j, f]) * screen.scales[f]) ** 2
                coordinate = (target - screen.centre[f]) * screen.scales[f]
                exact[j, f], rows[j, f] = target, coordinate
                norm += coordinate * coordinate
            centroids.norms[j], centroids.drifts[j] = norm, math.sqrt(drift) * _UP
            centroids.group_drifts[group] = max(centroids.group_drifts[group], centroids.drifts[j])
        if moved:
            transpose_rows(rows[first:stop], centroids.panels[p : p + 1])


@borrowing_kernel
def assign_blocks(
    screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, batch: Batch, start: int, stop: int
) -> int:
    """Bring blocks `start` to `stop` up to date with the centroids' last move. Give the panels searched."""
    width, used, searched = lanes(bounds.upper), 0, 0
    upcoming = _loosen(points, centroids, bounds, start)
    for block in range(start, stop):
        doubtful = upcoming
        if block + 1 < stop:  # one block ahead, so that its rows have time to arrive from memory
            upcoming = _loosen(points, centroids, bounds, block + 1)
        if doubtful:
            used = _admit(screen, points, centroids, bounds, batch, block, doubtful, used)
            _enqueue(bounds, batch, block)
        if used + width > len(batch.rows) or block + 1 == stop:
            for p in range(len(centroids.panels)):
                searched += _search_panel(screen, points, centroids, bounds, batch, p)
            batch.lengths[:], used = 0, 0
    return searched


@inline
def _loosen(points: Floats, centroids: Centroids, bounds: Bounds, block: int) -> int:
    """Loosen a block's bounds by the centroids' drifts. Give, as bits, the rows that are now in doubt."""
    first, least = block * lanes(bounds.upper), splat(bounds.upper, FAR)
    for i in range(first, first + lanes(bounds.upper)):
        bounds.upper[i] = (bounds.upper[i] + centroids.drifts[np.uint32(bounds.labels[i])]) * _UP
    for group in range(len(centroids.group_drifts)):
        lower = fma(load(bounds.lower, (block, group, 0)), _DOWN, -centroids.group_drifts[group])
        store(bounds.lower, (block, group, 0), lower)
        least = minimum(least, lower)
    doubtful: int = lane_bits(least <= load(bounds.upper, first))
    return doubtful


@inline
def _admit(
    screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, batch: Batch, block: int, bits: int, used: int
) -> int:
    """Give each doubtful row of a block a slot, and tighten its upper bound. Give the slots now used."""
    width = lanes(bounds.upper)
    while bits:
        lane, bits = lowest_bit(bits), bits & (bits - 1)
        i = block * width + lane
        norm, squares = screen_row(screen, points, i, batch.rows, used), splat(batch.rows, 0)
        for f in range(0, batch.rows.shape[1], width):
            difference = load(batch.rows, (used, f)) - load(centroids.rows, (bounds.labels[i], f))
            squares = fma(difference, difference, squares)
        score = total(squares)
        bounds.upper[i] = math.sqrt(at_most(screen, norm, score))
        batch.norms[used], batch.scores[used], batch.sources[used], batch.slots[lane] = norm, score, i, used
        used += 1
    return used


@inline
def _enqueue(bounds: Bounds, batch: Batch, block: int) -> None:
    """Queue a block's rows for the groups that they must search, and clear those bounds to be found afresh."""
    upper = load(bounds.upper, block * lanes(bounds.upper))
    for group in range(len(batch.lengths)):
        lower = load(bounds.lower, (block, group, 0))
        store(bounds.lower, (block, group, 0), where(lower <= upper, FAR, lower))
        bits, length = lane_bits(lower <= upper), batch.lengths[group]
        while bits:
            batch.queues[group, length] = batch.slots[lowest_bit(bits)]
            bits, length = bits & (bits - 1), length + 1
        batch.lengths[group] = length


@inline
def _search_panel(screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, batch: Batch, p: int) -> int:
    """Set each row in the queue of panel `p`'s group against that panel. Give the queue's length."""
    group, width = p // centroids.panels_per_group, lanes(bounds.upper)
    queue, norms = batch.queues[group, : batch.lengths[group]], load(centroids.norms, p * width)
    for first in range(0, len(queue), GROUP):
        queued_tile(centroids.panels, p, batch.rows, queue, first, batch.tile)
        for offset in range(min(GROUP, len(queue) - first)):
            slot = queue[first + offset]
            i, norm = batch.sources[slot], batch.norms[slot]
            scores = _without(fma(load(batch.tile, (offset, 0)), -2, norms), batch.tile, bounds.labels[i] - p * width)
            while True:
                least = smallest(scores)
                nearest = math.sqrt(at_least(screen, norm, least + norm))
                if nearest > bounds.upper[i]:
                    break
                lane = lowest_bit(lane_bits(scores == least))
                _challenge(screen, points, centroids, bounds, batch, slot, p * width + lane, least + norm)
                scores = _without(scores, batch.tile, lane)
            _cap(bounds, i, group, nearest)
    return len(queue)


@inline
def _challenge(
    screen: Screen, points: Floats, centroids: Centroids, bounds: Bounds, batch: Batch, slot: int, j: int, score: Single
) -> None:
    """Give a row to centroid `j` if that is nearer than its own. The loser goes under its group's bound."""
    i, norm = batch.sources[slot], batch.norms[slot]
    own = bounds.labels[i]
    wins: bool = at_most(screen, norm, score) < at_least(screen, norm, batch.scores[slot])
    if not wins:
        theirs = exact_distance(screen.weights, points, i, centroids.exact, j)
        ours = exact_distance(screen.weights, points, i, centroids.exact, own)
        wins = theirs < ours or (theirs == ours and centroids.ranks[j] < centroids.ranks[own])
    if wins:
        bounds.upper[i] = math.sqrt(at_most(screen, norm, score))
        bounds.labels[i], j = j, own
        batch.scores[slot], score = score, batch.scores[slot]
    group = j // lanes(bounds.upper) // centroids.panels_per_group
    _cap(bounds, i, group, math.sqrt(at_least(screen, norm, score)))


@inline
def _cap(bounds: Bounds, i: int, group: int, distance: float) -> None:
    block, lane = divmod(np.uint64(i), np.uint64(lanes(bounds.upper)))
    bounds.lower[block, group, lane] = min(bounds.lower[block, group, lane], distance)


@inline
def _without(scores: Vector, like: Floats, lane: int) -> Vector:
    return where(lane_numbers(like) == lane, FAR, scores)
