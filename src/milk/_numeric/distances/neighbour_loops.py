"""The exact k nearest neighbours of each query.

Nearby queries search a k-d tree in batches, one query in each SIMD lane. A node is skipped if its bounding box is too
far from every query of the batch. Each query has a *limit*, above which a score cannot belong to one of its k nearest
rows. Rows that score within some query's limit become candidates, which are finally ranked by exact distance. With
many columns the leaves are large, and this becomes a brute-force search.

The limit comes from the k lowest scores so far, which are kept sorted. A long sorted list is slow to update, so for
a large k the scores go in turn to several short lists, the *buckets*. Together they hold at least k scores, so the
highest of them all still gives a limit.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.neighbour_lists import clear, insert, push, sort_heap
from milk._numeric.distances.screening_loops import (
    INFINITY,
    Screen,
    exact_distance,
    gather_panel,
    in_range,
    screened_products,
    upper_bounds,
)
from milk._numeric.distances.tiles import PRODUCT_ROWS, direct_distances
from milk._runtime.jit import compiled, inline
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
    """A complete binary k-d tree. Node 1 is the root, and node i has the children 2i and 2i + 1.

    points: (rows, columns), as the caller gave them.
    order: (rows,), their row numbers, leaf by leaf.
    rows: (rows, columns), the screened points in that order.
    norms: (rows + PRODUCT_ROWS,), their squared lengths, padded with infinity.
    boxes: (nodes, 2, columns), each node's lowest and highest corner. It has no columns if pruning would not pay.
    """

    points: Floats
    order: Ints
    rows: Floats
    norms: Floats
    boxes: Floats
    leaf_size: int


class Workspace(NamedTuple):
    """One thread's scratch arrays.

    panels: (1, columns, LANES), the screened batch of queries.
    tile: (PART, LANES).
    buckets: (buckets, scores in each, LANES), each query's lowest scores.
    single_query: (columns,), the first query again, for a batch that has no other.
    columns: (columns,), the columns in which some screened query is not zero.
    stack, stack_distances: (depth,) and (depth, LANES), the nodes still to visit and their squared distances.
    candidates, candidate_scores: (most,) and (most, LANES), positions in `Tree.rows` and their scores.
    distances: (LANES, k), the exact squared distances of each query's neighbours so far.
    """

    panels: Floats
    tile: Floats
    buckets: Floats
    single_query: Floats
    columns: Ints
    stack: Ints
    stack_distances: Floats
    candidates: Ints
    candidate_scores: Floats
    distances: Floats


@compiled
def fill_boxes(rows: Floats, leaf_size: int, boxes: Floats) -> None:
    """Fill `Tree.boxes` from `Tree.rows`. An empty node's box is infinitely far from everything."""
    leaves = len(boxes) // 2
    for node in range(len(boxes) - 1, 0, -1):
        for f in range(boxes.shape[2]):
            if node < leaves:
                low = min(boxes[2 * node, 0, f], boxes[2 * node + 1, 0, f])
                high = max(boxes[2 * node, 1, f], boxes[2 * node + 1, 1, f])
            else:
                low, high, start = INFINITY, -INFINITY, (node - leaves) * leaf_size
                for j in range(start, min(start + leaf_size, len(rows))):
                    low, high = min(low, rows[j, f]), max(high, rows[j, f])
            boxes[node, 0, f], boxes[node, 1, f] = low, high


@compiled
def find_neighbours(screen: Screen, tree: Tree, queries: Floats, rows: Ints, work: Workspace, found: Ints) -> bool:
    """Fill `found[i]`, nearest first, for each i in `rows`. Return whether all were within the screen's range.

    queries: (queries, columns).
    rows: numbers of queries, with the last repeated to fill whole vectors.
    found: (queries, k).
    """
    for first in range(0, len(rows), LANES):
        batch = rows[first : first + LANES]
        norms = gather_panel(screen, queries, batch, work.tile, work.panels, 0)
        if not in_range(norms):
            return False
        _search(screen, tree, queries, batch, norms, work, found)
    return True


@inline
def _search(
    screen: Screen, tree: Tree, queries: Floats, batch: Ints, norms: Vector, work: Workspace, found: Ints
) -> None:
    """Search the tree for one `batch` of query numbers, depth first and nearer child first."""
    far, single = splat(work.tile, INFINITY), batch[0] == batch[-1] and len(work.single_query) >= PART
    for bucket in range(len(work.buckets)):
        for rank in range(work.buckets.shape[1]):
            store(work.buckets, (bucket, rank, 0), far)
    for lane in range(LANES):
        clear(work.distances[lane], found[batch[lane]])
    used = work.columns[: _list_used_columns(work)]
    leaves, limits, listed, depth = len(tree.boxes) // 2, far, 0, 1
    work.stack[0] = 1
    store(work.stack_distances, (0, 0), splat(work.tile, 0))
    while depth:
        depth -= 1
        node = work.stack[depth]
        reached = lane_bits(load(work.stack_distances, (depth, 0)) < limits)
        if reached and node < leaves:
            _push_children(tree, work, node, depth)
            depth += 2
        elif reached:
            before, listed = listed, _scan(tree, work, node - leaves, used, single, norms, limits, listed)
            # Bound the k-th neighbour's true distance, and then the score of any row that is as near.
            limits = upper_bounds(screen, norms, upper_bounds(screen, norms, _update_buckets(work, before, listed)))
        if not depth or listed + tree.leaf_size > len(work.candidates):
            _refine(screen, tree, queries, batch, work, limits, listed, found)
            listed = 0
    for lane in range(LANES if found.shape[1] > _LONGEST_LIST else 0):
        if lane == 0 or batch[lane] != batch[lane - 1]:
            sort_heap(work.distances[lane], found[batch[lane]])


