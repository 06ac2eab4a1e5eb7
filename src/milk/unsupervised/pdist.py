"""Distances and similarities between all pairs of rows."""

import math
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix, check_values
from milk._core.options import check_choice, check_number
from milk._numeric.distances.pairwise import fill_direct_distances, fill_distances, settle_products
from milk._numeric.distances.panels import Points, exact_centre
from milk._numeric.distances.screening import magnitude, shifted
from milk._numeric.linalg.products import cross
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

__all__ = ["pdist", "plike"]

_FEW = 4  # points on one side, up to which differences are quicker than products
_WIDE = 128  # columns from which BLAS repays a second pass over the result
_TINY, _HUGE = 1e-130, 1e140  # between which the largest value must lie, for squares to be safe
_TOP_EXPONENT = 450  # a little below that of _HUGE
_FAR_FROM_ORIGIN = 2.0**-6  # distances as a share of the norms, below which centring saves settling most of them
_TASK_ROWS = 48  # whole groups, and enough to repay reading the panels
_ENTRY_WORK = 30  # writing one distance to fresh memory
_BLOCKWISE = "Work on blocks of rows, with pdist(X[start:stop], Y)."


def pdist(X: Any, Y: Any = None, distance: str = "euclidean2") -> Floats:
    """The distance from each row of `X` to each row of `Y`.

    Close points keep their digits however far they lie from the origin. No entry is negative, and without
    `Y` the matrix is exactly symmetric, with a zero diagonal.

    Parameters
    ----------
    X, Y : array-like
        One point a row. `Y` defaults to `X`.
    distance : {'euclidean2', 'euclidean'}
        Squared distances, or distances.

    Returns
    -------
    ndarray of float64, of shape (len(X), len(Y))

    Examples
    --------
    >>> pdist([[1e9, 0], [1e9 + 3, 4]])
    array([[ 0., 25.],
           [25.,  0.]])
    """
    root = check_choice("distance", distance, ("euclidean2", "euclidean")) == "euclidean"
    X = as_matrix(X, "X", allow="anything")
    Y = X if Y is None else as_matrix(Y, "Y", allow="anything", columns=X.shape[1])
    require_memory(8 * len(X) * len(Y), f"A {len(X)}×{len(Y)} matrix of distances", _BLOCKWISE)
    if not len(Y):
        check_values(X, "X")
        return np.empty((len(X), 0))
    method = _by_differences if min(len(X), len(Y)) <= _FEW else _by_blas if X.shape[1] >= _WIDE else _by_panels
    distances = method(X, Y, root)
    return _extreme_distances(X, Y, root) if distances is None else distances


def plike(X: Any, sigma2: float | None = None) -> Floats:
    """The Gaussian similarity, exp(−d²/sigma2), of each pair of rows.

    Parameters
    ----------
    X : array-like
        One point a row.
    sigma2 : float, optional
        The bandwidth. By default, the median of the positive squared distances.

    Examples
    --------
    >>> plike([0, 2], sigma2=4).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    X = as_matrix(X, "X", allow="anything")
    sigma2 = None if sigma2 is None else check_number("sigma2", sigma2, above=0)
    require_memory((8 if sigma2 else 12) * len(X) ** 2, f"A {len(X)}×{len(X)} matrix of similarities", _BLOCKWISE)
    shift = _roomiest_shift(magnitude(X, "X"))  # the answer has no unit
    matrix = pdist(shifted(X, shift))
    if sigma2 is None:
        bandwidth = _median_positive(matrix)
    else:
        with np.errstate(over="ignore", under="ignore"):
            bandwidth = np.ldexp(sigma2, 2 * shift)
    bandwidth = max(bandwidth, math.ulp(0))

    def run(start: int, stop: int) -> None:
        rows = matrix[start:stop]
        with np.errstate(over="ignore", under="ignore"):
            np.exp(np.divide(rows, -bandwidth, out=rows), out=rows)

    parallel_spans(run, len(matrix), _ENTRY_WORK * len(matrix))
    return matrix


def _median_positive(distances: Floats) -> float:
    """The median of the positive entries of a symmetric matrix, or 0. `np.median` would double `plike`'s time."""
    pairs = np.concatenate([row[:i] for i, row in enumerate(distances)])
    if not (positive := np.count_nonzero(pairs)):
        return 0.0
    middle = len(pairs) - (positive + 1) // 2
    pairs.partition(middle)
    return float(pairs[middle] if positive % 2 else (pairs[:middle].max() + pairs[middle]) / 2)


# Each method gives None for values that are not finite, or whose squares might overflow or vanish.


