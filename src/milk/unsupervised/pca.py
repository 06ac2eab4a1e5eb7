"""Principal component analysis, and classical multi-dimensional scaling."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix, check_values
from milk._core.options import check_choice, check_count
from milk._numeric.linalg.eigen import leading_eigenpairs
from milk._numeric.linalg.products import product, safe_unit
from milk._numeric.statistics import ColumnStatistics, Rescaling
from milk._runtime.errors import warn
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans, serial_blas
from milk._runtime.types import Floats, Ints
from milk.unsupervised._pca.principal_axes import Standardised, largest_signs, principal_axes
from milk.unsupervised._pca.symmetry import STRIP, scan_symmetry
from milk.unsupervised._pca.tall_matrix import MOST_COLUMNS, TallMatrix

__all__ = ["mds", "mds_dists", "pca"]

_ROUNDING = 1e-6  # the asymmetry or negative entry that is tolerated, as a share of the largest distance


def pca(X: Any, zscore: bool = True, *, n_components: int | None = None) -> tuple[Floats, Floats]:
    """Rotate the centred data onto the axes along which it varies most.

    Parameters
    ----------
    X : array-like
        One example a row.
    zscore : bool
        Whether to scale each column to standard deviation 1 first. Columns are always centred.
    n_components : int, optional
        How many axes to find. By default, as many as `X` has rows or columns, whichever are fewer.

    Returns
    -------
    Y : ndarray
        The rotated data: `Z @ V.T`, where Z is `X` centred (and scaled).
    V : ndarray
        The components, as orthonormal rows by falling variance. Each has its largest entry positive.

    Examples
    --------
    >>> Y, V = pca([[0, 0], [3, 4], [6, 8]], zscore=False, n_components=1)
    >>> Y.round(6).tolist(), V.round(6).tolist()
    ([[-5.0], [0.0], [5.0]], [[0.6, 0.8]])
    """
    matrix = as_matrix(X, "X", allow="anything", keep_order=True)
    most = min(matrix.shape)
    count = most if n_components is None else check_count("n_components", n_components, most=most)
    return _principal_components(matrix, "X", zscore, count)


def mds(features: Any, ndims: int, zscore: bool = False) -> Floats:
    """Place the rows in `ndims` dimensions, keeping their Euclidean distances as well as a projection can.

    The result is that of `mds_dists(pdist(features), ndims)`, but no matrix of distances is built.

    Parameters
    ----------
    features : array-like
        One example a row.
    ndims : int
        Dimensions of the result. Any that the data does not fill are zero, with a warning.
    zscore : bool
        Whether to scale each column to standard deviation 1 first.

    Examples
    --------
    >>> mds([[0, 0], [3, 4], [15, 20]], 1).round(6).tolist()
    [[-10.0], [-5.0], [15.0]]
    """
    matrix = as_matrix(features, "features", allow="anything", keep_order=True)
    ndims = _check_ndims(ndims, matrix)
    coordinates = _principal_components(matrix, "features", zscore, min(ndims, *matrix.shape))[0]
    extents = np.abs(coordinates.T, order="C").max(axis=1)
    noise = extents[0] * (8 * np.finfo(matrix.dtype).eps * math.sqrt(matrix.shape[1]))
    return _embedding(coordinates[:, : np.count_nonzero(extents > noise)], ndims)


def mds_dists(distances: Any, ndims: int, *, distance: str = "euclidean2") -> Floats:
    """Find points in `ndims` dimensions that have the given distances, or come near (Torgerson, 1952).

    Parameters
    ----------
    distances : array-like
        A symmetric matrix with a zero diagonal. By default **squared** distances, as `pdist` gives.
    ndims : int
        Dimensions of the result. Any that have no positive eigenvalue are zero, with a warning.
    distance : {'euclidean2', 'euclidean'}
        Whether `distances` are squared, or plain.

    Examples
    --------
    >>> mds_dists([[0, 5, 25], [5, 0, 20], [25, 20, 0]], 1, distance="euclidean").round(6).tolist()
    [[-10.0], [-5.0], [15.0]]
    """
    plain = check_choice("distance", distance, ("euclidean2", "euclidean")) == "euclidean"
    matrix = as_matrix(distances, "distances", allow="anything", keep_order=True)
    ndims = _check_ndims(ndims, matrix)
    largest, size = _check_distances(matrix), len(matrix)
    matrix = _by_rows(matrix)
    unit = safe_unit(largest)
    squares = matrix
    if plain or unit != 1 or matrix.dtype != np.float64:
        require_memory(8 * matrix.size, "A float64 copy of distances", "Use mds on the features, or fewer rows.")
        squares = np.empty(matrix.shape)

        def fill(start: int, stop: int) -> None:
            rows = matrix[start:stop] if unit == 1 else np.divide(matrix[start:stop], unit, dtype=np.float64)
            np.multiply(rows, rows if plain else 1, out=squares[start:stop], dtype=np.float64)

        parallel_spans(fill, size, 32 * size)

    def inner_products(rows: Floats) -> Floats:
        return _centred(product(squares, _centred(rows).T).T) / -2

    with serial_blas():
        found = leading_eigenpairs(inner_products, lambda: _centred(_centred(squares).T) / -2, size, min(ndims, size))
    values, vectors = found
    noise = size * (largest / unit) ** (1 + plain) * max(float(np.finfo(matrix.dtype).eps), 1e-14)
    lengths = np.sqrt(values[values > noise])
    coordinates = vectors[: len(lengths)].T * lengths
    return _embedding(_times_unit(coordinates, unit if plain else math.sqrt(unit), "distances", matrix.dtype), ndims)


def _principal_components(matrix: Floats, name: str, zscore: bool, count: int) -> tuple[Floats, Floats]:
    """The scores and the axes. A tall table is read twice, and any other is copied only if it must be."""
    if not isinstance(zscore, bool | np.bool_):
        raise TypeError(f"zscore must be True or False, not {zscore!r}. Pass any further arguments by name.")
    rows, columns = matrix.shape
    size = matrix.itemsize * count * (rows + 3 * columns)
    require_memory(size, f"Finding {count} components of {name}", "Ask for fewer, or use a sample of the rows.")
    scores = np.empty((rows, count), matrix.dtype)
    with serial_blas():
        if columns <= min(rows, MOST_COLUMNS) and (table := TallMatrix(matrix, zscore)).in_range:
            return scores, _with_constants(lambda found: principal_axes(table, found), table.varying, columns, scores)
        statistics = ColumnStatistics.of(matrix, name, allow="finite")
        if zscore:
            statistics.check_deviation(name)
        if _needs_no_copy(matrix, statistics, count):
            data = Standardised(matrix, statistics.mean, statistics.scale if zscore else 1.0)
            return scores, principal_axes(data, scores)
        require_memory(size + (count < columns) * matrix.nbytes, f"A centred copy of {name}", "Use fewer rows.")
        statistics.span(name, np.float64 if zscore else matrix.dtype)
        unit = 1.0 if zscore else safe_unit(float(statistics.deviation.max()))
        scale, varying = statistics.scale if zscore else unit, np.flatnonzero(statistics.deviation)
        terms = Rescaling.of(statistics.mean, scale, 1.0, -statistics.residue / scale).terms.take(varying, axis=1)
        axes = _with_constants(partial(_axes_of_copy, matrix, varying, Rescaling(terms)), varying, columns, scores)
    return _times_unit(scores, unit, name, matrix.dtype), axes


def _times_unit(coordinates: Floats, unit: float, name: str, dtype: np.dtype[Any]) -> Floats:
    """`coordinates` in the caller's units and precision."""
    if unit != 1:
        if float(abs(coordinates).max(initial=0)) * unit > float(np.finfo(dtype).max):
            raise ValueError(f"{name} is too large: the result would overflow {dtype}. Scale it down first.")
        coordinates *= unit
    return coordinates.astype(dtype, copy=False)


