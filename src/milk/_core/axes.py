"""Principal axes, from the smaller Gram matrix. Call these under `serial_blas`."""

from dataclasses import dataclass

import numpy as np

from milk._core.eigen import leading_eigenpairs, orthonormal, without
from milk._core.narrow import NarrowTable
from milk._core.products import gram, product
from milk._kernels.types import Floats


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

    def gram(self) -> Floats:
        squares = gram(self.matrix.T).astype(np.float64, copy=False)
        if self.mean is not None:
            squares -= np.outer(len(self.matrix) * self.mean, self.mean)
            squares /= np.outer(self.scale, self.scale)
        return squares

    def times_gram(self, rows: Floats) -> Floats:
        """`rows @ self.gram()`, in two passes over the data. Scores sum to zero, so the second needs no mean."""
        return product(self.matrix.T, self.project(rows)).T / self.scale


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
    size, count = data.shape[1], scores.shape[1]
    if size > 1000 + 50 * count:  # a few dozen passes over the data cost less than its Gram matrix
        values, vectors = leading_eigenpairs(data.times_gram, data.gram, size, count)
    else:
        squares = data.gram()
        values, vectors = leading_eigenpairs(
            lambda rows: product(squares, rows.T).T, lambda: squares.astype(data.precision, copy=False), size, count
        )
    axes = (vectors * largest_signs(vectors)).astype(scores.dtype, order="C")

    # Squaring loses half the digits. Axes far weaker than the first are found again, among themselves.
    lost = np.count_nonzero(values < abs(values[0]) * np.finfo(data.precision).eps ** (2 / 3))
    if lost and count < size:
        axes = _tall_axes(data, np.empty(data.shape, scores.dtype))[:count].copy()
    data.project(axes, scores)
    # Where columns depend on one another, the weak scores are only rounding errors, and need no order.
    weak_scores, rounding = scores[:, count - lost :], size * abs(values[0]) * float(np.finfo(scores.dtype).eps) ** 2
    if count == size > lost > 1 and np.einsum("ij,ij->", weak_scores, weak_scores) > 64 * rounding:
        weak_axes = _tall_axes(Standardised(weak_scores), weak_scores) @ axes[-lost:]
        signs = largest_signs(weak_axes)
        axes[-lost:] = weak_axes * signs
        weak_scores *= signs.T
    return axes


def _wide_axes(matrix: Floats, scores: Floats) -> Floats:
    """By way of the transpose, whose Gram matrix is smaller, and whose scores point along our axes."""
    axes = np.empty((scores.shape[1], matrix.shape[1]), matrix.dtype)
    directions = _tall_axes(Standardised(matrix.T), axes.T)
    lengths, eps = np.sqrt(np.vecdot(axes, axes)), np.finfo(matrix.dtype).eps
    sound = np.count_nonzero(lengths > lengths[0] * eps ** (1 / 6))
    axes[:sound] /= lengths[:sound, None]
    if sound < len(axes):
        # Beyond the rank there is only rounding error, and any direction will do.
        empty = lengths <= lengths[0] * 8 * eps
        axes[empty] = np.random.default_rng(0).random((np.count_nonzero(empty), axes.shape[1]))
        axes[sound:] = orthonormal(without(axes[sound:], axes[:sound]), axes[:sound])
    signs = largest_signs(axes)
    axes *= signs
    scores[:] = (directions * signs).T * lengths
    return axes
