"""The exact k nearest neighbours of each query, and their vote.

A panel of nearby queries, one to a lane, goes down a k-d tree together, and passes over each node whose box
is out of reach of them all. Each lane keeps its k lowest scores in sorted vectors, so no query is handled
alone until the end, when the few rows that scored within its limit are ranked by exact distance. With many
columns the leaves grow, and the search becomes the full one at the engine's full speed.
"""

from typing import NamedTuple

import numpy as np

from milk._kernels.distances import GROUP, direct_distances, group_products
from milk._kernels.jit import borrowing_kernel, inline
from milk._kernels.screening import FAR, Screen, at_most, exact_distance, gather_panel
from milk._kernels.simd import (
    LANES,
    Vector,
    fma,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from milk._kernels.types import Floats, Ints

FEW_COLUMNS = 4  # up to here scores come from differences, which keep their digits among close neighbours

_OUT_OF_RANGE = np.float32(2.0**118)


class Tree(NamedTuple):
    """The `points`, and their screened `rows` and `norms` in the tree's `order`.

    Node 1 is the root, and node i has children 2i and 2i + 1. `boxes[i]` is its lowest and highest corner.
    """

    points: Floats
    order: Ints
    rows: Floats
    norms: Floats
    boxes: Floats
    leaf_size: int


class Desk(NamedTuple):
    """One thread's room: a panel of queries, their `lowest` scores, nodes yet to visit, and rows on a shortlist."""

    panels: Floats
    tile: Floats
    lowest: Floats
    pending: Ints
    pending_gaps: Floats
    shortlist: Ints
    shortlist_scores: Floats
    distances: Floats


@borrowing_kernel
def fill_boxes(rows: Floats, leaf_size: int, boxes: Floats) -> None:
    """Find each node's box. That of an empty node is inside out, and so infinitely far from everything."""
    leaves = len(boxes) // 2
    for node in range(len(boxes) - 1, 0, -1):
        for f in range(rows.shape[1]):
            if node < leaves:
                low = min(boxes[2 * node, 0, f], boxes[2 * node + 1, 0, f])
                high = max(boxes[2 * node, 1, f], boxes[2 * node + 1, 1, f])
            else:
                low, high, start = FAR, -FAR, (node - leaves) * leaf_size
                for j in range(start, min(start + leaf_size, len(rows))):
                    low, high = min(low, rows[j, f]), max(high, rows[j, f])
            boxes[node, 0, f], boxes[node, 1, f] = low, high


@borrowing_kernel
def find_neighbours(screen: Screen, tree: Tree, queries: Floats, rows: Ints, desk: Desk, found: Ints) -> bool:
    """Fill `found[i]`, nearest first, for each i in `rows`. Say whether all were within the screen's range.

    `rows` fills whole vectors, by repeating its last entry.
    """
    for first in range(0, len(rows), LANES):
        lanes = rows[first : first + LANES]
        norms = gather_panel(screen, queries, lanes, desk.tile, desk.panels, 0)
        if lane_bits(norms < _OUT_OF_RANGE) != (1 << LANES) - 1:
            return False
        _search(screen, tree, queries, lanes, norms, desk, found)
    return True


@inline
def _search(screen: Screen, tree: Tree, queries: Floats, lanes: Ints, norms: Vector, desk: Desk, found: Ints) -> None:
    """Walk the tree depth first, nearer child first."""
    for rank in range(len(desk.lowest)):
        store(desk.lowest, (rank, 0), splat(desk.lowest, FAR))
        for lane in range(LANES):
            desk.distances[lane, rank] = np.inf
    leaves, limits, listed, depth = len(tree.boxes) // 2, splat(desk.lowest, FAR), 0, 1
    desk.pending[0] = 1
    store(desk.pending_gaps, (0, 0), splat(desk.lowest, 0))
    while depth:
        depth -= 1
        node = desk.pending[depth]
        reached = lane_bits(load(desk.pending_gaps, (depth, 0)) < limits)
        if reached and node < leaves:
            _push_children(tree, desk, node, depth)
            depth += 2
        elif reached:
            limits, listed = _scan(screen, tree, desk, node - leaves, norms, limits, listed)
        if not depth or listed + tree.leaf_size > len(desk.shortlist):
            _settle(screen, tree, queries, lanes, desk, limits, listed, found)
            listed = 0


@inline
def _push_children(tree: Tree, desk: Desk, node: int, depth: int) -> None:
    left, right = _gaps(tree.boxes, 2 * node, desk.panels), _gaps(tree.boxes, 2 * node + 1, desk.panels)
    left_on_top = int(total(left) < total(right))
    desk.pending[depth + left_on_top], desk.pending[depth + 1 - left_on_top] = 2 * node, 2 * node + 1
    store(desk.pending_gaps, (depth + left_on_top, 0), left)
    store(desk.pending_gaps, (depth + 1 - left_on_top, 0), right)


@inline
def _gaps(boxes: Floats, node: int, panels: Floats) -> Vector:
    """The squared distance from each query to a node's box."""
    squares, low, high = splat(panels, 0), boxes[node, 0], boxes[node, 1]
    for f in range(len(low)):
        x = load(panels, (0, f, 0))
        gap = x - minimum(maximum(x, low[f]), high[f])
        squares = fma(gap, gap, squares)
    return squares


@inline
def _scan(
    screen: Screen, tree: Tree, desk: Desk, leaf: int, norms: Vector, limits: Vector, listed: int
) -> tuple[Vector, int]:
    """Shortlist a leaf's rows that score within some query's limit. Give the new limits and length of the list."""
    start, before = leaf * tree.leaf_size, listed
    stop = min(start + tree.leaf_size, len(tree.rows))
    if tree.rows.shape[1] <= FEW_COLUMNS:
        for j in range(start, stop):
            listed = _offer(desk, listed, j, direct_distances(desk.panels, 0, tree.rows, j), limits)
    else:
        for first in range(start, stop, GROUP):
            products = group_products(desk.panels, 0, tree.rows, first)
            for offset in range(GROUP):
                scores = fma(products[offset], -2, norms + tree.norms[np.uint64(first + offset)])
                listed = _offer(desk, listed, first + offset, scores, limits)
    for entry in range(before, listed):
        scores = load(desk.shortlist_scores, (entry, 0))
        for rank in range(len(desk.lowest)):
            held = load(desk.lowest, (rank, 0))
            store(desk.lowest, (rank, 0), minimum(held, scores))
            scores = maximum(held, scores)
    # The k-th neighbour is at most so far, and a row at most so far has at most this score.
    return at_most(screen, norms, at_most(screen, norms, load(desk.lowest, (len(desk.lowest) - 1, 0)))), listed


@inline
def _offer(desk: Desk, listed: int, j: int, scores: Vector, limits: Vector) -> int:
    """Write a row at the end of the shortlist, and keep it if it is wanted: there is no branch to mispredict."""
    desk.shortlist[np.uint64(listed)] = j
    store(desk.shortlist_scores, (listed, 0), scores)
    return listed + int(lane_bits(scores < limits) != 0)


@inline
def _settle(
    screen: Screen, tree: Tree, queries: Floats, lanes: Ints, desk: Desk, limits: Vector, listed: int, found: Ints
) -> None:
    """Merge the shortlist into each query's neighbours, by exact distance."""
    used = 0
    for lane in range(LANES):
        used |= int(lane == 0 or lanes[lane] != lanes[lane - 1]) << lane
    for entry in range(listed):
        j = tree.order[desk.shortlist[entry]]
        wanted = lane_bits(load(desk.shortlist_scores, (entry, 0)) < limits) & used
        while wanted:
            lane, wanted = lowest_bit(wanted), wanted & (wanted - 1)
            distance = exact_distance(screen.weights, queries, lanes[lane], tree.points, j)
            _insert(desk.distances[lane], found[lanes[lane]], distance, j)


@inline
def _insert(distances: Floats, neighbours: Ints, distance: float, j: int) -> None:
    """Put row `j` in its place among the neighbours, if it has one. Of rows equally far, the earlier comes first."""
    for rank in range(len(distances) - 1, -1, -1):
        if distances[rank] < distance or (distances[rank] == distance and neighbours[rank] < j):
            break
        if rank + 1 < len(distances):
            distances[rank + 1], neighbours[rank + 1] = distances[rank], neighbours[rank]
        distances[rank], neighbours[rank] = distance, j


@borrowing_kernel
def vote(neighbours: Ints, k: int, codes: Ints, weights: Floats, shares: Floats, winners: Ints) -> None:
    """Count the first `k` of each row of `neighbours`. A tie goes to the class with the nearest member.

    `shares` starts at zero. If it has a row for each vote, it gets the classes' shares, with a tied winner's
    raised by the least amount. If not, its one row is scratch.
    """
    for i in range(len(neighbours)):
        tally, cast, winner = shares[min(i, len(shares) - 1)], 0.0, codes[neighbours[i, 0]]
        for j in neighbours[i, :k]:
            tally[codes[j]] += weights[j]
            cast += weights[j]
        for j in neighbours[i, :k]:
            winner = codes[j] if tally[codes[j]] > tally[winner] else winner
        winners[i] = winner
        if len(shares) < len(neighbours):
            for j in neighbours[i, :k]:
                tally[codes[j]] = 0
        else:
            _to_shares(tally, cast, winner)


@inline
def _to_shares(tally: Floats, cast: float, winner: int) -> None:
    tied = 0
    for code in range(len(tally)):
        tally[code] /= cast
    for code in range(len(tally)):
        tied += tally[code] == tally[winner]
    if tied > 1:
        tally[winner] = np.nextafter(tally[winner], 1.0)
