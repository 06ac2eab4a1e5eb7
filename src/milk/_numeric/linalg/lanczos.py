"""A few leading eigenvectors of a large symmetric matrix, from its products. Call these under `serial_blas`."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from milk._numeric.linalg.eigen import eigenpairs
from milk._numeric.linalg.products import cross, product
from milk._runtime.memory import require_memory
from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats

_SPARE = 4  # vectors beyond those asked for, which speed up the last of them
_BLOCKS = 6  # in the basis, before it is cut back by half
_TOLERANCE = 1e-9  # of a residual, beside its eigenvalue
_QR_WORK = 2**28  # in one call to LAPACK, which Ctrl-C cannot stop
_CURE = "Ask for fewer components or dimensions, or use a sample."


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats],
    dense: Callable[[], Floats],
    size: int,
    count: int,
    dtype: DTypeLike = np.float64,
) -> tuple[Floats, Floats]:
    """As `eigenpairs` of `dense()`, which is not called if `multiply(rows)`, or `rows @ matrix`, is cheaper."""
    if size > 200 + 16 * (count + _SPARE) and (found := _block_lanczos(multiply, size, count)):
        return found
    # The matrix, its reflections, and between two and three times as much for its rotations.
    require_memory(8 * size * (4.5 * size + count), f"Decomposing a {size}×{size} matrix", _CURE)
    return eigenpairs(dense(), count, dtype)


def _block_lanczos(multiply: Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats] | None:
    """Block Lanczos with thick restarts (Wu and Simon, 2000), or `None` if it is on course to cost more than all.

    A block finds repeated eigenvalues, which a single vector can miss, and reads the matrix once for all its rows.
    """
    width = count + _SPARE
    most, kept, steps = _BLOCKS * width, _BLOCKS // 2 * width, size // width // 2
    require_memory(16 * most * (size + 2 * most), f"Finding {count} eigenvectors of length {size}", _CURE)
    room, projected, used = np.empty((most, size)), np.zeros((most, most)), 0
    remainder: Floats = np.random.default_rng(0).random((width, size)) - 0.5
    for step in range(steps):
        checkpoint()
        newest, basis = slice(used, used + width), room[: used + width]
        basis[newest] = remainder
        orthonormalise(basis, used)
        remainder, used = multiply(basis[newest]), len(basis)
        projected[newest, :used] = remove_span(remainder, basis)
        values, vectors = eigenpairs(projected[:used, :used], kept if used == most else count)
        residuals = product(vectors[:count, newest], remainder)
        residuals = np.sqrt(np.vecdot(residuals, residuals))
        allowed = _TOLERANCE * abs(values[:count]) + 1e-14 * abs(projected).max()
        if (residuals <= allowed).all():
            return values[:count], product(vectors[:count], basis)
        if step > max(steps // 4, 8) and (residuals > allowed * _TOLERANCE ** (step / steps - 1)).any():
            break
        if used == most:
            room[:kept], projected[:kept, :kept], used = product(vectors, basis), np.diag(values), kept
    return None


def orthonormalise(rows: Floats, first: int) -> None:
    """Make each row from `first` on a unit vector, orthogonal to all before it. Those before `first` must be so."""
    height = max(math.isqrt(_QR_WORK // rows.shape[1]), 1)
    for start in range(first, len(rows), height):
        block = rows[start : start + height]
        for _ in range(3):
            lengths = np.sqrt(np.vecdot(block, block))
            remove_span(block, rows[:start])
            columns, triangle = np.linalg.qr(block.T)
            block[:] = (columns * np.copysign(1, triangle.diagonal())).T  # each keeps to its own side
            if (abs(triangle.diagonal()) > lengths / 8).all():  # else cancelling has magnified the rounding errors
                break


def remove_span(rows: Floats, basis: Floats) -> Floats:
    """Subtract from `rows` their parts along an orthonormal `basis`, and give the lengths of those parts."""
    parts = cross(rows, basis)
    rows -= product(basis.T, parts.T).T
    return parts
