"""Non-negative matrix factorisation: V ≈ WH."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_choice, check_count, check_number
from milk._core.randomness import RandomSource, generator
from milk._numeric.linalg.products import safe_unit
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.memory import require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.threads import checkpoint, serial_blas
from milk._runtime.types import Floats
from milk.unsupervised._factors.factorisation import (
    Factors,
    hals_errors,
    multiplicative_changes,
    random_start,
    singular_start,
    sparse_errors,
)

__all__ = ["hals_nnmf", "lee_seung", "sparse_nnmf"]

_WINDOW = 4  # iterations over which a fall in the error is averaged
_NEGLIGIBLE = 1e-6  # a relative error so small that its square is nearly lost in rounding


def hals_nnmf(V: Any, r: int, max_iter: int = 1000, tol: float = 1e-4, R: RandomSource = None) -> tuple[Floats, Floats]:
    """Minimise ‖V − WH‖ by hierarchical alternating least squares: the fast way to factorise.

    Parameters
    ----------
    V : array-like
        A non-negative matrix, n×d.
    r : int
        The number of components.
    max_iter : int
        The most iterations.
    tol : float
        Stop once an iteration lowers the error by less than this fraction. With 0, run all `max_iter`.
    R : int or generator, optional
        The source of randomness for the starting point.

    Returns
    -------
    W : ndarray
        n×r.
    H : ndarray
        r×d.

    Examples
    --------
    >>> W, H = hals_nnmf([[1, 2], [0, 0], [2, 4]], 1, R=0)
    >>> (W @ H).round(6).tolist()
    [[1.0, 2.0], [0.0, 0.0], [2.0, 4.0]]
    """
    matrix, unit = _read(V, r, max_iter, tol)
    with serial_blas():
        factors = Factors(matrix, unit, lambda scaled: singular_start(scaled, r, generator(R)), np.float64)
        _iterate("hals_nnmf", _relative_decreases(hals_errors(factors)), max_iter, tol)
    return factors.result(matrix.dtype)


def lee_seung(
    V: Any, r: int, cost: str = "norm2", *, max_iter: int = 10000, tol: float = 1e-8, R: RandomSource = None
) -> tuple[Floats, Floats]:
    """Factorise by multiplicative updates (Lee and Seung, 2001). Other arguments are as in `hals_nnmf`.

    Parameters
    ----------
    cost : {'norm2', 'i-div'}
        Minimise ‖V − WH‖, or the I-divergence (generalised Kullback-Leibler), which suits counts.
    tol : float
        Stop once the update factors are within this of 1, on average. With 0, run all `max_iter`.

    Examples
    --------
    >>> W, H = lee_seung([[1, 2], [0, 0], [2, 4]], 1, "i-div", R=0)
    >>> (W @ H).round(6).tolist()
    [[1.0, 2.0], [0.0, 0.0], [2.0, 4.0]]
    """
    divergence = check_choice("cost", cost, ("norm2", "i-div")) == "i-div"
    matrix, unit = _read(V, r, max_iter, tol)
    with serial_blas():
        factors = Factors(matrix, unit, lambda scaled: random_start(scaled, r, generator(R)), matrix.dtype)
        _iterate("lee_seung", multiplicative_changes(factors, divergence), max_iter, tol)
    return factors.result(matrix.dtype)


def sparse_nnmf(
    V: Any,
    r: int,
    sparsenessW: float | None = None,
    sparsenessH: float | None = None,
    max_iter: int = 10000,
    R: RandomSource = None,
    *,
    tol: float = 1e-6,
) -> tuple[Floats, Floats]:
    """Minimise ‖V − WH‖ with factors of a given sparseness (Hoyer, 2004). Other arguments are as in `hals_nnmf`.

    The sparseness of n numbers is (√n − L1/L2) / (√n − 1): 0 if they are all equal, and 1 if all but one are zero.

    Parameters
    ----------
    sparsenessW : float, optional
        That of each column of W.
    sparsenessH : float, optional
        That of each row of H.

    Examples
    --------
    >>> W, H = sparse_nnmf([[5, 1], [1, 4], [6, 2]], 1, sparsenessH=1, R=0)
    >>> (W @ H).round(6).tolist()
    [[5.0, 0.0], [1.0, 0.0], [6.0, 0.0]]
    """
    matrix, unit = _read(V, r, max_iter, tol)
    W_l1 = _l1_norm("sparsenessW", sparsenessW, len(matrix))
    H_l1 = _l1_norm("sparsenessH", sparsenessH, matrix.shape[1])
    with serial_blas():
        factors = Factors(matrix, unit, lambda scaled: singular_start(scaled, r, generator(R)), np.float64)
        _iterate("sparse_nnmf", _relative_decreases(sparse_errors(factors, W_l1, H_l1)), max_iter, tol)
    return factors.result(matrix.dtype)


def _read(V: Any, r: int, max_iter: int, tol: float) -> tuple[Floats, float]:
    """Check the arguments that all solvers share. Give `V`, and a safe unit for it."""
    matrix = as_matrix(V, "V", keep_order=True)
    rank = check_count("r", r)
    check_count("max_iter", max_iter)
    check_number("tol", tol, least=0)
    size = 8 * (2 * matrix.size + 8 * rank * (sum(matrix.shape) + 4 * rank))
    require_memory(size, f"Factorising V with r={rank}", "Use fewer rows, or a smaller r.")
    if matrix.min() < 0:
        i, j = np.unravel_index(np.argmax(matrix < 0), matrix.shape)
        raise ValueError(
            f"V must not be negative, but has {matrix[i, j]} in row {i}, column {j}. Shift or clip it, or use pca."
        )
    return matrix, safe_unit(float(matrix.max()))


def _l1_norm(name: str, sparseness: float | None, length: int) -> float:
    """The L1 norm of a unit vector that has this sparseness, or 0 if it may have any."""
    if sparseness is None:
        return 0.0
    sparseness = check_number(name, sparseness, least=0, most=1)
    if length == 1:
        raise ValueError(f"{name} has no meaning for vectors of one entry, which is all that V allows. Leave it out.")
    return math.sqrt(length) - sparseness * (math.sqrt(length) - 1)


def _relative_decreases(errors: Iterator[float]) -> Iterator[float]:
    """The error's relative decrease in an iteration, averaged over the last few, or 0 once the error is negligible."""
    earlier = deque([math.inf] * _WINDOW, _WINDOW)
    for error in errors:
        yield (earlier[0] - error) / (_WINDOW * error) if error > _NEGLIGIBLE else 0.0
        earlier.append(error)


def _iterate(name: str, changes: Iterator[float], max_iter: int, tol: float) -> None:
    """Run a solver until it changes by less than `tol`."""
    with progress_bar(name, max_iter) as advance:
        for change in islice(changes, max_iter):
            if tol and change < tol:
                return
            checkpoint()
            advance()
    if tol:
        faster = " hals_nnmf needs far fewer for cost='norm2'." if name == "lee_seung" else ""
        warn(f"{name} did not converge in {max_iter} iterations. Raise max_iter or tol.{faster}", ConvergenceWarning)
