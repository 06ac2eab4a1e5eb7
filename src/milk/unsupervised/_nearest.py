"""Finding each row's nearest centroid, once or again and again."""

from itertools import pairwise

import numpy as np

from milk._core.memory import aligned_empty
from milk._core.screening import new_tile
from milk._core.threads import TASK_WORK, parallel_map, parallel_spans, thread_count
from milk._kernels.distances import GROUP
from milk._kernels.means import fill_costs
from milk._kernels.screening import Screen
from milk._kernels.simd import LANES
from milk._kernels.types import Floats, Ints
from milk._kernels.yinyang import Bounds, Centroids, Desk, assign_blocks, move_centroids

_GROUP_SIZE = 24
_MOST_GROUPS = 32
_BOUND_CELLS = 2**24  # lower bounds are held to this many, or to a tenth of the data's size if that is more


class Search:
    """The `labels` of the rows' nearest centroids, kept up to date as the centroids move.

    There is one centroid for each of the `ranks`, and a tie goes to the lowest. Neighbouring centroids should
    come together, since they share a bound.
    """

    def __init__(self, screen: Screen, points: Floats, ranks: Ints, group_size: int) -> None:
        self.screen, self.points, self.centroids = screen, points, _centroids_at_centre(screen, ranks, group_size)
        self.groups = len(self.centroids.group_drifts)
        self.bounds = _no_bounds(len(points), self.groups)
        self.labels = self.bounds.labels[: len(points)]
        self.idle_desks: list[Desk] = []
        self.searched = self.most_searched = len(self.bounds.lower) * self.groups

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
        panel_work = 8 * (self.centroids.group_size + 16) * (self.points.shape[1] + 12)
        work = self.searched * panel_work + 8 * self.bounds.lower.size
        tasks = max(min(work // (2 * TASK_WORK), 3 * thread_count()), self.most_searched * panel_work // 4e9, 1)
        return min(int(tasks), len(self.bounds.lower))

    def _assign(self, blocks: tuple[int, int]) -> int:
        try:
            desk = self.idle_desks.pop()
        except IndexError:
            desk = _empty_desk(self.points.shape[1], self.groups)
        searched = assign_blocks(self.screen, self.points, self.centroids, self.bounds, desk, *blocks)
        self.idle_desks.append(desk)
        return searched


def nearest_centroids(screen: Screen, points: Floats, centroids: Floats) -> Ints:
    """Each row's nearest centroid. A tie goes to the first."""
    return Search(screen, points, np.arange(len(centroids)), GROUP * -(-len(centroids) // GROUP)).follow(centroids)


def row_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats) -> Floats:
    """Each row's squared distance to its centroid."""
    costs, labels, centroids = np.empty(len(points)), labels.astype(np.int32, copy=False), centroids.astype(np.float64)

    def run(start: int, stop: int) -> None:
        fill_costs(weights, points[start:stop], labels[start:stop], centroids, costs[start:stop])

    parallel_spans(run, len(points), 8 * (points.shape[1] + 8))
    return costs


def group_size(points: Floats, k: int) -> int:
    """How many neighbouring centroids should share a lower bound."""
    most_groups = max(max(_BOUND_CELLS, points.nbytes // 40) // len(points), 1)
    groups = min(max(round(k / _GROUP_SIZE), 1), most_groups, _MOST_GROUPS)
    return GROUP * -(-k // (groups * GROUP))


def _centroids_at_centre(screen: Screen, ranks: Ints, size: int) -> Centroids:
    k, columns = len(ranks), len(screen.centre)
    exact, norms = np.empty((k, columns)), np.empty(k + GROUP, np.float32)
    exact[:], norms[k:] = screen.centre, np.inf
    drifts, group_drifts = np.empty(k, np.float32), np.empty(-(-k // size), np.float32)
    return Centroids(exact, ranks, np.empty((k, columns), np.float32), norms, drifts, group_drifts, size)


def _no_bounds(count: int, groups: int) -> Bounds:
    """Bounds that leave every row in doubt, and the spare lanes of the last block never."""
    blocks = -(-count // LANES)
    upper, runners_up = np.zeros((2, blocks * LANES), np.float32)
    lower = np.zeros((blocks, groups, LANES), np.float32)
    lower[-1, :, count - (blocks - 1) * LANES :] = np.inf
    return Bounds(np.zeros(blocks * LANES, np.int32), upper, lower, runners_up)


def _empty_desk(columns: int, groups: int) -> Desk:
    queues, lengths = np.empty((groups, 2 * LANES), np.uint64), np.zeros(groups, np.intp)
    return Desk(queues, lengths, aligned_empty((1, columns, LANES), np.float32), new_tile())
