"""Finding each row's nearest centroid, once or again and again."""

from itertools import pairwise

import numpy as np

from milk._core.memory import aligned_empty
from milk._core.screening import LANES, row_buffer
from milk._core.threads import TASK_WORK, parallel_map, parallel_spans, thread_count
from milk._kernels.distances import GROUP
from milk._kernels.means import fill_costs
from milk._kernels.screening import Screen
from milk._kernels.types import Floats, Ints
from milk._kernels.yinyang import Batch, Bounds, Centroids, assign_blocks, move_centroids

_BATCH_CELLS = 2**17  # screened rows that stay in the second-level cache while the panels pass by
_BOUND_CELLS = 2**22  # lower bounds are held to this many, or to a tenth of the data's size if that is more


class Search:
    """The `labels` of the rows' nearest centroids, kept up to date as the centroids move.

    There is one centroid for each of the `ranks`, and a tie goes to the lowest. Neighbouring centroids should
    come together, since they share a bound.
    """

    def __init__(self, screen: Screen, points: Floats, ranks: Ints, *, once: bool = False) -> None:
        panels, blocks = -(-len(ranks) // LANES), -(-len(points) // LANES)
        most_groups = 1 if once else max(max(_BOUND_CELLS, points.nbytes // 40) // len(points), 1)
        self.screen, self.points = screen, points
        self.centroids = _centroids_at_centre(screen, ranks, panels, -(-panels // most_groups))
        self.bounds = _no_bounds(len(points), blocks, len(self.centroids.group_drifts))
        self.labels = self.bounds.labels[: len(points)]
        self.idle_batches: list[Batch] = []
        self.searched = self.most_searched = len(points) * panels

    def follow(self, centroids: Floats) -> Ints:
        """The labels for these centroids."""
        move_centroids(self.screen, self.centroids, centroids)
        blocks, tasks = len(self.bounds.lower), self._task_count()
        if tasks == 1:
            self.searched = self._assign((0, blocks))
        else:
            self.searched = sum(parallel_map(self._assign, pairwise(blocks * t // tasks for t in range(tasks + 1))))
        return self.labels

    def _task_count(self) -> int:
        """As many as the last step's work repays, and enough for Ctrl-C. No label depends on the cuts."""
        panel_work = 10 * (self.points.shape[1] + 24)
        work = self.searched * panel_work + 8 * self.bounds.lower.size
        tasks = max(min(work // (2 * TASK_WORK), 3 * thread_count()), self.most_searched * panel_work // 4e9, 1)
        return min(int(tasks), len(self.bounds.lower))

    def _assign(self, blocks: tuple[int, int]) -> int:
        try:
            batch = self.idle_batches.pop()
        except IndexError:
            batch = _empty_batch(self.points, len(self.centroids.group_drifts))
        searched = assign_blocks(self.screen, self.points, self.centroids, self.bounds, batch, *blocks)
        self.idle_batches.append(batch)
        return searched


def nearest_centroids(screen: Screen, points: Floats, centroids: Floats) -> Ints:
    """Each row's nearest centroid. A tie goes to the first."""
    return Search(screen, points, np.arange(len(centroids)), once=True).follow(centroids)


def row_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats) -> Floats:
    """Each row's squared distance to its centroid."""
    costs, labels, centroids = np.empty(len(points)), labels.astype(np.int32, copy=False), centroids.astype(np.float64)

    def run(start: int, stop: int) -> None:
        fill_costs(weights, points[start:stop], labels[start:stop], centroids, costs[start:stop])

    parallel_spans(run, len(points), 8 * (points.shape[1] + 8))
    return costs


def _centroids_at_centre(screen: Screen, ranks: Ints, panel_count: int, panels_per_group: int) -> Centroids:
    k, columns = len(ranks), len(screen.centre)
    exact, rows = np.empty((k, columns)), row_buffer(k, columns)
    panels, norms = aligned_empty((panel_count, columns, LANES), np.float32), np.empty(panel_count * LANES, np.float32)
    exact[:], rows[:], panels[:], norms[:] = screen.centre, 0, 0, np.inf
    drifts, group_drifts = np.empty(k, np.float32), np.empty(-(-panel_count // panels_per_group), np.float32)
    return Centroids(exact, ranks, rows, panels, norms, drifts, group_drifts, panels_per_group)


def _no_bounds(count: int, blocks: int, groups: int) -> Bounds:
    """Bounds that leave every row in doubt, and the spare lanes of the last block never."""
    lower = aligned_empty((blocks, groups, LANES), np.float32)
    lower[:] = 0
    lower[-1, :, count - (blocks - 1) * LANES :] = np.inf
    return Bounds(np.zeros(blocks * LANES, np.int32), np.zeros(blocks * LANES, np.float32), lower)


def _empty_batch(points: Floats, groups: int) -> Batch:
    count, columns = points.shape
    slots = LANES + min(count, 32 * GROUP * groups, 2048, max(_BATCH_CELLS // columns, LANES))
    return Batch(
        rows=row_buffer(slots, columns),
        norms=np.empty(slots, np.float32),
        scores=np.empty(slots, np.float32),
        sources=np.empty(slots, np.intp),
        queues=np.empty((groups, slots), np.uint32),
        lengths=np.zeros(groups, np.intp),
        slots=np.empty(LANES, np.uint32),
        tile=row_buffer(GROUP, LANES),
    )
