"""The exact k nearest neighbours of each query.

A panel of nearby queries, one to a lane, goes down a k-d tree together, and passes over each node whose box
is out of reach of them all. Each lane keeps its k lowest scores in sorted vectors, so no query is handled
alone until the end, when the few rows that scored within its limit are ranked by exact distance. With many
columns the leaves grow, and the search becomes the full one at the engine's full speed.

A large k would make those vectors slow to keep sorted. Rows are then dealt out among several short `hands`,
each of which keeps its own lowest scores. Together they hold k rows, so the worst of them is a limit too.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.neighbour_lists import clear, insert, push, sort_heap
from milk._numeric.distances.screening_loops import (
    FAR,
    Screen,
    at_most,
    exact_distance,
    gather_panel,
    in_range,
    screened_products,
)
from milk._numeric.distances.tiles import GROUP, direct_distances
from milk._runtime.jit import inline, kernel
from milk._runtime.simd import (
    LANES,
    PART,
    Vector,
    fma,
    lane_bits,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from milk._runtime.types import Floats, Ints

FEW_COLUMNS = 4  # up to here scores come from differences, which keep their digits among close neighbours

_LONGEST_LIST = 16  # more neighbours than this are kept in a heap


class Tree(NamedTuple):
    """The `points`, and their screened `rows` and `norms` in the tree's `order`.

    Node 1 is the root, and node i has children 2i and 2i + 1. `boxes[i]` is its lowest and highest corner.
    Where boxes would rule nothing out, they have no columns.
    """

    points: Floats
    order: Ints
    rows: Floats
    norms: Floats
    boxes: Floats
    leaf_size: int


class Desk(NamedTuple):
    """One thread's room: a panel of queries, its `hands`, nodes yet to visit, and rows on a shortlist.

    A query that has the panel to itself is also laid out as a `lone` row.
    """

    panels: Floats
    tile: Floats
    hands: Floats
    lone: Floats
    columns: Ints
    pending: Ints
    pending_gaps: Floats
    shortlist: Ints
    shortlist_scores: Floats
    distances: Floats


@kernel
def fill_boxes(rows: Floats, leaf_size: int, boxes: Floats) -> None:
    """Find each node's box. That of an empty node is inside out, and so infinitely far from everything."""
    leaves = len(boxes) // 2
    for node in range(len(boxes) - 1, 0, -1):
        for f in range(boxes.shape[2]):
            if node < leaves:
                low = min(boxes[2 * node, 0, f], boxes[2 * node + 1, 0, f])
                high = max(boxes[2 * node, 1, f], boxes[2 * node + 1, 1, f])
            else:
                low, high, start = FAR, -FAR, (node - leaves) * leaf_size
                for j in range(start, min(start + leaf_size, len(rows))):
                    low, high = min(low, rows[j, f]), max(high, rows[j, f])
            boxes[node, 0, f], boxes[node, 1, f] = low, high


@kernel
def find_neighbours(screen: Screen, tree: Tree, queries: Floats, rows: Ints, desk: Desk, found: Ints) -> bool:
    """Fill `found[i]`, nearest first, for each i in `rows`. Say whether all were within the screen's range.

    `rows` fills whole vectors, by repeating its last entry.
    """
    for first in range(0, len(rows), LANES):
        lanes = rows[first : first + LANES]
        norms = gather_panel(screen, queries, lanes, desk.tile, desk.panels, 0)
        if not in_range(norms):
            return False
        _search(screen, tree, queries, lanes, norms, desk, found)
    return True


@inline
def _search(screen: Screen, tree: Tree, queries: Floats, lanes: Ints, norms: Vector, desk: Desk, found: Ints) -> None:
    """Walk the tree depth first, nearer child first."""
    far, lone = splat(desk.tile, FAR), lanes[0] == lanes[-1] and len(desk.lone) >= PART
    for hand in range(len(desk.hands)):
        for rank in range(desk.hands.shape[1]):
            store(desk.hands, (hand, rank, 0), far)
    for lane in range(LANES):
        clear(desk.distances[lane], found[lanes[lane]])
    used = desk.columns[: _list_columns(desk)]
    leaves, limits, listed, depth = len(tree.boxes) // 2, far, 0, 1
    desk.pending[0] = 1
    store(desk.pending_gaps, (0, 0), splat(desk.tile, 0))
    while depth:
        depth -= 1
        node = desk.pending[depth]
        reached = lane_bits(load(desk.pending_gaps, (depth, 0)) < limits)
        if reached and node < leaves:
            _push_children(tree, desk, node, depth)
            depth += 2
        elif reached:
            before, listed = listed, _scan(tree, desk, node - leaves, used, lone, norms, limits, listed)
            # The k-th neighbour is at most so far, and a row at most so far has at most this score.
            limits = at_most(screen, norms, at_most(screen, norms, _deal(desk, before, listed)))
        if not depth or listed + tree.leaf_size > len(desk.shortlist):
            _settle(screen, tree, queries, lanes, desk, limits, listed, found)
            listed = 0
    for lane in range(LANES if found.shape[1] > _LONGEST_LIST else 0):
        if lane == 0 or lanes[lane] != lanes[lane - 1]:
            sort_heap(desk.distances[lane], found[lanes[lane]])