def _needs_no_copy(matrix: Floats, statistics: ColumnStatistics, count: int) -> bool:
    """Whether the Gram matrix of the uncentred data can be centred afterwards, at the cost of only a few bits."""
    (rows, columns), deviation = matrix.shape, statistics.deviation
    in_range = safe_unit(float(deviation.max())) == 1 and statistics.scale.min() > 1e-12
    if not in_range or rows < columns or np.count_nonzero(deviation) < count:
        return False
    return bool((abs(statistics.mean) <= deviation * np.finfo(matrix.dtype).eps ** (-1 / 12)).all())


def _with_constants(find: Callable[[Floats], Floats], varying: Ints, columns: int, scores: Floats) -> Floats:
    """The axes that `find(scores)` gives for the `varying` columns, and then each constant column as its own axis."""
    if len(varying) == columns:
        return find(scores)
    count = scores.shape[1]
    axes, found = np.zeros((count, columns), scores.dtype), min(count, len(varying))
    axes[np.arange(found, count), np.delete(np.arange(columns), varying)[: count - found]] = 1
    if found:
        axes[:found, varying] = find(scores[:, :found])
    scores[:, found:] = 0
    return axes


def _axes_of_copy(matrix: Floats, varying: Ints, standardise: Rescaling, scores: Floats) -> Floats:
    """`principal_axes` of a standardised copy of the `varying` columns."""
    # Newly allocated memory is slow to write, so the copy reuses the array of scores if that is as wide.
    copy = scores if scores.shape[1] == len(varying) else np.empty((len(matrix), len(varying)), matrix.dtype)

    def fill(start: int, stop: int) -> None:
        copy[start:stop] = standardise.apply(matrix[start:stop].take(varying, axis=1), inplace=True)

    parallel_spans(fill, len(matrix), 32 * matrix.shape[1])
    return principal_axes(Standardised(copy), scores)


