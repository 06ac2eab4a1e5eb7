"""Distances and similarities between all pairs of rows."""

import math
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix, check_values
from milk._core.options import check_choice, check_number
from milk._numeric.distances.pairwise import ENTRY_WORK, distance_matrix, largest_safe_shift
from milk._numeric.distances.screening import magnitude, shifted
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

__all__ = ["pdist", "plike"]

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
    return distance_matrix(X, Y, root)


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
    shift = largest_safe_shift(magnitude(X, "X"))  # the answer has no unit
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

    parallel_spans(run, len(matrix), ENTRY_WORK * len(matrix))
    return matrix


def _median_positive(distances: Floats) -> float:
    """The median of the positive entries of a symmetric matrix, or 0. `np.median` would double `plike`'s time."""
    pairs = np.concatenate([row[:i] for i, row in enumerate(distances)])
    if not (positive := np.count_nonzero(pairs)):
        return 0.0
    middle = len(pairs) - (positive + 1) // 2
    pairs.partition(middle)
    return float(pairs[middle] if positive % 2 else (pairs[:middle].max() + pairs[middle]) / 2)
