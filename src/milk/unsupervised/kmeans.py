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
from milk._runtime.progress import progress_bar
from milk._runtime.types import Array, Floats, Ints
from milk.unsupervised._kmeans.checks import check_k, read_start, wanted_results
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs
from milk.unsupervised._kmeans.runs import Runs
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
    runs = Runs(Space.read(matrix, distance, icov, covmat, start), max_iter)
    with progress_bar("k-means", None, progress) as advance:
        run = runs.run(runs.seed(k, generator(R)) if start is None else runs.space.transform(start), advance)
    return runs.finish(run, k)[wanted]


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
        How many runs for each, of which the cheapest is scored: two names for one argument.
    method : {'AIC', 'BIC'}
        The criterion, from `gaussianmixture`. BIC asks more evidence for each further cluster.
    model : {'one_variance', 'diagonal_covariance', 'full_covariance'}, optional
        The covariance that the criterion allows each cluster. The default is 'diagonal_covariance' for 'seuclidean',
        'full_covariance' for 'mahalanobis' with the rows' own covariance, and otherwise 'one_variance'.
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
    check_choice("method", method, _CRITERIA)
    model = _default_model(**options) if model is None else check_choice("model", model, MODELS)
    criterion = functools.partial(_CRITERIA[method], model=model)
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be a sequence of numbers of clusters, such as range(2, 10), not {ks!r}.")
    if not (ks := list(ks)):
        raise ValueError("ks is empty: give at least one number of clusters.")
    return _best_run(fmatrix, ks, _run_count(repeats, iterations), criterion, R, executor=executor, **options)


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
    """Each row's nearest centroid. The rows' range is measured only if the centroids' range proves too small."""
    largest = magnitude(centroids, "centroids")
    if largest and not safe_shift(largest, matrix.dtype):
        screen = screen_for(centroids.astype(matrix.dtype, copy=False), largest, np.ones(matrix.shape[1]))
        with contextlib.suppress(OverflowError):
            return nearest_centroids(screen, matrix, centroids)
    if not len(matrix):
        return np.zeros(0, np.intp)
    space = Space.read(matrix, centroids=centroids)
    return nearest_centroids(space.screen, space.points, space.transform(centroids))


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


def _default_model(distance: str = "euclidean", icov: Any = None, covmat: Any = None, **_: Any) -> str:
    if distance == "mahalanobis" and icov is None and covmat is None:
        return "full_covariance"
    return "diagonal_covariance" if distance == "seuclidean" else "one_variance"


def _best_run(
    fmatrix: Any,
    ks: list[int],
    repeats: int,
    criterion: Callable[[Floats, Ints, Floats], float] | None,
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
    """Take the cheapest run for each of `ks`, and return the one for which `criterion` is lowest."""
    if "centroids" in unknown:
        raise TypeError("Several runs each choose their own seeds. To start from centroids, use kmeans.")
    if unknown:
        raise TypeError(f"k-means got an unexpected keyword argument {min(unknown)!r}.")
    max_iter, wanted = check_count("max_iter", max_iter, least=0), wanted_results(return_assignments, return_centroids)
    runs = Runs(Space.read(fmatrix, distance, icov, covmat), max_iter)
    ks = [check_k(k, len(runs.space.points)) for k in ks]
    with progress_bar("k-means", len(ks) * repeats, progress) as advance:
        cheapest = runs.cheapest(ks, repeats, generator(R), executor, advance)
        best = runs.best_by(criterion, cheapest) if criterion and len(ks) > 1 else 0
    return runs.finish(runs.labelled(cheapest[best]), ks[best])[wanted]


def _run_count(repeats: int | None, iterations: int | None) -> int:
    if iterations is None:
        return 1 if repeats is None else check_count("repeats", repeats)
    if repeats is not None:
        raise TypeError("Give repeats or iterations, not both: they are two names for the number of runs.")
    return check_count("iterations", iterations)
