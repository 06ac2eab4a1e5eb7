"""Whole runs of k-means: seeding, iterating, and choosing the best of several runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from milk._numeric.statistics import ColumnStatistics
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.executors import map_tasks
from milk._runtime.threads import TASK_WORK
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.lloyd import Clustering, cluster_means, lloyd
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs, search_work
from milk.unsupervised._kmeans.seeding import seeds
from milk.unsupervised._kmeans.space import Space


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of k-means on one table. Centroids are in the units of `space` until `finish` converts them.

    A run stops early once the squared moves of its centroids add up to less than `tol`. Seeds come from k-means++, or
    with `random_start` are random rows.
    """

    space: Space
    max_iter: int
    tol: float = 0.0
    random_start: bool = False

    def seed(self, k: int, rng: np.random.Generator) -> Floats:
        """`k` starting centroids."""
        if self.random_start:
            return self.space.points[rng.choice(len(self.space.points), k, replace=False)]
        return seeds(self.space.screen, self.space.points, k, rng)

    def run(self, start: Floats, advance: Callable[[], None] = lambda: None) -> Clustering:
        """One run, which calls `advance` after each update."""
        return lloyd(self.space.screen, self.space.points, start, self.max_iter, advance, self.tol)

    def cheapest(
        self,
        ks: Sequence[int],
        repeats: int,
        rng: np.random.Generator,
        executor: Executor | None = None,
        advance: Callable[[], None] = lambda: None,
    ) -> list[Clustering]:
        """For each of `ks`, the cheapest of `repeats` runs. Its labels are left out, since many would fill memory."""
        tasks = list(zip(np.repeat(ks, repeats).tolist(), rng.spawn(len(ks) * repeats), strict=True))
        threadable = executor is not None or self._worth_threads(max(ks))
        runs = map_tasks(self._cost_of_run, tasks, executor, threadable=threadable, advance=advance)
        return [min(runs[i : i + repeats], key=lambda run: run[0])[1] for i in range(0, len(runs), repeats)]

    def best_by(self, criterion: Callable[[Floats, Ints, Floats], float], candidates: list[Clustering]) -> int:
        """The position of the candidate for which `criterion(rows, labels, centroids)` is lowest.

        It sees the columns as the distance weighs them, without the constant ones, which would favour more clusters.
        """
        weights = self.space.screen.weights * ~ColumnStatistics.of(self.space.points).constant
        if not weights.any():
            return 0

        def weighted(rows: Floats) -> Floats:
            return rows if (weights == 1).all() else rows.compress(weights > 0, axis=1) * weights[weights > 0]

        def score(candidate: Clustering) -> float:
            return criterion(points, self.labelled(candidate).labels, weighted(candidate.centroids))

        points, threadable = weighted(self.space.points), self._worth_threads(len(candidates[-1].centroids))
        return int(np.argmin(map_tasks(score, candidates, None, threadable=threadable)))

    def labelled(self, run: Clustering) -> Clustering:
        """`run`, with the labels that `cheapest` left out."""
        return replace(run, labels=nearest_centroids(self.space.screen, self.space.points, run.centroids))

    def cost(self, run: Clustering) -> float:
        """The sum of the squared distances from the rows to their centroids."""
        return float(row_costs(self.space.screen.weights, self.space.points, run.labels, run.centroids).sum())

    def finish(self, run: Clustering, k: int) -> tuple[Ints, Floats]:
        """The labels, and the centroids in the caller's units. Warn if the run fell short."""
        centroids = run.centroids
        warn_if_short(len(centroids), k, run.converged, self.max_iter)
        if len(centroids) < k:  # rows that the distance cannot tell apart may still differ
            centroids = cluster_means(self.space.points, run.labels, len(centroids))[1]
        return run.labels, self.space.inverse_transform(centroids)

    def _cost_of_run(self, task: tuple[int, np.random.Generator]) -> tuple[float, Clustering]:
        run = self.run(self.seed(*task))
        return self.cost(run), replace(run, labels=np.empty(0, np.intp))

    def _worth_threads(self, k: int) -> bool:
        """A smaller run is mostly Python, in which threads would only wait for each other."""
        return len(self.space.points) * search_work(k, self.space.points.shape[1]) > TASK_WORK / 20


def euclidean_kmeans(
    matrix: Floats, k: int, init: str | Floats, repeats: int, max_iter: int, tol: float, rng: np.random.Generator
) -> tuple[Clustering, float]:
    """The cheapest of `repeats` runs, and its cost, in the caller's units.

    `init` is 'k-means++', 'random' or the starting centroids. `tol` is relative to the columns' mean variance.
    """
    space = Space.read(matrix, centroids=None if isinstance(init, str) else init)
    tol = tol and tol * np.square(ColumnStatistics.of(space.points).deviation).mean()
    runs = Runs(space, max_iter, tol, random_start=isinstance(init, str) and init == "random")
    if repeats > 1:
        best = runs.labelled(runs.cheapest([k], repeats, rng)[0])
    else:
        best = runs.run(runs.seed(k, rng.spawn(1)[0]) if isinstance(init, str) else space.transform(init))
    return replace(best, centroids=runs.finish(best, k)[1]), float(np.ldexp(runs.cost(best), -2 * space.shift))


def warn_if_short(found: int, k: int, converged: bool, max_iter: int) -> None:
    """Warn if a run `found` fewer than `k` clusters, or did not converge."""
    if found < k:
        rows = f"{found} distinct row{'s' * (found > 1)}"
        warn(f"k is {k}, but fmatrix has only {rows}, as far as the distance can tell: each is a cluster of its own.")
    if max_iter and not converged:
        warn(f"k-means had not converged after max_iter={max_iter} updates. Raise max_iter.", ConvergenceWarning)