@inline
def _list_columns(desk: Desk) -> int:
    """Copy the first query to `lone`, then list and count the columns where any is off centre: few, in sparse data."""
    count = 0
    for f in range(len(desk.lone)):
        desk.lone[f], desk.columns[count] = desk.panels[0, f, 0], f
        count += lane_bits(load(desk.panels, (0, f, 0)) == 0) != (1 << LANES) - 1
    return count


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
def _scan(tree: Tree, desk: Desk, leaf: int, used: Ints, lone: bool, norms: Vector, limits: Vector, listed: int) -> int:
    """Shortlist a leaf's rows that score within some query's limit. Give the new length of the list."""
    start, last = leaf * tree.leaf_size, len(tree.rows) - 1
    stop = min(start + tree.leaf_size, len(tree.rows))
    if tree.rows.shape[1] <= FEW_COLUMNS:
        for j in range(start, stop):
            listed = _offer(desk, listed, j, direct_distances(desk.panels, 0, tree.rows, j), limits)
    elif lone:
        for j in range(start, stop):
            listed = _offer(desk, listed, j, splat(desk.tile, _lone_score(desk.lone, tree.rows, j)), limits)
    else:
        for j in range(start, stop, GROUP):
            chosen = j, min(j + 1, last), min(j + 2, last), min(j + 3, last), min(j + 4, last), min(j + 5, last)
            products = screened_products(desk.panels, 0, tree.rows, chosen, used, 0)
            for offset in range(GROUP):
                scores = fma(products[offset], -2, norms + tree.norms[np.uint64(j + offset)])
                listed = _offer(desk, listed, j + offset, scores, limits)
    return listed


@inline
def _lone_score(query: Floats, rows: Floats, j: int) -> float:
    """A score with a column in each lane, where a panel would repeat one query in them all."""
    whole = len(query) - len(query) % LANES
    squares = splat(rows, 0)
    for f in range(0, whole, LANES):
        differences = load(rows, (j, f)) - load(query, f)
        squares = fma(differences, differences, squares)
    score: float = total(squares)
    for f in range(whole, len(query), PART):
        rest = load_part(rows, (j, f), len(query) - f) - load_part(query, f, len(query) - f)
        score += total(rest * rest)
    return score


@inline
def _deal(desk: Desk, start: int, stop: int) -> Vector:
    """Deal part of the shortlist into the hands, which keep their lowest scores. Give the highest that is kept."""
    hands, size = desk.hands, desk.hands.shape[1]
    hand = start % len(hands) if len(hands) > 1 else 0
    for entry in range(start, stop):
        scores, hand = load(desk.shortlist_scores, (entry, 0)), hand + 1 if hand + 1 < len(hands) else 0
        for rank in range(size):
            held = load(hands, (hand, rank, 0))
            store(hands, (hand, rank, 0), minimum(held, scores))
            scores = maximum(held, scores)
    highest = load(hands, (0, size - 1, 0))
    for hand in range(1, len(hands)):
        highest = maximum(highest, load(hands, (hand, size - 1, 0)))
    return highest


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
    """Merge the shortlist into each query's neighbours, by exact distance.

    Once a query has k rows equal to itself, only earlier rows can displace them: the tile has its cut-off.
    """
    used, heap, last = 0, found.shape[1] > _LONGEST_LIST, found.shape[1] - 1
    store(desk.tile, (0, 0), splat(desk.tile, FAR))
    for lane in range(LANES):
        used |= int(lane == 0 or lanes[lane] != lanes[lane - 1]) << lane
    for entry in range(listed):
        j = tree.order[desk.shortlist[entry]]
        wanted = lane_bits((load(desk.shortlist_scores, (entry, 0)) < limits) & (load(desk.tile, (0, 0)) >= j)) & used
        while wanted:
            lane, wanted = lowest_bit(wanted), wanted & (wanted - 1)
            distance = exact_distance(screen.weights, queries, lanes[lane], tree.points, j)
            distances, neighbours = desk.distances[lane], found[lanes[lane]]
            if heap:
                push(distances, neighbours, distance, j)
            else:
                insert(distances, neighbours, distance, j)
            if distances[0 if heap else last] == 0:
                desk.tile[0, lane] = neighbours[0 if heap else last]
