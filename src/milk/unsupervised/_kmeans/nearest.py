"""Finding each row's nearest centroid, and its distance."""

import numpy as np

from milk._numeric.distances.screening import new_vectors
from milk._numeric.distances.screening_loops import Screen
from milk._numeric.distances.tiles import PRODUCT_ROWS
from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.means import fill_costs
from milk.unsupervised._kmeans.nearest_loops import Centroids, Workspace, balance_ties, label_rows, move_centroids


def nearest_centroids(screen: Screen, points: Floats, centroids: Floats, *, balanced: bool = False) -> Ints:
    """Each row's nearest centroid. A tie goes to the first centroid or, if `balanced`, to the smallest cluster.

    A row that is too large for the screen raises `OverflowError`.
    """
    (k, columns), labels = centroids.shape, np.empty(len(points), np.intp)
    placed, ties = new_centroids(np.arange(k), columns, PRODUCT_ROWS), np.empty(len(points) * balanced, np.int64)
    move_centroids(screen, placed, centroids, 0, k)

    def run(start: int, stop: int) -> None:
        rows = slice(start, stop)
        if not label_rows(
            screen, points[rows], placed, new_workspace(placed), labels[rows], 0, stop - start, ties[rows]
        ):
            raise OverflowError

    parallel_spans(run, len(points), search_work(k, columns), multiple=LANES)
    if balanced:
        balance_ties(screen.weights, points, placed, labels, ties, np.empty(k, np.uint32))
    return labels


def search_work(k: int, columns: int) -> float:
    """The cost, in simple operations, of searching `k` centroids for one row."""
    return (k + 16) * (columns + 8) / 4


def row_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats) -> Floats:
    """Each row's squared distance to its centroid."""
    costs, labels, centroids = np.empty(len(points)), labels.astype(np.intp, copy=False), centroids.astype(np.float64)

    def run(start: int, stop: int) -> None:
        fill_costs(weights, points[start:stop], labels[start:stop], centroids, costs[start:stop])

    parallel_spans(run, len(points), 8 * (points.shape[1] + 8))
    return costs


def new_centroids(numbers: Ints, columns: int, group_size: int) -> Centroids:
    """Centroids with these `numbers`, which `move_centroids` must then place."""
    k = len(numbers)
    rows, norms = np.zeros((k + group_size, columns), np.float32), np.full(k + group_size, np.inf, np.float32)
    return Centroids(np.zeros((k, columns)), numbers, rows, norms, np.empty(k, np.float32), group_size)


def new_workspace(centroids: Centroids) -> Workspace:
    """Scratch arrays with which one thread can search these centroids."""
    count, columns = centroids.rows.shape
    groups = count // centroids.group_size + PRODUCT_ROWS
    panel, tile, lowest = new_vectors(columns + 1, PART, groups)
    members, ties = np.empty(count + PRODUCT_ROWS, np.uint32), np.zeros(LANES, np.int64)
    return Workspace(panel[None], tile, lowest, np.empty(LANES, np.uint64), np.empty(groups, np.intp), members, ties)
