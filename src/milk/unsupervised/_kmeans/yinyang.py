"""Following the centroids as they move, while skipping the distances that cannot matter.

This is Yinyang k-means (Ding, Zhao, Shen, Musuvathi and Mytkowicz, 2015). A row keeps an upper bound on the
distance to its own centroid and, for each group of centroids, a lower bound on the distance to the others
in it. When centroids move, the triangle inequality loosens the bounds, and only groups whose bound then
reaches the row's own are searched.

Rows are not decided one by one, which costs more than it saves, but in blocks with one to a lane. They are
sorted by their first centroid, so those of a block lie together and want much the same few groups.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import FAR, Screen, at_least, at_most, gather_panel
from milk._runtime.jit import inline, kernel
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
from milk.unsupervised._kmeans.nearest_loops import DOWN, SECONDS, UP, WINNERS, Centroids, Desk, search_panel

_BATCH = 8  # blocks whose upper bounds are raised together: a vector is slow to load just after its lanes are stored


class Blocks(NamedTuple):
    """The sorted `rows`, the last repeated to fill its block, and their `labels` and bounds.

    `bounds[block, group]` is a vector of lower bounds, and the upper bounds come after the last group's.
    `panels[block]` has the screened rows and then their norms, unless there are no `panels`, to save memory.
    """

    rows: Ints
    labels: Ints
    bounds: Floats
    panels: Floats
    group_drifts: Floats


@kernel
def sort_rows(labels: Ints, start: int, stop: int, places: Ints, blocks: Blocks) -> None:
    """Put the rows from `start` to `stop` into their blocks by a counting sort. `places` has room for each label."""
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
def note_drifts(centroids: Centroids, group_drifts: Floats) -> None:
    """Find how far any centroid of each group last moved."""
    for group in range(len(group_drifts)):
        group_drifts[group] = 0
        for drift in centroids.drifts[group * centroids.group_size : (group + 1) * centroids.group_size]:
            group_drifts[group] = max(group_drifts[group], drift)


@kernel
def follow_blocks(
    screen: Screen,
    points: Floats,
    centroids: Centroids,
    blocks: Blocks,
    desk: Desk,
    start: int,
    stop: int,
    first_time: bool,
    labels: Ints,
    moves: Ints,
) -> int:
    """Bring blocks `start` to `stop` and their rows' `labels` up to date with the centroids' last move.

    List each change in `moves` as (row, old label, new label), and give their count.
    """
    count, columns, kept = 0, points.shape[1], len(blocks.panels) > 0
    for block in range(start, stop):
        if (block - start) % _BATCH == 0:
            _raise_upper_bounds(centroids, blocks, block, min(block + _BATCH, stop), first_time)
        own = convert(load(blocks.labels, block * LANES), blocks.bounds)
        groups = _loosen(centroids, blocks, desk, block, own)
        if not groups:
            continue
        rows, (panels, p) = blocks.rows[block * LANES :], (blocks.panels, block) if kept else (desk.panels, 0)
        if first_time or not kept:
            for i in rows[LANES : 2 * LANES]:
                for f in range(0, min(columns, 4 * LANES), lanes(points)):
                    prefetch(points, (i, f))
            store(panels, (p, columns, 0), gather_panel(screen, points, rows, desk.tile, panels, p))
        prefetch(rows, 0)
        norms = load(panels, (p, columns, 0))
        best = search_panel(screen, points, rows, panels, p, norms, centroids, desk, groups)
        _tighten(screen, centroids, blocks.bounds, desk, block, groups, norms, best)
        changed = lane_bits(load(desk.tile, (WINNERS, 0)) == own) ^ ((1 << LANES) - 1)
        while changed:
            lane, changed = lowest_bit(changed), changed & (changed - 1)
            place, new = np.uint64(block * LANES + lane), np.int32(desk.tile[WINNERS, lane])
            if place < len(points):
                moves[count, 0], moves[count, 1], moves[count, 2] = rows[lane], blocks.labels[place], new
                labels[rows[lane]], count = new, count + 1
            blocks.labels[place] = new
    return count


@inline
def _raise_upper_bounds(centroids: Centroids, blocks: Blocks, start: int, stop: int, first_time: bool) -> None:
    """Add to each its centroid's drift. The first time there are no bounds yet, and zeros leave all in doubt."""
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
def _loosen(centroids: Centroids, blocks: Blocks, desk: Desk, block: int, own: Vector) -> int:
    """Loosen a block's lower bounds. If a row is then in doubt, list the groups to search and give their count."""
    bounds, groups = blocks.bounds, len(blocks.group_drifts)
    upper = load(bounds, (block, groups, 0)) * UP
    store(bounds, (block, groups, 0), upper)
    listed = doubtful = earlier = 0
    for group in range(groups):
        prefetch(bounds, (block + 4, group, 0))
        lower = fma(load(bounds, (block, group, 0)), DOWN, -blocks.group_drifts[group])
        store(bounds, (block, group, 0), lower)
        reached, so_far = lane_bits(lower <= upper), lane_bits(own < (group + 1) * centroids.group_size)
        desk.groups[np.uint64(listed)] = group
        listed += (reached | (so_far ^ earlier)) != 0  # a row reaches this group, or belongs to it
        doubtful, earlier = doubtful | reached, so_far
    return listed if doubtful else 0


@inline
def _tighten(
    screen: Screen,
    centroids: Centroids,
    bounds: Floats,
    desk: Desk,
    block: int,
    groups: int,
    norms: Vector,
    best: Vector,
) -> None:
    """Take new bounds from a search's scores. Each winner is left out of its own group's."""
    second = load(desk.tile, (SECONDS, 0))
    if centroids.group_size == 1:
        second = where(best < second, FAR, second)
    for slot in range(groups):
        lowest = load(desk.lowest, (slot, 0))
        lower = at_least(screen, norms, where(lowest == best, second, lowest) + norms)
        store(bounds, (block, desk.groups[slot], 0), sqrt(lower))
    store(bounds, (block, bounds.shape[1] - 1, 0), sqrt(at_most(screen, norms, best + norms)))
