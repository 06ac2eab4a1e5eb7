"""An index for exact nearest-neighbour search."""

import math
from functools import cached_property

import numpy as np

from milk._numeric.distances.kdtree import spatial_order
from milk._numeric.distances.neighbour_loops import FEW_COLUMNS, Tree, Workspace, fill_boxes, find_neighbours
from milk._numeric.distances.pairwise import distances_in_range
from milk._numeric.distances.screening import (
    magnitude,
    new_vectors,
    pad_to_vectors,
    safe_shift,
    screen_for,
    shifted,
)
from milk._numeric.distances.screening_loops import Screen, screen_rows
from milk._numeric.distances.tiles import CANCELLATION, PRODUCT_ROWS
from milk._runtime.memory import require_memory
from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints

_DEPTH = 64  # of the stack, which is more than that of any tree
_LARGEST_LEAF = 64 * PRODUCT_ROWS
_PLAIN_LEAF = 8 * PRODUCT_ROWS  # where nothing is pruned: the rows between updates of the limits
_FEWEST_ROWS = 256  # for which a tree is worth building
_LARGEST_BUCKET = 16
_FEW_ROWS, _MANY_COLUMNS = 512, 2048


class NeighbourIndex:
    """Finds the `k` nearest of some finite `points`, which it keeps and which must not change."""

    def __init__(self, points: Floats, k: int) -> None:
        self.points, self.k = points, k

    @cached_property
    def _tree_search(self) -> _TreeSearch:
        return _TreeSearch(self.points, self.k)

    def search(self, queries: Floats) -> Ints:
        """For each query, the row numbers of its neighbours, nearest first. A tie goes to the earlier row."""
        require_memory(8 * len(queries) * self.k, "Listing the neighbours", "Apply the model to fewer rows at a time.")
        few_and_long = len(self.points) <= _FEW_ROWS and self.points.shape[1] >= _MANY_COLUMNS
        if not few_and_long or len(queries) < PART:
            return self._tree_search.search(queries)
        # One float64 matrix product then costs less than making the float32 copies.
        if (distances := distances_in_range(queries, self.points, root=False)) is None:
            return self._tree_search.search(queries)
        order = distances.argsort(axis=1)[:, : self.k + 1]
        nearest = np.take_along_axis(distances, order, axis=1)
        error = self.points.shape[1] * np.finfo(np.float64).eps * 2 / CANCELLATION
        if (tied := (np.diff(nearest) <= error * nearest[:, 1:] + np.finfo(np.float64).tiny).any(axis=1)).any():
            order[tied, : self.k] = self._tree_search.search(queries[tied])
        return order[:, : self.k].copy()


class _TreeSearch:
    """A k-d tree of screened points.

    It expects queries whose values are not much larger than the points' or than `largest_query`. Others are slower.
    """

    def __init__(self, points: Floats, k: int, largest_query: float = 0.0) -> None:
        largest = max(magnitude(points, "features"), largest_query)
        self.points, self.k, self.shift = points, k, safe_shift(largest, points.dtype)
        points, columns = shifted(points, self.shift), points.shape[1]
        screen = screen_for(points, math.ldexp(largest, self.shift), np.ones(columns), direct=columns <= FEW_COLUMNS)
        self.screen, self.tree = screen, _grow_tree(screen, points)
        self.float64_screen = Screen(
            screen.weights, screen.centre.astype(float), screen.scales.astype(float), *screen[3:]
        )
        self.idle_workspaces: list[Workspace] = []

    def search(self, queries: Floats) -> Ints:
        found = np.empty((len(queries), self.k), np.intp)
        if len(queries) and not self._fill(queries, found):
            # The largest queries get a tree of their own, since its scale would be too coarse for the others.
            sizes = abs(queries).max(axis=1)
            far = sizes >= sizes.max() / 2**16
            found[far] = _TreeSearch(self.points, self.k, float(sizes.max())).search(queries[far])
            found[~far] = self.search(queries[~far])
        return found

    def _fill(self, queries: Floats, found: Ints) -> bool:
        """Fill `found`, unless a query is too large to be screened. Return whether all could be."""
        if self.shift or queries.itemsize < self.points.itemsize:
            with np.errstate(over="ignore"):  # what overflows is out of range, but must stay finite to be sorted
                queries = np.ldexp(queries, self.shift, dtype=np.float64).clip(-1e300, 1e300)
        screen, tree = self.float64_screen if queries.itemsize == 8 else self.screen, self.tree
        prunes = tree.boxes.size > 0
        rows = pad_to_vectors(spatial_order(queries, screen.weights, LANES if prunes else len(queries)))

        def run(start: int, stop: int) -> bool:
            try:
                work = self.idle_workspaces.pop()
            except IndexError:
                work = _new_workspace(tree, self.k)
            in_range = find_neighbours(screen, tree, queries, rows[start * LANES : stop * LANES], work, found)
            self.idle_workspaces.append(work)
            return in_range

        count, columns = tree.rows.shape
        visited = min(count, (self.k + LANES) * 2 ** min(columns / 2 + 1, 40))
        return all(parallel_spans(run, len(rows) // LANES, 8 * (visited * (columns + 4) + 3000 * self.k)))


def _grow_tree(screen: Screen, points: Floats) -> Tree:
    count, columns = points.shape
    leaf_size = PRODUCT_ROWS * (2 + columns // 2)  # so that testing boxes costs little beside scanning
    prunes = leaf_size < _LARGEST_LEAF and count > max(_FEWEST_ROWS, 8 * leaf_size)
    leaf_size = leaf_size if prunes else _PLAIN_LEAF
    order = spatial_order(points, screen.weights, leaf_size if prunes else count)
    rows, norms = np.empty(points.shape, np.float32), np.full(count + PRODUCT_ROWS, np.inf, np.float32)
    parallel_spans(
        lambda start, stop: screen_rows(screen, points, order[start:stop], rows[start:stop], norms[start:stop]),
        count,
        12 * (columns + 8),
    )
    boxes = np.empty((2 << ((count - 1) // leaf_size).bit_length(), 2, columns * prunes), np.float32)
    fill_boxes(rows, leaf_size, boxes)
    return Tree(points, order, rows, norms, boxes, leaf_size)


def _new_workspace(tree: Tree, k: int) -> Workspace:
    count, columns = tree.rows.shape
    listed, buckets = tree.leaf_size + min(count, 1024 + 64 * k, 2**16), -(-k // _LARGEST_BUCKET)
    size = -(-k // buckets)
    panel, tile, kept, gaps, scores = new_vectors(columns, PART, buckets * size, _DEPTH, listed)
    return Workspace(
        panels=panel[None],
        tile=tile,
        buckets=kept.reshape(buckets, size, LANES),
        single_query=np.empty(columns, np.float32),
        columns=np.empty(columns, np.uint32),
        stack=np.empty(_DEPTH, np.intp),
        stack_distances=gaps,
        candidates=np.empty(listed, np.intp),
        candidate_scores=scores,
        distances=np.empty((LANES, k)),
    )
