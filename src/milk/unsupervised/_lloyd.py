"""Lloyd's algorithm: assign each row to its nearest centroid, move each centroid to its mean, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from milk._core.distances import padded
from milk._core.memory import aligned_empty
from milk._core.screening import spatial_order
from milk._core.threads import TASK_WORK, checkpoint, parallel_map, thread_count
from milk._kernels.means import Totals, fill_means, list_moves, transfer_rows
from milk._kernels.screening import Screen
from milk._kernels.types import Floats, Ints
from milk.unsupervised._nearest import Search, group_size, row_costs

_BLOCK_CELLS = 2**25  # of the data, summed between chances for Ctrl-C


@dataclass(frozen=True, eq=False)
class Clustering:
    """Each row's nearest centroid, and the centroids, none of them without a row."""

    labels: Ints
    centroids: Floats
    converged: bool
    updates: int = 0


def lloyd(
    screen: Screen, points: Floats, start: Floats, max_iter: int, advance: Callable[[], None], tol: float = 0
) -> Clustering:
    """Update the centroids until no row changes cluster, or `max_iter` times, calling `advance` after each.

    An update whose squared moves add up to less than `tol` is also the last.
    """
    size = group_size(points, len(start))
    order = spatial_order(start.astype(np.float64, copy=False), screen.weights, size)
    centroids = start[order].astype(points.dtype, copy=False)
    search, sums = Search(screen, points, order, size), Sums(points, len(order))
    updates, fresh, settled = 0, False, False
    while True:
        changed = sums.follow(search.follow(centroids))
        while not sums.counts.all():
            if not reseed(screen.weights, points, search.labels, centroids, sums.counts):
                return _in_order(order, search.labels, centroids, sums.counts, updates, converged=True)
            sums.follow(search.follow(centroids))
        if updates == max_iter or settled or (fresh and not changed):
            return _in_order(order, search.labels, centroids, sums.counts, updates, converged=settled or not changed)
        updates += changed
        # Rows that joined a sum and left it again leave rounding errors, so the last means come from fresh sums.
        if fresh := updates == max_iter or not changed:
            sums.restart(search.labels)
        before = centroids.copy() if tol else centroids
        sums.fill_means(centroids)
        settled = bool(tol and np.square(centroids - before, dtype=np.float64).sum() < tol)
        advance()
        checkpoint()


class Sums:
    """The `counts` and sums of `k` clusters, kept up to date from the rows that change label."""

    def __init__(self, points: Floats, k: int) -> None:
        count, columns = points.shape
        self.points, self.labels, self.counts = points, np.full(count, -1, np.float32), np.zeros(k, np.intp)
        self.totals = Totals(self.counts, *aligned_empty((2, k, padded(columns, np.float64)), np.float64))
        self.moves = np.empty((min(count, max(_BLOCK_CELLS // (columns + 256), 1)), 3), np.int32)

    def follow(self, labels: Ints) -> bool:
        """Take on these labels, and say whether any has changed."""
        changed = False
        for start in range(0, len(labels), len(self.moves)):
            block = slice(start, start + len(self.moves))
            if count := list_moves(self.labels[block], labels[block], self.moves):
                self._transfer(self.points[block], self.moves[:count])
                changed = True
        return changed

    def restart(self, labels: Ints) -> None:
        """Sum every row afresh."""
        self.labels[:], self.counts[:] = -1, 0
        self.follow(labels)

    def fill_means(self, means: Floats) -> None:
        """Write the mean of each cluster. An empty one gets no sensible value."""
        fill_means(self.totals, means)

    def _transfer(self, points: Floats, moves: Ints) -> None:
        k, columns = len(self.counts), points.shape[1]
        if (work := 8 * len(moves) * columns) < 4 * TASK_WORK or columns < 32:
            transfer_rows(points, moves, self.totals, 0, k)
        else:
            tasks = int(min(work // (2 * TASK_WORK), thread_count(), k))
            cuts = pairwise(k * task // tasks for task in range(tasks + 1))
            parallel_map(lambda clusters: transfer_rows(points, moves, self.totals, *clusters), cuts)


def reseed(weights: Floats, points: Floats, labels: Ints, centroids: Floats, counts: Ints) -> bool:
    """Move the centroids that have no rows onto the rows farthest from theirs. Say whether there were any."""
    empty = np.flatnonzero(counts == 0)
    far = costliest(row_costs(weights, points, labels, centroids), len(empty))
    centroids[empty[: len(far)]] = points[far]
    return len(far) > 0


def costliest(costs: Floats, count: int) -> Ints:
    """Up to `count` rows of positive cost, the costliest first."""
    least = np.partition(costs, -count)[-count] if count < len(costs) else 0
    far = np.flatnonzero((costs >= least) & (costs > 0))
    return far[np.argsort(-costs[far], kind="stable")[:count]]


def _in_order(
    order: Ints, labels: Ints, centroids: Floats, counts: Ints, updates: int, *, converged: bool
) -> Clustering:
    """Number the clusters as their starting centroids were, leaving out those that have no rows."""
    kept = order.argsort()
    kept = kept[counts[kept] > 0]
    numbers = np.empty(len(order), np.intp)
    numbers[kept] = np.arange(len(kept))
    return Clustering(numbers.take(labels), centroids[kept], converged, updates)
