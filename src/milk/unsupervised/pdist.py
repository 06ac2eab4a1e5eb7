"""Distances and similarities between all pairs of rows."""

from typing import Any

import numpy as np

from milk._core.columns import ColumnStatistics
from milk._core.distances import Points, exact_centre
from milk._core.inputs import as_matrix
from milk._core.memory import require_memory
from milk._core.options import check_choice, check_number
from milk._core.products import gram
from milk._core.threads import parallel_spans
from milk._kernels.pairwise import fill_distances, settle_gram
from milk._kernels.types import Floats

__all__ = ["pdist", "plike"]

_WIDE = 128  # columns from which halving the products repays a second pass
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
    statistics = ColumnStatistics.of(X, "X", allow="finite", moments=False)
    if not len(Y):
        return np.empty((len(X), 0))
    if Y is not X:
        statistics = statistics.merged(ColumnStatistics.of(Y, "Y", allow="finite", moments=False))
    corners = np.array([statistics.low, statistics.high])
    if not 1e-130 < abs(corners).max() < 1e140:
        return _extreme_distances(X, Y, root)
    centre = exact_centre(corners)
    if Y is X and X.shape[1] >= _WIDE:
        return _distances_by_gram(X, centre, root)
    if len(X) < min(len(Y), 2 * X.shape[1]):  # the result is then cheaper to transpose than Y is to lay out
        return _distances(Y, X, centre, root).T.copy()
    return _distances(X, Y, centre, root)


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
    if sigma2 is None:
        X = as_matrix(X, "X").astype(float, copy=False)
        matrix = pdist(np.ldexp(X, -np.frexp(abs(X).max())[1]))  # the answer has no unit, so take a safe one
        sigma2 = _median_positive(matrix)
    else:
        sigma2, matrix = check_number("sigma2", sigma2, above=0), pdist(X)

    def run(start: int, stop: int) -> None:
        rows = matrix[start:stop]
        with np.errstate(over="ignore", under="ignore"):
            np.exp(np.divide(rows, -sigma2, out=rows), out=rows)

    parallel_spans(run, len(matrix), _ENTRY_WORK * len(matrix))
    return matrix


def _distances(X: Floats, Y: Floats, centre: Floats, root: bool) -> Floats:
    out, targets = np.empty((len(X), len(Y))), Points.around(centre, Y, float)
    panels = targets.panels

    def run(start: int, stop: int) -> None:
        points = Points.around(centre, X[start:stop], float)
        fill_distances(points.rows, points.norms, panels, targets.norms, root, out[start:stop])

    parallel_spans(run, len(X), len(targets.norms) * (X.shape[1] + _ENTRY_WORK), multiple=_TASK_ROWS)
    return out


def _distances_by_gram(X: Floats, centre: Floats, root: bool) -> Floats:
    """Long rows make the products all of the cost, and a Gram matrix needs only half of them."""
    rows = X if X.dtype == np.float64 and not centre.any() else Points.around(centre, X, float).rows
    out = gram(rows)
    norms = out.diagonal().copy()
    parallel_spans(lambda start, stop: settle_gram(out, rows, norms, start, stop, root), len(X), len(X) * _ENTRY_WORK)
    return out


def _extreme_distances(X: Floats, Y: Floats, root: bool) -> Floats:
    """Slowly, for values whose squares might overflow or vanish."""
    out = np.empty((len(X), len(Y)))
    with np.errstate(over="ignore", under="ignore"):
        for i, point in enumerate(X.astype(float)):
            out[i] = np.hypot.reduce(Y - point, axis=1, initial=0.0) ** (1 if root else 2)
            if np.isinf(out[i]).any():
                cure = "Scale the data down" if root else "Scale the data down, or use distance='euclidean'"
                raise ValueError(f"X has a point, in row {i}, whose distances are too large for float64. {cure}.")
    return out


def _median_positive(square: Floats) -> float:
    """The median of a symmetric matrix's positive entries, or 1 if it has none."""
    from scipy.spatial.distance import squareform

    require_memory(1.5 * square.nbytes, "Finding the median distance", "Give sigma2.")
    pairs = squareform(square, checks=False)
    if not (positive := np.count_nonzero(pairs)):
        return 1.0
    upper = len(pairs) - (positive + 1) // 2
    pairs.partition(upper)
    return float(pairs[upper] if positive % 2 else (pairs[:upper].max() + pairs[upper]) / 2)
