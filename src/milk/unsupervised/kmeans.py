"""k-means clustering."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_choice, check_count
from milk._core.randomness import RandomSource, generator
from milk._numeric.distances.screening import magnitude, safe_shift, screen_for
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.executors import map_tasks
from milk._runtime.progress import progress_bar
from milk._runtime.threads import TASK_WORK
from milk._runtime.types import Array, Floats, Ints
from milk.unsupervised._kmeans.lloyd import Clustering, cluster_means, lloyd
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs, search_work
from milk.unsupervised._kmeans.seeding import seeds
from milk.unsupervised._kmeans.space import Space
from milk.unsupervised.gaussianmixture import AIC, BIC, MODELS, read_clustering

__all__ = ["assign_centroids", "kmeans", "repeated_kmeans", "residual_sum_squares", "select_best_kmeans"]

_CRITERIA = {"AIC": AIC, "BIC": BIC}


def kmeans(
    fmatrix: Any,
    k: int,
    distance: str = "euclidean",
    max_iter: int = 1000,
    R: RandomSource = None,
    icov: Any = None,
    covmat: Any = None,
    *,
    centroids: Any = None,
    return_assignments: bool = True,
    return_centroids: bool = True,
    progress: bool | None = None,
) -> Any:
    """Divide the rows into `k` clusters, by Lloyd's algorithm from greedy k-means++ seeds.

    Parameters
    ----------
    fmatrix : array-like
        One point a row. A memory-mapped float array in C order is not copied, except for 'mahalanobis'.
    k : int
        How many clusters. Fewer come back, with a warning, only if there are fewer distinct rows.
    distance : {'euclidean', 'seuclidean', 'mahalanobis'}
        'seuclidean' divides each column by its standard deviation.
    max_iter : int
        The most times that the centroids are updated.
    R : int, random.Random, RandomState or Generator, optional
        The source of the seeds.
    icov, covmat : array-like, optional
        For 'mahalanobis': the covariance or its inverse, which may be singular. By default, that of the rows.
    centroids : array-like, optional
        `k` rows to start from, in place of seeds.
    return_assignments, return_centroids : bool
        Which results to give. One result is given alone, not in a tuple.
    progress : bool, optional
        Whether to show a progress bar. By default, only for a long run that a person is watching.

    Returns
    -------
    assignments : ndarray of int
        The number of each row's nearest centroid.
    centroids : ndarray
        One centroid a row, in the units of `fmatrix`.

    Examples
    --------
    >>> kmeans([[0, 0], [0, 1], [9, 0], [9, 1]], 2, centroids=[[0, 0], [1, 0]])
    (array([0, 0, 1, 1]), array([[0. , 0.5],
           [9. , 0.5]]))
    """
    max_iter, wanted = check_count("max_iter", max_iter, least=0), wanted_results(return_assignments, return_centroids)
    matrix = as_matrix(fmatrix, "fmatrix", allow="anything")
    k = check_k(k, len(matrix))
    start = None if centroids is None else read_start(centroids, k, matrix)
    space = Space.read(matrix, distance, icov, covmat, start)
    with progress_bar("k-means", None, progress) as advance:
        start = seeds(space.screen, space.points, k, generator(R)) if start is None else space.enter(start)
        clustering = lloyd(space.screen, space.points, start, max_iter, advance)
    return _results(space, clustering, k, max_iter)[wanted]


def repeated_kmeans(
    fmatrix: Any,
    k: int,
    repeats: int | None = None,
    distance: str = "euclidean",
    max_iter: int = 1000,
    R: RandomSource = None,
    *,
    iterations: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Run `kmeans` from several seedings, and keep the run with the least sum of squared distances.

    Parameters
    ----------
    repeats, iterations : int
        How many runs: two names for one argument.
    executor : concurrent.futures.Executor, optional
        Where to do the runs, instead of on milk's threads.
    fmatrix, k, distance, max_iter, R, **options
        As for `kmeans`, which also says what is returned. There can be no starting `centroids`.

    Examples
    --------
    >>> centroids = repeated_kmeans([0, 1, 10, 11, 20, 21], 3, 5, R=0, return_assignments=False)
    >>> np.sort(centroids, axis=0).ravel()
    array([ 0.5, 10.5, 20.5])
    """
    if repeats is None and iterations is None:
        raise TypeError("repeated_kmeans needs repeats, the number of runs.")
    return _best_run(
        fmatrix, [k], _run_count(repeats, iterations), None, R, distance, max_iter, executor=executor, **options
    )


