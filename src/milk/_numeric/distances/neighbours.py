"""An index for exact nearest-neighbour search."""

import math

import numpy as np

from milk._numeric.distances.neighbour_loops import FEW_COLUMNS, Desk, Tree, fill_boxes, find_neighbours
from milk._numeric.distances.screening import (
    filled_vectors,
    magnitude,
    new_vectors,
    safe_shift,
    screen_for,
    shifted,
    spatial_order,
)
from milk._numeric.distances.screening_loops import Screen, screen_rows
from milk._numeric.distances.tiles import GROUP
from milk._runtime.memory import require_memory
from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints

_DEPTH = 64
_LARGEST_LEAF = 64 * GROUP
_PLAIN_LEAF = 8 * GROUP  # where nothing is pruned: the rows between updates of the limits
_FEWEST_ROWS = 256  # that repay a tree
_LARGEST_HAND = 16


class NeighbourIndex:
    """Finds the `k` nearest of some checked `points`, which it keeps and which must not change.

    It is built for queries whose values are not far beyond the points', or beyond `reach`. Others are slower.
    """

    def __init__(self, points: Floats, k: int, reach: float = 0.0) -> None:
        largest = max(magnitude(points, "features"), reach)
        self.points, self.k, self.shift = points, k, safe_shift(largest, points.dtype)
        points, columns = shifted(points, self.shift), points.shape[1]
        screen = screen_for(points, math.ldexp(largest, self.shift), np.ones(columns), direct=columns <= FEW_COLUMNS)
        self.screen, self.tree = screen, _grow_tree(screen, points)
        self.wide_screen = Screen(screen.weights, screen.centre.astype(float), screen.scales.astype(float), *screen[3:])
        self.idle_desks: list[Desk] = []

    def search(self, queries: Floats) -> Ints:
        """For each query, the numbers of its neighbours, nearest first. Of equally far ones, the earlier is first."""
        require_memory(8 * len(queries) * self.k, "Listing the neighbours", "Apply the model to fewer rows at a time.")
        found = np.empty((len(queries), self.k), np.intp)
        if len(queries) and not self._fill(queries, found):
            # The largest queries get an index of their own, whose scale might blur what the others see.
            sizes = abs(queries).max(axis=1)
            far = sizes >= sizes.max() / 2**16
            found[far] = NeighbourIndex(self.points, self.k, float(sizes.max())).search(queries[far])
            found[~far] = self.search(queries[~far])
        return found

    def _fill(self, queries: Floats, found: Ints) -> bool:
        if self.shift or queries.itemsize < self.points.itemsize:
            with np.errstate(over="ignore"):  # what overflows is out of range, but must stay finite to be sorted
                queries = np.ldexp(queries, self.shift, dtype=np.float64).clip(-1e300, 1e300)
        screen, tree = self.wide_screen if queries.itemsize == 8 else self.screen, self.tree
        prunes = tree.boxes.size > 0
        rows = filled_vectors(spatial_order(queries, screen.weights, LANES if prunes else len(queries)))

        def run(start: int, stop: int) -> bool:
            try:
                desk = self.idle_desks.pop()
            except IndexError:
                desk = _empty_desk(tree, self.k)
            in_range = find_neighbours(screen, tree, queries, rows[start * LANES : stop * LANES], desk, found)
            self.idle_desks.append(desk)
            return in_range

        count, columns = tree.rows.shape
        visited = min(count, (self.k + LANES) * 2 ** min(columns / 2 + 1, 40))
        return all(parallel_spans(run, len(rows) // LANES, 8 * (visited * (columns + 4) + 3000 * self.k)))


def _grow_tree(screen: Screen, points: Floats) -> Tree:
    count, columns = points.shape
    leaf_size = GROUP * (2 + columns // 2)  # so that testing boxes costs little beside scanning
    prunes = leaf_size < _LARGEST_LEAF and count > max(_FEWEST_ROWS, 8 * leaf_size)
    leaf_size = leaf_size if prunes else _PLAIN_LEAF
    order = spatial_order(points, screen.weights, leaf_size if prunes else count)
    rows, norms = np.empty(points.shape, np.float32), np.full(count + GROUP, np.inf, np.float32)
    parallel_spans(
        lambda start, stop: screen_rows(screen, points, order[start:stop], rows[start:stop], norms[start:stop]),
        count,
        12 * (columns + 8),
    )
    boxes = np.empty((2 << ((count - 1) // leaf_size).bit_length(), 2, columns * prunes), np.float32)
    fill_boxes(rows, leaf_size, boxes)
    return Tree(points, order, rows, norms, boxes, leaf_size)


def _empty_desk(tree: Tree, k: int) -> Desk:
    count, columns = tree.rows.shape
    listed, hands = tree.leaf_size + min(count, 1024 + 64 * k, 2**16), -(-k // _LARGEST_HAND)
    size = -(-k // hands)
    panel, tile, held, gaps, scores = new_vectors(columns, PART, hands * size, _DEPTH, listed)
    return Desk(
        panels=panel[None],
        tile=tile,
        hands=held.reshape(hands, size, LANES),
        lone=np.empty(columns, np.float32),
        columns=np.empty(columns, np.uint32),
        pending=np.empty(_DEPTH, np.intp),
        pending_gaps=gaps,
        shortlist=np.empty(listed, np.intp),
        shortlist_scores=scores,
        distances=np.empty((LANES, k)),
    )