@inline
def _list_used_columns(work: Workspace) -> int:
    """Fill `work.single_query` and `work.columns`. Return how many columns are listed, which is few in sparse data."""
    count = 0
    for f in range(len(work.single_query)):
        work.single_query[f], work.columns[count] = work.panels[0, f, 0], f
        count += lane_bits(load(work.panels, (0, f, 0)) == 0) != (1 << LANES) - 1
    return count


@inline
def _push_children(tree: Tree, work: Workspace, node: int, depth: int) -> None:
    left, right = (
        _box_distances(tree.boxes, 2 * node, work.panels),
        _box_distances(tree.boxes, 2 * node + 1, work.panels),
    )
    left_on_top = int(total(left) < total(right))
    work.stack[depth + left_on_top], work.stack[depth + 1 - left_on_top] = 2 * node, 2 * node + 1
    store(work.stack_distances, (depth + left_on_top, 0), left)
    store(work.stack_distances, (depth + 1 - left_on_top, 0), right)


@inline
def _box_distances(boxes: Floats, node: int, panels: Floats) -> Vector:
    """The squared distance from each query to a node's box."""
    squares, low, high = splat(panels, 0), boxes[node, 0], boxes[node, 1]
    for f in range(len(low)):
        x = load(panels, (0, f, 0))
        gap = x - minimum(maximum(x, low[f]), high[f])
        squares = fma(gap, gap, squares)
    return squares


@inline
def _scan(
    tree: Tree, work: Workspace, leaf: int, used: Ints, single: bool, norms: Vector, limits: Vector, listed: int
) -> int:
    """Add a leaf's rows that score within some query's limit to the `listed` candidates. Return the new count."""
    start, last = leaf * tree.leaf_size, len(tree.rows) - 1
    stop = min(start + tree.leaf_size, len(tree.rows))
    if tree.rows.shape[1] <= FEW_COLUMNS:
        for j in range(start, stop):
            listed = _add_candidate(work, listed, j, direct_distances(work.panels, 0, tree.rows, j), limits)
    elif single:
        for j in range(start, stop):
            listed = _add_candidate(
                work, listed, j, splat(work.tile, _single_score(work.single_query, tree.rows, j)), limits
            )
    else:
        for j in range(start, stop, PRODUCT_ROWS):
            chosen = j, min(j + 1, last), min(j + 2, last), min(j + 3, last), min(j + 4, last), min(j + 5, last)
            products = screened_products(work.panels, 0, tree.rows, chosen, used, 0)
            for offset in range(PRODUCT_ROWS):
                scores = fma(products[offset], -2, norms + tree.norms[np.uint64(j + offset)])
                listed = _add_candidate(work, listed, j + offset, scores, limits)
    return listed


@inline
def _single_score(query: Floats, rows: Floats, j: int) -> float:
    """The score of one query and row `j`, vectorised across the columns rather than across queries."""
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
def _update_buckets(work: Workspace, start: int, stop: int) -> Vector:
    """Insert the scores of candidates `start` to `stop` into the buckets. Return the highest score that is kept."""
    buckets, size = work.buckets, work.buckets.shape[1]
    bucket = start % len(buckets) if len(buckets) > 1 else 0
    for entry in range(start, stop):
        scores, bucket = load(work.candidate_scores, (entry, 0)), bucket + 1 if bucket + 1 < len(buckets) else 0
        for rank in range(size):
            kept = load(buckets, (bucket, rank, 0))
            store(buckets, (bucket, rank, 0), minimum(kept, scores))
            scores = maximum(kept, scores)
    highest = load(buckets, (0, size - 1, 0))
    for bucket in range(1, len(buckets)):
        highest = maximum(highest, load(buckets, (bucket, size - 1, 0)))
    return highest


@inline
def _add_candidate(work: Workspace, listed: int, j: int, scores: Vector, limits: Vector) -> int:
    """Write row `j` after the candidates, and count it only if it is within a limit. That needs no branch."""
    work.candidates[np.uint64(listed)] = j
    store(work.candidate_scores, (listed, 0), scores)
    return listed + int(lane_bits(scores < limits) != 0)


@inline
def _refine(
    screen: Screen, tree: Tree, queries: Floats, batch: Ints, work: Workspace, limits: Vector, listed: int, found: Ints
) -> None:
    """Merge the candidates into each query's neighbours, by exact distance.

    Once a query has k neighbours at distance 0, only earlier rows can displace them. The tile's first row holds the
    last row number that is worth trying.
    """
    used, heap, last = 0, found.shape[1] > _LONGEST_LIST, found.shape[1] - 1
    store(work.tile, (0, 0), splat(work.tile, INFINITY))
    for lane in range(LANES):
        used |= int(lane == 0 or batch[lane] != batch[lane - 1]) << lane
    for entry in range(listed):
        j = tree.order[work.candidates[entry]]
        wanted = lane_bits((load(work.candidate_scores, (entry, 0)) < limits) & (load(work.tile, (0, 0)) >= j)) & used
        while wanted:
            lane, wanted = lowest_bit(wanted), wanted & (wanted - 1)
            distance = exact_distance(screen.weights, queries, batch[lane], tree.points, j)
            distances, neighbours = work.distances[lane], found[batch[lane]]
            if heap:
                push(distances, neighbours, distance, j)
            else:
                insert(distances, neighbours, distance, j)
            if distances[0 if heap else last] == 0:
                work.tile[0, lane] = neighbours[0 if heap else last]
