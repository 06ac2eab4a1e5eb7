"""Principal axes, from the smaller Gram matrix. Call these under `serial_blas`."""

import functools
from dataclasses import dataclass

import numpy as np

from milk._numeric.linalg.eigen import leading_eigenpairs, orthonormalise, remove_span
from milk._numeric.linalg.narrow import NarrowTable
from milk._numeric.linalg.products import cross, gram, product
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

_PROBES = 8  # random directions, enough to tell rounding errors from anything more


@dataclass(frozen=True)
class Standardised:
    """`(matrix - mean) / scale`, without the copy. `mean` is that of the columns, or `None` to leave them be.

    Digits cancel, so a mean must be small beside its column's spread.
    """

    matrix: Floats
    mean: Floats | None = None
    scale: Floats | float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def precision(self) -> np.dtype[np.floating]:
        return self.matrix.dtype

    def project(self, axes: Floats, out: Floats | None = None) -> Floats:
        """Each row's score on each of `axes`."""
        weights = (axes / self.scale).T
        offsets = None if self.mean is None else (self.mean @ weights).astype(self.matrix.dtype)
        return product(self.matrix, weights, out, offsets)

    def eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """The leading ones of the columns' Gram matrix."""
        size, squares = self.shape[1], functools.cache(self._gram)

        def times_gram(rows: Floats) -> Floats:
            if size <= 1000 + 50 * count:
                return product(squares(), rows.T).T
            # A few dozen passes over the data cost less than its Gram matrix. Scores sum to zero, so need no mean.
            return np.divide(cross(self.project(rows).T, self.matrix.T), self.scale, dtype=np.float64)

        return leading_eigenpairs(times_gram, squares, size, count)

    def _gram(self) -> Floats:
        rows, size = self.shape
        require_memory(12 * size**2, f"A {size}×{size} Gram matrix", "Ask for fewer components.")
        squares = gram(self.matrix.T).astype(np.float64, copy=False)
        if (mean := self.mean) is not None:
            scale = np.broadcast_to(self.scale, size)

            def standardise(start: int, stop: int) -> None:
                squares[start:stop] -= rows * mean[start:stop, None] * mean
                squares[start:stop] /= scale[start:stop, None] * scale

            parallel_spans(standardise, size, 32 * size)
        return squares


def principal_axes(data: Standardised | NarrowTable, scores: Floats) -> Floats:
    """The leading right singular vectors of `data`, as rows, each with its largest entry positive.

    `scores` has a column for each vector wanted, and is filled with the projections on them. If the matrix is
    tall, `scores` may be that matrix. If it is wide, it must have been standardised already.
    """
    if isinstance(data, Standardised) and data.shape[0] < data.shape[1]:
        return _wide_axes(data.matrix, scores)
    return _tall_axes(data, scores)


def largest_signs(rows: Floats) -> Floats:
    """A column of +1 and -1 that makes each row's largest entry positive."""
    largest = rows[np.arange(len(rows)), abs(rows).argmax(axis=1)]
    signs: Floats = np.copysign(1, largest)[:, None]
    return signs


def _tall_axes(data: Standardised | NarrowTable, scores: Floats) -> Floats:
    """Squaring loses half the digits, so axes far weaker than the first are found again, among themselves."""
    (rows, size), count, dtype = data.shape, scores.shape[1], scores.dtype
    values, vectors = data.eigenpairs(count)
    axes = (vectors * largest_signs(vectors)).astype(dtype, copy=False)
    lost = _lost_count(values, data.precision)
    rounding = 64 * size * abs(values[0]) * float(np.finfo(dtype).eps) ** 2  # all that dependent columns leave
    if lost and count < size and _squares_outside(data, vectors[:-lost], dtype) > rounding:
        require_memory(rows * size * dtype.itemsize, "Finding such weak components", "Ask for fewer components.")
        axes = _tall_axes(data, np.empty(data.shape, dtype))[:count].copy()
    data.project(axes, scores)
    while count == size > lost > 1 and _squares(weak := scores[:, -lost:]) > rounding:
        values, rotation = Standardised(weak).eigenpairs(lost)
        rotated = product(rotation, axes[-lost:])
        signs = largest_signs(rotated)
        axes[-lost:] = rotated * signs
        Standardised(weak).project(rotation * signs, weak)
        lost = _lost_count(values, dtype)
    return axes


def _lost_count(values: Floats, precision: np.dtype[np.floating]) -> int:
    """How many of these eigenvalues have too few digits left, beside the first."""
    return int(np.count_nonzero(values < abs(values[0]) * np.finfo(precision).eps ** (2 / 3)))


def _squares(scores: Floats) -> float:
    return float(np.einsum("ij,ij->", scores, scores))


def _squares_outside(data: Standardised | NarrowTable, axes: Floats, dtype: np.dtype[np.floating]) -> float:
    """About the sum of squares that `axes` leave unexplained, from a few random directions."""
    probes = np.random.default_rng(0).normal(size=(_PROBES, data.shape[1]))
    remove_span(probes, axes.astype(np.float64))
    return _squares(data.project(probes, np.empty((data.shape[0], _PROBES), dtype))) / _PROBES


def _wide_axes(matrix: Floats, scores: Floats) -> Floats:
    """By way of the transpose, whose Gram matrix is smaller, and whose scores point along our axes."""
    axes = np.empty((scores.shape[1], matrix.shape[1]), matrix.dtype)
    directions = _tall_axes(Standardised(matrix.T), axes.T)
    lengths, eps = np.sqrt(np.vecdot(axes, axes)), np.finfo(matrix.dtype).eps
    sound = int(np.count_nonzero(lengths > lengths[0] * eps ** (1 / 6)))
    # Beyond the rank there is only rounding error, and any direction will do.
    empty = lengths <= lengths[0] * 8 * eps
    axes /= np.where(empty, 1, lengths)[:, None]
    if empty.any():
        axes[empty] = np.random.default_rng(0).random((np.count_nonzero(empty), axes.shape[1])) / axes.shape[1] ** 0.5
    orthonormalise(axes, sound)
    signs = largest_signs(axes)
    axes *= signs
    scores[:] = (directions * signs).T * lengths
    return axes
