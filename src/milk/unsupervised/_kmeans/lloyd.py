"""Lloyd's algorithm: assign each row to its nearest centroid, move each centroid to its mean, and repeat."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from milk._numeric.distances.kdtree import spatial_order
from milk._numeric.distances.panels import padded
from milk._numeric.distances.screening_loops import Screen
from milk._numeric.distances.tiles import PRODUCT_ROWS
from milk._runtime.memory import aligned_empty, may_copy
from milk._runtime.simd import LANES
from milk._runtime.team import LONGEST_TASK, new_queue, share_count, work_together
from milk._runtime.threads import thread_count
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.lloyd_loops import (
    CHANGED,
    EMPTIED,
    PLACE,
    STATE_SIZE,
    UPDATES,
    WITHIN_TOL,
    Plan,
    Run,
    run_tasks,
)
from milk.unsupervised._kmeans.means import Totals, fill_means, sum_rows
from milk.unsupervised._kmeans.nearest import new_centroids, new_workspace, row_costs, search_work
from milk.unsupervised._kmeans.nearest_loops import Workspace
from milk.unsupervised._kmeans.yinyang import RowBlocks

_BOUND_CELLS = 2**22  # how many lower bounds any table may keep; a large one may keep one for every two cells
_MOST_GROUPS = 128
_WINDOW = 2**16  # rows that are sorted together: few enough for a memory-mapped file to be read nearly in order


@dataclass(frozen=True, eq=False)
class Clustering:
    """Each row's nearest centroid, and the centroids, each of which has at least one row."""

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
    run = _new_run(screen, points, start, max_iter, tol and math.sqrt(tol) * float(screen.scales.max()))
    kind = _iterate(run, advance)
    while kind == EMPTIED and _reseed(screen.weights, points, run.labels, run.means, run.totals.counts):
        kind = _iterate(run, advance)
    kept = run.centroids.numbers.argsort()
    kept = kept[run.totals.counts[kept] > 0]
    numbers = np.empty(len(start), np.intp)
    numbers[kept] = np.arange(len(kept))
    converged = kind == EMPTIED or run.state[WITHIN_TOL] or not run.state[CHANGED]
    labels = numbers.take(run.labels, out=run.labels, mode="clip")
    return Clustering(labels, run.means[kept], bool(converged), int(run.state[UPDATES]))


def _iterate(run: Run, advance: Callable[[], None]) -> int:
    """Place the centroids at `run.means`, and iterate. Return `DONE`, or `EMPTIED` if a cluster has lost its rows."""
    reported = int(run.state[UPDATES])

    def step(workspace: Workspace, position: float, quota: int) -> bool:
        nonlocal reported
        busy = run_tasks(run, workspace, position, quota)
        while not position and reported < run.state[UPDATES]:
            advance()
            reported += 1
        return busy

    first, work = (PLACE, run.plan.cluster_tasks), len(run.points) * search_work(*run.means.shape)
    return work_together(run.queue, first, run.plan.shares, work, lambda: partial(step, new_workspace(run.centroids)))


def _new_run(screen: Screen, points: Floats, start: Floats, max_iter: int, tolerance: float) -> Run:
    (count, columns), k, copies = points.shape, len(start), may_copy(points)
    size, plan = _group_size(points, k, copies), _plan(count, columns, k, max_iter, tolerance)
    order = spatial_order(start.astype(np.float64, copy=False), screen.weights, size) if size > 1 else np.arange(k)
    groups, blocks = -(-k // size), -(-count // LANES)
    moves = np.empty((count, 3), np.int64)
    return Run(
        plan,
        screen,
        points,
        labels=np.empty(count, np.intp),
        means=start[order].astype(points.dtype, copy=False),
        centroids=new_centroids(order, columns, size),
        blocks=RowBlocks(
            rows=np.empty(blocks * LANES, np.uint64),
            labels=np.empty(blocks * LANES, np.int32),
            bounds=aligned_empty((blocks, groups + 1, LANES), np.float32),
            panels=aligned_empty((blocks * copies, columns + 1, LANES), np.float32),
            group_drifts=np.empty(groups, np.float32),
        ),
        totals=_new_totals(k, columns),
        moves=moves,
        ties=moves.ravel()[:count],
        move_counts=np.zeros(plan.shares, np.intp),
        state=np.zeros(STATE_SIZE, np.int64),
        queue=new_queue(max(plan.shares, count // plan.window + 1)),
    )


def _group_size(points: Floats, k: int, copies: bool) -> int:
    """How many neighbouring centroids share a lower bound. With more columns, distances cost more, so fewer do."""
    count, columns = points.shape
    affordable = max(_BOUND_CELLS // count, columns // 2, 16) if copies else max(points[0].nbytes // 40, 2)
    size = max(round(math.sqrt(150 / columns)), -(-k // min(affordable, _MOST_GROUPS)))
    return size if size <= PRODUCT_ROWS // 2 else PRODUCT_ROWS * -(-size // PRODUCT_ROWS)


def _plan(count: int, columns: int, k: int, max_iter: int, tolerance: float) -> Plan:
    shares = share_count(count * search_work(k, columns), -(-count // LANES))
    shares_per_sum = min(max(int(shares * LONGEST_TASK / (8 * count * (columns + 16))), 1), shares)
    cluster_tasks = min(thread_count(), shares, k * columns // 256 + 1, k) if shares > 1 else 1
    return Plan(
        min(max_iter, 2**62), float(tolerance), shares, max(_WINDOW, 8 * LANES * k), shares_per_sum, cluster_tasks
    )


def _new_totals(k: int, columns: int) -> Totals:
    vectors = aligned_empty((2, k, padded(columns, np.float64)), np.float64)
    return Totals(np.empty(k, np.intp), vectors[0], vectors[1])


def cluster_means(points: Floats, labels: Ints, k: int) -> tuple[Ints, Floats]:
    """The count and the mean of each of `k` clusters. An empty one's mean is zero."""
    totals, means = _new_totals(k, points.shape[1]), np.empty((k, points.shape[1]))
    sum_rows(points, labels, 0, len(points), totals, 0, k)
    fill_means(totals, means, 0, k)
    means[totals.counts == 0] = 0
    return totals.counts, means


def _reseed(weights: Floats, points: Floats, labels: Ints, centroids: Floats, counts: Ints) -> bool:
    """Move each centroid that has no rows onto a row that is far from its own centroid. Return whether any moved."""
    empty = np.flatnonzero(counts == 0)
    far = farthest_rows(row_costs(weights, points, labels, centroids), len(empty))
    centroids[empty[: len(far)]] = points[far]
    return len(far) > 0


def farthest_rows(costs: Floats, count: int) -> Ints:
    """Up to `count` rows that lie farthest from their centroids, farthest first. Rows of cost 0 are left out."""
    least = np.partition(costs, -count)[-count] if count < len(costs) else 0
    far = np.flatnonzero((costs >= least) & (costs > 0))
    return far[np.argsort(-costs[far], kind="stable")[:count]]