def _by_differences(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """With only a few points on one side, reading the other side once is all of the cost."""
    many, few = (X, Y) if len(X) >= len(Y) else (Y, X)
    out = _direct_distances(many, few)
    if not (out.max() < _HUGE**2 and (out.max() > _TINY**2 or abs(few).max() > np.float64(_TINY))):
        return None
    out = np.sqrt(out, out=out) if root else out
    return out if many is X else np.ascontiguousarray(out.T)


def _by_blas(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """Long rows make the products all of the cost. They need no copy, and a Gram matrix needs only half of them."""
    left = _with_norms(X)
    right = left if Y is X else _with_norms(Y)
    if not _TINY**2 < np.maximum(left.norms.max(), right.norms.max()) < _HUGE**2:
        return None
    step = -(-len(X) // _FEW)
    if np.median(_direct_distances(X[::step].copy(), Y[-1:])) < left.norms[::step].mean() * _FAR_FROM_ORIGIN:
        centre = exact_centre(_corners(X, Y))
        left = Points.around(centre, X, float)
        right = left if Y is X else Points.around(centre, Y, float)
    out = cross(left.rows, right.rows)

    def settle(start: int, stop: int) -> None:
        settle_products(out[start:stop], left.rows[start:stop], left.norms[start:stop], right.rows, right.norms, root)

    parallel_spans(settle, len(X), len(Y) * _ENTRY_WORK)
    return out


def _by_panels(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """The distance engine, which writes each entry only once."""
    corners = _corners(X, Y)
    if not _TINY < abs(corners).max() < _HUGE:
        return None
    if len(X) < min(len(Y), 2 * X.shape[1]):  # the result is then cheaper to transpose than Y is to lay out
        return _engine_distances(Y, X, exact_centre(corners), root).T.copy()
    return _engine_distances(X, Y, exact_centre(corners), root)


def _engine_distances(X: Floats, Y: Floats, centre: Floats, root: bool) -> Floats:
    out, targets = np.empty((len(X), len(Y))), Points.around(centre, Y, float)
    panels = targets.panels

    def run(start: int, stop: int) -> None:
        points = Points.around(centre, X[start:stop], float)
        fill_distances(points.rows, points.norms, panels, targets.norms, root, out[start:stop])

    parallel_spans(run, len(X), len(targets.norms) * (X.shape[1] + _ENTRY_WORK), multiple=_TASK_ROWS)
    return out


def _direct_distances(many: Floats, few: Floats) -> Floats:
    out, few = np.empty((len(many), len(few))), few.astype(float, copy=False)
    parallel_spans(
        lambda start, stop: fill_direct_distances(many[start:stop], few, out[start:stop]),
        len(many),
        (many.shape[1] + 8) * (4 + 2 * len(few)),
    )
    return out


def _with_norms(X: Floats) -> Points:
    origin = np.zeros(X.shape[1])
    if X.dtype != np.float64:
        return Points.around(origin, X, float)
    return Points(X, _direct_distances(X, origin[None]).ravel())


def _corners(X: Floats, Y: Floats) -> Floats:
    """Each column's least and greatest value."""
    statistics = ColumnStatistics.of(X, "X", allow="finite", moments=False)
    if Y is not X:
        statistics = statistics.merged(ColumnStatistics.of(Y, "Y", allow="finite", moments=False))
    return np.array([statistics.low, statistics.high])


def _extreme_distances(X: Floats, Y: Floats, root: bool) -> Floats:
    """For values whose squares might overflow or vanish: in the unit with most room."""
    if not (largest := max(magnitude(X, "X"), magnitude(Y, "Y"))):
        return np.zeros((len(X), len(Y)))
    shift, power = _roomiest_shift(largest), 1 if root else 2
    out = pdist(shifted(X, shift), None if Y is X else shifted(Y, shift), "euclidean" if root else "euclidean2")
    with np.errstate(over="ignore", under="ignore"):
        for i, row in enumerate(out):
            vanished = np.flatnonzero(row < _TINY**power)  # even in that unit
            np.ldexp(row, -power * shift, out=row)
            row[vanished] = np.hypot.reduce(Y[vanished] - X[i].astype(float), axis=1, initial=0.0) ** power
            if row.max() == math.inf:
                cure = "Scale the data down" if root else "Scale the data down, or use distance='euclidean'"
                raise ValueError(f"X has a point, in row {i}, whose distances are too large for float64. {cure}.")
    return out


def _roomiest_shift(largest: float) -> int:
    """The power of two that makes values up to `largest` as large as is safe."""
    return _TOP_EXPONENT - math.frexp(largest)[1]
