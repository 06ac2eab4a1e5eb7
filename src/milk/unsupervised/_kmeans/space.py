"""Coordinates in which each of k-means' three distances is a weighted Euclidean distance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_choice
from milk._numeric.distances.screening import magnitude, safe_shift, screen_for, shifted
from milk._numeric.distances.screening_loops import Screen
from milk._numeric.linalg.products import gram
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans, serial_blas
from milk._runtime.types import Floats

DISTANCES = ("euclidean", "seuclidean", "mahalanobis")


@dataclass(frozen=True, eq=False)
class Basis:
    """The map `(x - origin) * scales @ axes`, after which a covariance matrix is diagonal. `axes` is orthonormal."""

    origin: Floats
    scales: Floats
    axes: Floats

    def transform(self, rows: Floats) -> Floats:
        rotated = np.empty(rows.shape)

        def run(start: int, stop: int) -> None:
            np.matmul((rows[start:stop] - self.origin) * self.scales, self.axes, out=rotated[start:stop])

        with serial_blas():
            parallel_spans(run, len(rows), self.axes.size + 16 * len(self.axes))
        return rotated

    def inverse_transform(self, rows: Floats) -> Floats:
        with serial_blas():
            return rows @ self.axes.T / self.scales + self.origin


@dataclass(frozen=True, eq=False)
class Space:
    """The rows as k-means sees them. `points` is a copy only if they had to be rotated or scaled by 2^`shift`."""

    points: Floats
    screen: Screen
    dtype: np.dtype[np.floating]
    shift: int = 0
    basis: Basis | None = None

    @classmethod
    def read(
        cls,
        fmatrix: Any,
        distance: str = "euclidean",
        icov: Any = None,
        covmat: Any = None,
        centroids: Any = None,
        deviation: Floats | None = None,
    ) -> Self:
        """Check the data and the distance, and make a space whose range covers the rows and any given `centroids`.

        If the rows are only a block of the data, 'seuclidean' needs each column's standard `deviation` in the whole.
        """
        matrix = as_matrix(fmatrix, "fmatrix", allow="anything")
        if check_choice("distance", distance, DISTANCES) == "mahalanobis":
            basis, weights = _mahalanobis(matrix, icov, covmat)
        elif icov is not None or covmat is not None:
            raise ValueError(f"icov and covmat are for distance='mahalanobis', but distance is {distance!r}.")
        else:
            basis, weights = None, np.ones(matrix.shape[1])
        points = basis.transform(matrix) if basis else matrix
        largest = magnitude(points, "fmatrix")
        if centroids is not None:
            largest = max(largest, magnitude(basis.transform(centroids) if basis else centroids, "centroids"))
        shift = safe_shift(largest, points.dtype)
        points = shifted(points, shift)
        if distance == "seuclidean":
            weights = _reciprocal(
                ColumnStatistics.of(points).deviation if deviation is None else shifted(deviation, shift)
            )
        return cls(points, screen_for(points, float(np.ldexp(largest, shift)), weights), matrix.dtype, shift, basis)

    def transform(self, centroids: Floats) -> Floats:
        """Convert centroids from the caller's units."""
        return shifted(self.basis.transform(centroids) if self.basis else centroids, self.shift)

    def inverse_transform(self, centroids: Floats) -> Floats:
        """Convert centroids back to the caller's units and precision."""
        centroids = shifted(centroids, -self.shift)
        return (self.basis.inverse_transform(centroids) if self.basis else centroids).astype(self.dtype, copy=False)


def _mahalanobis(matrix: Floats, icov: Any, covmat: Any) -> tuple[Basis, Floats]:
    """The basis and column weights of the distance. Directions without variance get weight 0."""
    if icov is not None and covmat is not None:
        raise ValueError("Give icov or covmat, not both: one is the inverse of the other.")
    require_memory(8 * matrix.size, "The Mahalanobis distance", "Use 'seuclidean', which copies nothing.")
    statistics = ColumnStatistics.of(matrix, "fmatrix", allow="finite")
    statistics.span("fmatrix")  # refuses a range that centring would overflow
    if icov is not None:
        units, variances, axes = _decompose(_read_square(icov, "icov", matrix.shape[1]), "icov")
        return Basis(statistics.mean, units / units.max(), axes), np.sqrt(variances)
    if covmat is not None:
        units, variances, axes = _decompose(_read_square(covmat, "covmat", matrix.shape[1]), "covmat")
        units /= units.min()
    else:
        units, variances, axes = _decompose(zscore_scatter(matrix, statistics) / len(matrix), "The covariance")
        units *= statistics.scale.clip(np.finfo(np.float64).tiny)
    return Basis(statistics.mean, 1 / units, axes), _reciprocal(np.sqrt(variances))


def zscore_scatter(matrix: Floats, statistics: ColumnStatistics) -> Floats:
    """ZᵀZ, where Z has the z-scores of `matrix` under these `statistics`."""
    zscores, step = statistics.to_zscores(), max(2**22 // matrix.shape[1], 1)
    blocks = (matrix[start : start + step].astype(np.float64, copy=False) for start in range(0, len(matrix), step))
    scatter = sum((gram(zscores.apply(block, "fmatrix").T) for block in blocks), np.zeros(1))
    scatter[statistics.constant] = scatter[:, statistics.constant] = 0
    return scatter


def _read_square(values: Any, name: str, columns: int) -> Floats:
    square = as_matrix(np.atleast_2d(values) if np.isscalar(values) else values, name)
    if square.shape != (columns, columns):
        raise ValueError(f"{name} must be {columns}×{columns}, as fmatrix has {columns} columns, not {square.shape}.")
    return square


def _decompose(square: Floats, name: str) -> tuple[Floats, Floats, Floats]:
    """Scale `square` to a unit diagonal. Return the scales, and the result's eigenvalues and eigenvectors.

    Negligible eigenvalues become 0. Because of the scaling, which are negligible does not depend on the columns' units.
    """
    units = np.sqrt(abs(square.diagonal()), dtype=np.float64)
    units[units == 0] = 1
    scaled, noise = square / units / units[:, None], len(square) * np.finfo(square.dtype).eps
    if abs(scaled - scaled.T).max() > 1e-4:
        raise ValueError(f"{name} must be symmetric, as a covariance and its inverse are.")
    with serial_blas():
        values, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    if values[0] < -1e-4:
        raise ValueError(f"{name} has a negative eigenvalue, which no covariance or its inverse has.")
    return units, np.where(values > 4 * noise * values[-1], values, 0), vectors


def _reciprocal(values: Floats) -> Floats:
    """1/x, and 0 for 0."""
    return 1 / np.where(values >= np.finfo(np.float64).tiny, values, np.inf)
