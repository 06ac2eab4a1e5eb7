"""The leading eigenvalues and eigenvectors of a symmetric matrix. Call these under `serial_blas`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from milk._numeric.linalg.products import cross, product
from milk._runtime.memory import require_memory
from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats

_OVERSAMPLING = 4  # vectors in a block beyond those asked for, which make the last of those converge sooner
_BLOCKS = 6  # the most blocks in the Lanczos basis; a restart keeps half of them
_TOLERANCE = 1e-9  # the largest residual, relative to its eigenvalue
_CURE = "Ask for fewer components or dimensions, or use a sample."


class Spectrum(NamedTuple):
    """Eigenvalues of a Gram matrix, highest first, and their eigenvectors as rows.

    Forming a Gram matrix loses half of the digits. Pairs whose eigenvalue is below `noise_floor` are inaccurate.
    """

    values: Floats
    vectors: Floats
    noise_floor: float

    def count_inaccurate(self) -> int:
        return int(np.count_nonzero(self.values < self.noise_floor))


def noise_floor(size: float, dtype: Any = np.float64) -> float:
    """Below this, an eigenvalue keeps under a third of its digits if it comes from sums as large as `size`."""
    return float(abs(size) * float(np.finfo(dtype).eps) ** (2 / 3))


def eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The `count` highest eigenvalues, highest first, and their eigenvectors as rows. Only the lower half is read."""
    # LAPACK's drivers for a subset can return nothing when many eigenvalues are equal.
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors.T[::-1][:count].copy()


def gram_spectrum(lower: Floats, count: int) -> Spectrum:
    """The `count` leading eigenpairs of a float64 Gram matrix, of which only the lower half is read.

    An eigensolver's errors are relative to the largest eigenvalue. But where an eigenvalue is small only because some
    columns have small units, the matrix still holds its digits. So the small pairs are solved again among themselves.
    """
    values, vectors = eigenpairs(lower, len(lower))
    floor = noise_floor(values[0])
    if values[count - 1] < floor:
        gram, first = np.tril(lower) + np.tril(lower, -1).T, 0
        while values[first] > 0 and values[-2] < noise_floor(values[first]):
            first = int(np.count_nonzero(values >= noise_floor(values[first])))
            values[first:], rotation = eigenpairs(vectors[first:] @ gram @ vectors[first:].T, len(values) - first)
            vectors[first:] = rotation @ vectors[first:]
        floors = np.square(abs(vectors) @ np.sqrt(abs(lower.diagonal()))) * noise_floor(1)
        floor = min(floor, floors[values < floors].max(initial=0))
    return Spectrum(values[:count], vectors[:count], floor)


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], dense: Callable[[], Floats], size: int, count: int
) -> tuple[Floats, Floats]:
    """`eigenpairs(dense(), count)`, or the same from products alone if that is cheaper.

    `multiply(rows)` must return `rows @ matrix`.
    """
    if size > 40 + 16 * (count + _OVERSAMPLING) and (found := _block_lanczos(multiply, size, count)):
        return found
    require_room_to_decompose(size)
    return eigenpairs(dense(), count)


def require_room_to_decompose(size: int) -> None:
    """Refuse a matrix that cannot fit in memory together with LAPACK's copy, workspace and eigenvectors."""
    require_memory(48 * size**2, f"Decomposing a {size}×{size} matrix", _CURE)


def _block_lanczos(multiply: Callable[[Floats], Floats], size: int, count: int) -> tuple[Floats, Floats] | None:
    """Block Lanczos with thick restarts (Wu and Simon, 2000), or `None` if a dense solver would be quicker.

    A block finds repeated eigenvalues, which a single vector can miss, and reads the matrix once for all its rows.
    """
    width = count + _OVERSAMPLING
    most, kept, steps = _BLOCKS * width, _BLOCKS // 2 * width, size // width // 2
    require_memory(16 * most * (size + 2 * most), f"Finding {count} eigenvectors of length {size}", _CURE)
    storage, projected, used = np.empty((most, size)), np.zeros((most, most)), 0
    remainder: Floats = np.random.default_rng(0).random((width, size)) - 0.5
    for step in range(steps):
        checkpoint()
        newest, basis = slice(used, used + width), storage[: used + width]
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
            break  # at this rate it will not converge in the steps that are left
        if used == most:
            storage[:kept], projected[:kept, :kept], used = product(vectors, basis), np.diag(values), kept
    return None


def orthonormalise(rows: Floats, first: int) -> None:
    """Make each row from `first` on a unit vector, orthogonal to all before it. Those before `first` must be so."""
    block = rows[first:]
    for _ in range(3 if len(block) else 0):
        lengths = np.sqrt(np.vecdot(block, block))
        remove_span(block, rows[:first])
        columns, triangle = np.linalg.qr(block.T)
        block[:] = (columns * np.copysign(1, triangle.diagonal())).T  # keeps each row's sign
        if (abs(triangle.diagonal()) > lengths / 8).all():  # otherwise cancellation has magnified rounding errors
            break


def remove_span(rows: Floats, basis: Floats) -> Floats:
    """Subtract from `rows` their projections on an orthonormal `basis`, and return their coordinates in it."""
    coordinates = cross(rows, basis)
    rows -= product(basis.T, coordinates.T).T
    return coordinates
