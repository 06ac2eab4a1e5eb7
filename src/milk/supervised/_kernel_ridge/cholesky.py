"""LAPACK's Cholesky routines in single precision, called without the GIL, which SciPy's own wrappers keep."""

import ctypes
import functools
from collections.abc import Callable

import numpy as np
from numba.extending import get_cython_function_address

from milk._runtime.types import Floats


@functools.cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _call(name: str, *arguments: int | bytes | Floats) -> bool:
    """Whether the routine succeeded. Its last argument, the status, is left out of `arguments`."""
    status = np.zeros(1, np.intc)
    held = [np.array(each, np.intc) if isinstance(each, int) else np.asarray(each) for each in (*arguments, status)]
    _routine(name, len(held))(*(each.ctypes.data for each in held))
    return not status[0]


def factorise(matrix: Floats) -> bool:
    """Replace the lower triangle by its Cholesky factor, or say that the matrix is not positive definite.

    Here and below, `matrix` is float32 in C order, and may have more columns than rows, which are ignored.
    """
    return _call("spotrf", b"U", len(matrix), matrix, matrix.shape[1])


def solve(matrix: Floats, right: Floats) -> Floats:
    """The inverse of a factorised matrix, times `right`."""
    solution = np.array(right, np.float32, order="F")
    _call("spotrs", b"U", len(matrix), right.shape[1], matrix, matrix.shape[1], solution, len(matrix))
    return solution


def invert(matrix: Floats) -> Floats:
    """The inverse of a factorised matrix."""
    return solve(matrix, np.eye(len(matrix), dtype=np.float32).T).T
