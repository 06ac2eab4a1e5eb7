"""How well a clustering explains the data, when it is read as a mixture of Gaussians.

Each cluster is one component: its centroid is the mean, and its share of the rows the weight. The `model`
says which covariances are estimated from the assignments:

- 'one_variance': one variance for every cluster and column, as k-means assumes.
- 'diagonal_covariance': a variance for each cluster and column.
- 'full_covariance': a covariance matrix for each cluster.

So that a cluster of equal rows is not infinitely likely, no variance falls below a small floor.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix, as_sequence, check_length
from milk._core.labels import rows_by_code
from milk._core.options import check_choice
from milk._numeric.distances.screening import magnitude, safe_shift, shifted
from milk._numeric.linalg.products import cross, product
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map, parallel_spans, serial_blas
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.nearest import row_costs
from milk.unsupervised._pca.principal_axes import Standardised, principal_axes
from milk.unsupervised.pdist import pdist

__all__ = ["AIC", "BIC", "log_likelihood"]

MODELS = ("one_variance", "diagonal_covariance", "full_covariance")

_FLOOR = 1e-6  # a cluster's least variance, as a share of the pooled within-cluster variance
_BLOCK_CELLS = 2**16

type Density = Callable[[Floats], Floats]
"""Given rows, their log-densities, without the constant in 2π."""


def log_likelihood(fmatrix: Any, assignments: Any, centroids: Any, model: str = "one_variance") -> float:
    """The log-likelihood of the rows under the mixture that a clustering describes.

    Parameters
    ----------
    fmatrix : array-like
        One point a row.
    assignments : sequence of int
        The number of each row's centroid.
    centroids : array-like
        One centroid a row.
    model : {'one_variance', 'diagonal_covariance', 'full_covariance'}
        Which covariances to estimate.

    Examples
    --------
    >>> round(log_likelihood([0, 2, 10, 12], [0, 0, 1, 1], [1, 11]), 3)
    -8.448
    """
    return _fit(fmatrix, assignments, centroids, model)[0]


def AIC(fmatrix: Any, assignments: Any, centroids: Any, model: str = "one_variance") -> float:
    """Akaike's information criterion: 2·parameters − 2·`log_likelihood`. Lower is better.

    Examples
    --------
    >>> rows = [0, 1, 2, 100, 101, 102]
    >>> AIC(rows, [0, 0, 0, 1, 1, 1], [1, 101]) < AIC(rows, [0, 0, 0, 0, 0, 0], [51])
    True
    """
    likelihood, parameters, _ = _fit(fmatrix, assignments, centroids, model)
    return 2 * parameters - 2 * likelihood


def BIC(fmatrix: Any, assignments: Any, centroids: Any, model: str = "one_variance") -> float:
    """The Bayesian information criterion: ln(rows)·parameters − 2·`log_likelihood`. Lower is better.

    Examples
    --------
    >>> round(BIC([0, 2, 10, 12], [0, 0, 1, 1], [1, 11]), 3)
    22.442
    """
    likelihood, parameters, rows = _fit(fmatrix, assignments, centroids, model)
    return math.log(rows) * parameters - 2 * likelihood


def read_clustering(fmatrix: Any, assignments: Any, centroids: Any) -> tuple[Floats, Ints, Floats]:
    """The checked rows, labels and centroids."""
    points = as_matrix(fmatrix, "fmatrix")
    centroids = as_matrix(centroids, "centroids", columns=points.shape[1])
    labels = np.asarray(as_sequence(assignments, "assignments"))
    check_length("assignments", labels, len(points))
    if labels.ndim != 1 or labels.dtype.kind not in "biuf":
        raise ValueError("assignments must be a flat list of whole numbers, as kmeans gives.")
    if (stray := (labels < 0) | (labels >= len(centroids)) | (labels != np.floor(labels))).any():
        row = int(stray.argmax())
        raise ValueError(
            f"assignments has {labels[row]} in row {row}, but must number the {len(centroids)} centroids from 0."
        )
    return points, labels.astype(np.intp), centroids.astype(np.float64)


def _fit(fmatrix: Any, assignments: Any, centroids: Any, model: str) -> tuple[float, int, int]:
    """The log-likelihood, and the counts of free parameters and of rows."""
    check_choice("model", model, MODELS)
    points, labels, centroids = read_clustering(fmatrix, assignments, centroids)
    shift = safe_shift(max(magnitude(points, "fmatrix"), magnitude(centroids, "centroids")), points.dtype)
    points, centroids = shifted(points, shift), shifted(centroids, shift)
    counts = np.bincount(labels, minlength=len(centroids))
    labels, centroids, counts = (np.cumsum(counts > 0) - 1)[labels], centroids[counts > 0], counts[counts > 0]
    (k, columns), log_weights = centroids.shape, np.log(counts / len(points))
    with serial_blas() if model == "full_covariance" else contextlib.nullcontext():
        if model == "one_variance":
            log_densities, spreads = _spherical(points, labels, centroids), 1
        elif model == "diagonal_covariance":
            log_densities, spreads = _ellipsoidal(points, labels, centroids, _diagonal), k * columns
        else:
            log_densities, spreads = _ellipsoidal(points, labels, centroids, _full), k * columns * (columns + 1) // 2
        step = max(_BLOCK_CELLS // max(k, columns), 64)
        blocks = (points[start : start + step] for start in range(0, len(points), step))
        likelihood = sum(parallel_map(lambda rows: _log_sum(log_densities(rows), log_weights), blocks))
    constant = points.size * (shift * math.log(2) - math.log(2 * math.pi) / 2)
    return likelihood + constant, k * columns + k - 1 + spreads, len(points)


def _log_sum(log_densities: Floats, log_weights: Floats) -> float:
    """The sum over rows of the log of the weighted sum of densities, given with a row for each component."""
    log_densities += log_weights[:, None]
    peaks = log_densities.max(axis=0)
    log_densities -= peaks
    densities = np.exp(np.maximum(log_densities, -100, out=log_densities), out=log_densities)
    return float(peaks.sum() + np.log(densities.sum(axis=0)).sum())


def _spherical(points: Floats, labels: Ints, centroids: Floats) -> Density:
    """A function that gives a row of log-densities for each component, where all components share one variance."""
    columns = points.shape[1]
    variance = row_costs(np.ones(columns), points, labels, centroids).mean() / columns
    variance = variance or _least_variances(points).mean()
    offset = columns * math.log(variance) / 2

    def log_densities(rows: Floats) -> Floats:
        with np.errstate(over="ignore"):  # a remote component has no density at all
            densities: Floats = pdist(centroids, rows) / (-2 * variance) - offset
        return densities

    return log_densities


def _ellipsoidal(points: Floats, labels: Ints, centroids: Floats, fit: Callable[[Floats], Density]) -> Density:
    """Like `_spherical`, where `fit` estimates each component's own covariance from its rows' offsets from its mean."""
    require_memory(32 * points.size, "Fitting a covariance to each cluster", "Use model='one_variance', or a sample.")
    clusters = list(zip(rows_by_code(labels), centroids, strict=True))
    within = sum(_column_squares(_offsets(points, rows, mean, 1.0)) for rows, mean in clusters)
    units = np.sqrt(np.where(within > 0, within / len(points), _least_variances(points) / _FLOOR))
    components = [(fit(_offsets(points, rows, mean, units)), mean) for rows, mean in clusters]
    log_unit = np.log(units).sum()
    return lambda rows: np.array([density((rows - mean) / units) for density, mean in components]) - log_unit


def _offsets(points: Floats, rows: Ints, mean: Floats, units: Floats | float) -> Floats:
    offsets = np.empty((len(rows), len(mean)))

    def fill(start: int, stop: int) -> None:
        np.divide(points[rows[start:stop]] - mean, units, out=offsets[start:stop])

    parallel_spans(fill, len(rows), 64 * len(mean))
    return offsets


def _column_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", matrix, matrix)
    return squares


def _diagonal(members: Floats) -> Density:
    """The log-density of offsets, under the Gaussian with independent columns that fits those of `members`."""
    variances = np.maximum(_column_squares(members) / len(members), _FLOOR)
    log_volume, precisions = np.log(variances).sum(), 1 / variances
    return lambda offsets: (np.einsum("ij,ij,j->i", offsets, offsets, precisions) + log_volume) / -2


def _full(members: Floats) -> Density:
    """Like `_diagonal`, along the principal axes. Directions that the members do not span get the least variance."""
    scores = np.empty((len(members), min(members.shape)))
    axes = principal_axes(Standardised(members), scores)
    along_axes, others = _diagonal(scores), members.shape[1] - len(axes)

    def log_density(offsets: Floats) -> Floats:
        along = cross(offsets, axes)
        densities = along_axes(along)
        if others:
            outside = offsets - product(along, axes)
            densities -= (np.vecdot(outside, outside) / _FLOOR + others * math.log(_FLOOR)) / 2
        return densities

    return log_density


def _least_variances(points: Floats) -> Floats:
    """For columns that do not vary within clusters: a variance far below any that the data could show."""
    return (1e-10 * ColumnStatistics.of(points).scale) ** 2 + np.finfo(np.float64).tiny
