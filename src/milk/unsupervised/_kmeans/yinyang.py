"""Relabelling the rows after the centroids move, while skipping the distances that cannot matter.

This is Yinyang k-means (Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015). Each row keeps an upper bound on the
distance to its own centroid and, for each group of centroids, a lower bound on the distance to the others in that
group. When centroids move, the triangle inequality loosens the bounds. A group is searched only if its lower bound
falls to the row's upper bound.

Rows are handled in blocks, one row in each SIMD lane, because deciding row by row costs more than it saves. They are
sorted by their first label, so the rows of a block lie close together and need much the same few groups.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import INFINITY, Screen, gather_panel, lower_bounds, upper_bounds
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import (
    LANES,
    Vector,
    convert,
    fma,
    lane_bits,
    lanes,
    load,
    lowest_bit,
    prefetch,
    splat,
    sqrt,
    store,
    where,
)
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.nearest_loops import (
    ROUND_DOWN,
    ROUND_UP,
    RUNNERS_UP,
    WINNERS,
    Centroids,
    Workspace,
    search_panel,
)

_BATCH = 8  # blocks whose upper bounds are raised at once: a vector loads slowly just after its lanes were stored


class RowBlocks(NamedTuple):
    """The rows, sorted into blocks of `LANES`, and their bounds.

    rows, labels: (blocks × LANES,), row numbers and their current labels. The last row repeats to fill its block.
    bounds: (blocks, groups + 1, LANES), a lower bound for each group, and then the upper bound.
    panels: (blocks, columns + 1, LANES), the screened rows, then their squared norms. Empty if memory is short.
    group_drifts: (groups,), the farthest that any centroid of each group last moved.
    """

    rows: Ints
    labels: Ints
    bounds: Floats
    panels: Floats
    group_drifts: Floats


@compiled
def sort_rows(labels: Ints, start: int, stop: int, places: Ints, blocks: RowBlocks) -> None:
    """Put rows `start` to `stop` into `blocks`, by a counting sort of their `labels`. `places` (k,) is scratch."""
    for j in range(len(places)):
        places[j] = 0
    for label in labels[start:stop]:
        places[np.uint64(label)] += 1
    place = start
    for j in range(len(places)):
        places[j], place = place, place + places[j]
    for i in range(start, stop):
        own = np.uint64(labels[i])
        blocks.rows[places[own]], blocks.labels[places[own]] = i, own
        places[own] += 1
    for spare in range(stop, stop + -stop % LANES):
        blocks.rows[spare], blocks.labels[spare] = blocks.rows[stop - 1], blocks.labels[stop - 1]


@inline
def find_group_drifts(centroids: Centroids, group_drifts: Floats) -> None:
    """Find how far any centroid of each group last moved."""
    for group in range(len(group_drifts)):
        group_drifts[group] = 0
        for drift in centroids.drifts[group * centroids.group_size : (group + 1) * centroids.group_size]:
            group_drifts[group] = max(group_drifts[group], drift)


@compiled
def update_blocks(
    screen: Screen,
    points: Floats,
    centroids: Centroids,
    blocks: RowBlocks,
    work: Workspace,
    start: int,
    stop: int,
    first_time: bool,
    labels: Ints,
    moves: Ints,
) -> int:
    """Relabel the rows of blocks `start` to `stop` after the centroids' last move. Return how many changed label.

    first_time: whether the blocks have no bounds or panels yet.
    labels: (rows,), in the data's own order.
    moves: (at least these rows, 3), filled with (row, old label, new label) for each change.
    """
    count, columns, kept = 0, points.shape[1], len(blocks.panels) > 0
    for block in range(start, stop):
        if (block - start) % _BATCH == 0:
            _raise_upper_bounds(centroids, blocks, block, min(block + _BATCH, stop), first_time)
        own = convert(load(blocks.labels, block * LANES), blocks.bounds)
        groups = _loosen(centroids, blocks, work, block, own)
        if not groups:
            continue
        rows, (panels, p) = blocks.rows[block * LANES :], (blocks.panels, block) if kept else (work.panels, 0)
        if first_time or not kept:
            for i in rows[LANES : 2 * LANES]:
                for f in range(0, min(columns, 4 * LANES), lanes(points)):
                    prefetch(points, (i, f))
            store(panels, (p, columns, 0), gather_panel(screen, points, rows, work.tile, panels, p))
        prefetch(rows, 0)
        norms = load(panels, (p, columns, 0))
        best = search_panel(screen, points, rows, panels, p, norms, centroids, work, groups)
        _tighten(screen, centroids, blocks.bounds, work, block, groups, norms, best)
        changed = lane_bits(load(work.tile, (WINNERS, 0)) == own) ^ ((1 << LANES) - 1)
        while changed:
            lane, changed = lowest_bit(changed), changed & (changed - 1)
            place, new = np.uint64(block * LANES + lane), np.int32(work.tile[WINNERS, lane])
            if place < len(points):
                moves[count, 0], moves[count, 1], moves[count, 2] = rows[lane], blocks.labels[place], new
                labels[rows[lane]], count = new, count + 1
            blocks.labels[place] = new
    return count


@inline
def _raise_upper_bounds(centroids: Centroids, blocks: RowBlocks, start: int, stop: int, first_time: bool) -> None:
    """Add its centroid's drift to each row's upper bound. The first time, set the bounds so that all is searched."""
    bounds, groups = blocks.bounds, len(blocks.group_drifts)
    for block in range(start, stop):
        for group in range(groups + 1 if first_time else 0):
            store(bounds, (block, group, 0), splat(bounds, 0))
        prefetch(bounds, (block + _BATCH, groups, 0))
        prefetch(blocks.labels, (block + _BATCH) * LANES)
        upper, labels = bounds[block, groups], blocks.labels[block * LANES :]
        for lane in range(LANES):
            upper[lane] += centroids.drifts[np.uint32(labels[lane])]


@inline
def _loosen(centroids: Centroids, blocks: RowBlocks, work: Workspace, block: int, own: Vector) -> int:
    """Loosen a block's lower bounds. Unless they rule out every change, list the groups to search. Return how many."""
    bounds, groups = blocks.bounds, len(blocks.group_drifts)
    upper = load(bounds, (block, groups, 0)) * ROUND_UP
    store(bounds, (block, groups, 0), upper)
    listed = any_reached = earlier = 0
    for group in range(groups):
        prefetch(bounds, (block + 4, group, 0))
        lower = fma(load(bounds, (block, group, 0)), ROUND_DOWN, -blocks.group_drifts[group])
        store(bounds, (block, group, 0), lower)
        reached, so_far = lane_bits(lower <= upper), lane_bits(own < (group + 1) * centroids.group_size)
        work.groups[np.uint64(listed)] = group
        listed += (reached | (so_far ^ earlier)) != 0  # a row may move to this group, or is in it now
        any_reached, earlier = any_reached | reached, so_far
    return listed if any_reached else 0


@inline
def _tighten(
    screen: Screen,
    centroids: Centroids,
    bounds: Floats,
    work: Workspace,
    block: int,
    groups: int,
    norms: Vector,
    best: Vector,
) -> None:
    """Set a block's bounds from the scores of its search. A row's own centroid is left out of its group's bound."""
    second = load(work.tile, (RUNNERS_UP, 0))
    if centroids.group_size == 1:
        second = where(best < second, INFINITY, second)
    for slot in range(groups):
        lowest = load(work.lowest, (slot, 0))
        lower = lower_bounds(screen, norms, where(lowest == best, second, lowest) + norms)
        store(bounds, (block, work.groups[slot], 0), sqrt(lower))
    store(bounds, (block, bounds.shape[1] - 1, 0), sqrt(upper_bounds(screen, norms, best + norms)))
