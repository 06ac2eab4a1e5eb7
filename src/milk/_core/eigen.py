"""The leading eigenvectors of a symmetric matrix. Call these under `serial_blas`."""

from collections.abc import Callable

import numpy as np

from milk._core.threads import checkpoint
from milk._kernels.types import Floats

_SPARE = 4  # Lanczos vectors beyond those asked for, which speed up the last of them
_TOLERANCE = 1e-9  # of a residual, beside its eigenvalue


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], dense: Callable[[], Floats], size: int, count: int
) -> tuple[Floats, Floats]:
    """The `count` highest eigenvalues of a symmetric matrix, falling, and their eigenvectors as rows.

    `multiply(rows)` gives `rows @ matrix`. `dense()` gives the matrix, should it be cheaper to decompose whole.
    """
    from scipy.linalg import eigh

    if size > 100 + 16 * (count + _SPARE) and (found := _block_lanczos(multiply, size, count)):
        return found
    matrix, values = dense(), np.empty(0)
    if size > 8 * count:
        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    if len(values) < count:  # that solver can also come back short, where many eigenvalues are equal
        # NumPy's is quicker to call, but always works in float64.
        single = matrix.dtype == np.float32
        values, vectors = eigh(matrix, driver="evd", check_finite=False) if single else np.linalg.eigh(matrix)
    return values[::-1][:count], vectors.T[::-1][:count]


def _block_lanczos(multiply: Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats] | None:
    """Block Lanczos with thick restarts (Wu and Simon, 2000), or `None` if it is on course to cost more than LAPACK.

    A block finds repeated eigenvalues, which a single vector can miss, and reads the matrix once for all its rows.
    """
    width = count + _SPARE
    basis, projected = np.empty((0, size)), np.empty((0, 0))
    remainder = np.random.default_rng(0).random((width, size)) - 0.5
    steps = size // width // 2
    for step in range(steps):
        checkpoint()
        block = orthonormal(remainder, basis)
        basis, image = np.concatenate([basis, block]), multiply(block)
        older, projected = projected, np.zeros((len(basis), len(basis)))
        projected[:-width, :-width], projected[-width:] = older, image @ basis.T
        remainder = image - projected[-width:] @ basis
        values, vectors = np.linalg.eigh(projected)
        values, vectors = values[::-1], vectors.T[::-1]
        residuals = np.linalg.norm(vectors[:count, -width:] @ remainder, axis=1)
        allowed = _TOLERANCE * abs(values[:count]) + 1e-14 * abs(values).max()
        if (residuals <= allowed).all():
            return values[:count], vectors[:count] @ basis
        if step > max(steps // 4, 8) and (residuals > allowed * _TOLERANCE ** (step / steps - 1)).any():
            break
        if len(basis) >= 6 * width:
            basis, projected = vectors[: 3 * width] @ basis, np.diag(values[: 3 * width])
    return None


def without(rows: Floats, basis: Floats) -> Floats:
    """What is left of `rows` outside the span of an orthonormal `basis`."""
    return rows - rows @ basis.T @ basis


def orthonormal(rows: Floats, basis: Floats) -> Floats:
    """Orthonormal rows that span `rows`, which are nearly orthogonal to `basis`, and are wholly so."""
    columns, triangle = np.linalg.qr(without(rows, basis).T)
    if abs(triangle.diagonal()).min() <= 0.01 * abs(triangle).max():  # dependent rows magnify the rounding errors
        columns = np.linalg.qr(without(columns.T, basis).T).Q
    return columns.T