def select_best_kmeans(
    fmatrix: Any,
    ks: Iterable[int],
    repeats: int | None = None,
    method: str = "AIC",
    R: RandomSource = None,
    *,
    iterations: int | None = None,
    model: str | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Run `kmeans` for several numbers of clusters, and keep the one that an information criterion prefers.

    Parameters
    ----------
    ks : sequence of int
        The numbers of clusters to try. A tie goes to the first.
    repeats, iterations : int, default 1
        How many runs for each, of which the best is judged: two names for one argument.
    method : {'AIC', 'BIC'}
        The criterion, from `gaussianmixture`. BIC asks more evidence for each further cluster.
    model : {'one_variance', 'diagonal_covariance', 'full_covariance'}, optional
        The shape that the criterion allows the clusters. By default it is the first, which suits round ones of one
        size. A distance that is scaled by the whole table stretches them, so 'seuclidean' gets the second, and
        'mahalanobis' without a covariance the third.
    executor : concurrent.futures.Executor, optional
        Where to do the runs, instead of on milk's threads.
    fmatrix, R, **options
        As for `kmeans`, which also says what is returned. There can be no starting `centroids`.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(np.repeat([[0, 0], [20, 0], [0, 20]], 50, axis=0))
    >>> assignments, centroids = select_best_kmeans(rows, range(1, 8), R=0)
    >>> len(centroids)
    3
    """
    criterion = _CRITERIA[check_choice("method", method, _CRITERIA)]
    model = _shape_under(**options) if model is None else check_choice("model", model, MODELS)
    judge = functools.partial(criterion, model=model)
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be a sequence of numbers of clusters, such as range(2, 10), not {ks!r}.")
    if not (ks := list(ks)):
        raise ValueError("ks is empty: give at least one number of clusters.")
    return _best_run(fmatrix, ks, _run_count(repeats, iterations), judge, R, executor=executor, **options)


def assign_centroids(fmatrix: Any, centroids: Any, histogram: bool = False, normalise: bool = False) -> Array:
    """The number of the centroid nearest to each row, by Euclidean distance. A tie goes to the first.

    With `histogram`, give instead how many rows each centroid has or, with `normalise` too, their share.

    Examples
    --------
    >>> assign_centroids([0, 1, 2, 9], [0, 10])
    array([0, 0, 0, 1])
    >>> assign_centroids([0, 1, 2, 9], [0, 10], histogram=True, normalise=True)
    array([0.75, 0.25])
    """
    centroids = as_matrix(centroids, "centroids", allow="anything")
    matrix = as_matrix(fmatrix, "fmatrix", allow="anything", columns=centroids.shape[1])
    labels = _assign(matrix, centroids)
    if not histogram:
        return labels
    counts = np.bincount(labels, minlength=len(centroids))
    return counts / max(len(labels), 1) if normalise else counts


def _assign(matrix: Floats, centroids: Floats) -> Ints:
    """Rows are seldom much larger than the centroids, so a pass to measure them is put off until one is."""
    largest = magnitude(centroids, "centroids")
    if largest and not safe_shift(largest, matrix.dtype):
        screen = screen_for(centroids.astype(matrix.dtype, copy=False), largest, np.ones(matrix.shape[1]))
        with contextlib.suppress(OverflowError):
            return nearest_centroids(screen, matrix, centroids)
    if not len(matrix):
        return np.zeros(0, np.intp)
    space = Space.read(matrix, centroids=centroids)
    return nearest_centroids(space.screen, space.points, space.enter(centroids))


def residual_sum_squares(fmatrix: Any, assignments: Any, centroids: Any) -> float:
    """The sum of the squared Euclidean distances from the rows to their centroids, which k-means lowers.

    Examples
    --------
    >>> residual_sum_squares([0, 2, 10], [0, 0, 1], [1, 10])
    2.0
    """
    points, labels, centroids = read_clustering(fmatrix, assignments, centroids)
    with np.errstate(over="ignore"):
        total = row_costs(np.ones(points.shape[1]), points, labels, centroids).sum()
    if np.isinf(total):
        raise ValueError("fmatrix has a sum of squares too large for float64. Scale the data down.")
    return float(total)


def _shape_under(distance: str = "euclidean", icov: Any = None, covmat: Any = None, **_: Any) -> str:
    if distance == "mahalanobis" and icov is None and covmat is None:
        return "full_covariance"
    return "diagonal_covariance" if distance == "seuclidean" else "one_variance"


def _best_run(
    fmatrix: Any,
    ks: list[int],
    repeats: int,
    judge: Callable[[Floats, Ints, Floats], float] | None,
    R: RandomSource,
    distance: str = "euclidean",
    max_iter: int = 1000,
    *,
    icov: Any = None,
    covmat: Any = None,
    return_assignments: bool = True,
    return_centroids: bool = True,
    executor: Executor | None = None,
    progress: bool | None = None,
    **unknown: Any,
) -> Any:
    """Of the cheapest run for each k, the one that `judge` scores lowest."""
    if "centroids" in unknown:
        raise TypeError("Several runs each choose their own seeds. To start from centroids, use kmeans.")
    if unknown:
        raise TypeError(f"k-means got an unexpected keyword argument {min(unknown)!r}.")
    max_iter, wanted = check_count("max_iter", max_iter, least=0), wanted_results(return_assignments, return_centroids)
    space = Space.read(fmatrix, distance, icov, covmat)
    ks = [check_k(k, len(space.points)) for k in ks]
    tasks = list(zip(np.repeat(ks, repeats).tolist(), generator(R).spawn(len(ks) * repeats), strict=True))
    with progress_bar("k-means", len(tasks), progress) as advance:
        threadable = executor is not None or _repays_threads(space, max(ks))
        run = functools.partial(_run, space, max_iter)
        runs = map_tasks(run, tasks, executor, threadable=threadable, advance=advance)
        cheapest = [min(runs[i : i + repeats], key=lambda each: each[0]) for i in range(0, len(runs), repeats)]
        best = _judged(space, [each[1] for each in cheapest], judge) if judge and len(ks) > 1 else 0
    _, centroids, converged = cheapest[best]
    labels = nearest_centroids(space.screen, space.points, centroids)
    return _results(space, Clustering(labels, centroids, converged), ks[best], max_iter)[wanted]


def _run(space: Space, max_iter: int, task: tuple[int, np.random.Generator]) -> tuple[float, Floats, bool]:
    """One run's cost, centroids and convergence. Its labels are dropped, as many runs' would fill memory."""
    run = lloyd(space.screen, space.points, seeds(space.screen, space.points, *task), max_iter, lambda: None)
    cost = float(row_costs(space.screen.weights, space.points, run.labels, run.centroids).sum())
    return cost, run.centroids, run.converged


def _judged(space: Space, candidates: list[Floats], judge: Callable[[Floats, Ints, Floats], float]) -> int:
    """Which centroids score lowest, in the distance's units. Constant columns would favour more clusters."""
    weights = space.screen.weights * (ColumnStatistics.of(space.points).deviation > 0)
    if not weights.any():
        return 0

    def measured(rows: Floats) -> Floats:
        return rows if (weights == 1).all() else rows.compress(weights > 0, axis=1) * weights[weights > 0]

    points = measured(space.points)

    def score(centroids: Floats) -> float:
        return judge(points, nearest_centroids(space.screen, space.points, centroids), measured(centroids))

    return int(np.argmin(map_tasks(score, candidates, None, threadable=_repays_threads(space, len(candidates[-1])))))


def _repays_threads(space: Space, k: int) -> bool:
    """A smaller run is mostly Python, in which threads would only hinder each other."""
    return len(space.points) * search_work(k, space.points.shape[1]) > TASK_WORK / 20


def _results(space: Space, clustering: Clustering, k: int, max_iter: int) -> tuple[Ints, Floats]:
    labels, centroids = clustering.labels, clustering.centroids
    warn_if_short(len(centroids), k, clustering.converged, max_iter)
    if len(centroids) < k:  # rows that the distance cannot tell apart may still differ
        centroids = cluster_means(space.points, labels, len(centroids))[1]
    return labels, space.leave(centroids)


def warn_if_short(found: int, k: int, converged: bool, max_iter: int) -> None:
    if found < k:
        rows = f"{found} distinct row{'s' * (found > 1)}"
        warn(f"k is {k}, but fmatrix has only {rows}, as far as the distance can tell: each is a cluster of its own.")
    if max_iter and not converged:
        warn(f"k-means had not converged after max_iter={max_iter} updates. Raise max_iter.", ConvergenceWarning)


def wanted_results(assignments: bool, centroids: bool) -> Any:
    """The index that picks what the caller wants from (assignments, centroids)."""
    if not (assignments or centroids):
        raise ValueError("return_assignments and return_centroids are both false, which leaves nothing to return.")
    return slice(None) if assignments and centroids else 0 if assignments else 1


def check_k(k: Any, rows: int) -> int:
    if (count := check_count("k", k)) > rows:
        raise ValueError(f"k is {k}, but fmatrix has only {rows} rows. Ask for fewer clusters.")
    return count


def read_start(centroids: Any, k: int, matrix: Floats) -> Floats:
    start, limit = as_matrix(centroids, "centroids", columns=matrix.shape[1]), np.finfo(matrix.dtype).max
    if len(start) != k:
        raise ValueError(f"centroids has {len(start)} rows, but k is {k}: give one for each cluster.")
    return start if start.dtype == matrix.dtype else start.astype(np.float64).clip(-limit, limit).astype(matrix.dtype)


def _run_count(repeats: int | None, iterations: int | None) -> int:
    if iterations is None:
        return 1 if repeats is None else check_count("repeats", repeats)
    if repeats is not None:
        raise TypeError("Give repeats or iterations, not both: they are two names for the number of runs.")
    return check_count("iterations", iterations)