def _check_distances(matrix: Floats) -> float:
    """Refuse a matrix that cannot hold distances, and return its largest entry."""
    if len(matrix) != matrix.shape[1]:
        raise ValueError(f"distances must be square, but has shape {matrix.shape}. For features, use mds.")
    scans = parallel_spans(partial(scan_symmetry, _by_rows(matrix)), len(matrix), 16 * len(matrix), multiple=STRIP)
    lows, highs, gaps = zip(*scans, strict=True)
    if max(gaps) == math.inf:
        check_values(matrix, "distances")
    largest = float(max(highs))
    slack = _ROUNDING * largest
    if min(lows) < -slack:
        i, j = np.argwhere(matrix < -slack)[0]
        raise ValueError(f"distances must not be negative, but has {matrix[i, j]} in row {i}, column {j}.")
    if max(gaps) > slack:
        i, j = np.unravel_index(np.argmax(abs(matrix - matrix.T)), matrix.shape)
        raise ValueError(
            f"distances must be symmetric, but has {matrix[i, j]} in row {i}, column {j}, and {matrix[j, i]} "
            f"in row {j}, column {i}. Average it with its transpose."
        )
    if (diagonal := matrix.diagonal()).max() > slack:
        i = diagonal.argmax()
        raise ValueError(
            f"distances must have a zero diagonal, but has {diagonal[i]} in row {i}. Are they similarities?"
        )
    return largest


def _by_rows(symmetric: Floats) -> Floats:
    """The same matrix in C order, without a copy."""
    return symmetric if symmetric.flags.c_contiguous else symmetric.T


def _check_ndims(ndims: Any, matrix: Floats) -> int:
    count = check_count("ndims", ndims)
    require_memory(3 * len(matrix) * count * matrix.itemsize, f"A result with ndims={count}", "Ask for fewer.")
    return count


def _centred(rows: Floats) -> Floats:
    centred: Floats = rows - rows.sum(axis=1, keepdims=True) / rows.shape[1]
    return centred


def _embedding(coordinates: Floats, ndims: int) -> Floats:
    """`coordinates` with each column's largest entry positive, and zeros for the dimensions that they lack."""
    rows, found = coordinates.shape
    if found < ndims:
        warn(f"The points span only {found} of the {ndims} dimensions asked for, so the rest are zero. Lower ndims.")
    embedding = np.zeros((rows, ndims), coordinates.dtype)
    np.multiply(coordinates, largest_signs(coordinates.T).T, out=embedding[:, :found])
    return embedding
