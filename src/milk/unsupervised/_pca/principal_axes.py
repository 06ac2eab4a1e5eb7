"""A matrix's principal axes, from the smaller of its two Gram matrices. Call these under `serial_blas`."""

import functools
from dataclasses import dataclass

import numpy as np

from milk._numeric.linalg.eigen import (
    Spectrum,
    gram_spectrum,
    leading_eigenpairs,
    noise_floor,
    orthonormalise,
    remove_span,
    require_room_to_decompose,
)
from milk._numeric.linalg.products import cross, gram, product
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats
from milk.unsupervised._pca.tall_matrix import TallMatrix

_PROBES = 8  # random directions: enough to tell variance from rounding errors


@dataclass(frozen=True)
class Standardised:
    """`(matrix - mean) / scale`, computed as needed rather than copied. `mean` has the column means, or is `None`.

    Products are centred after they are summed, which cancels digits. So each mean must be small beside its column's
    standard deviation.
    """

    matrix: Floats
    mean: Floats | None = None
    scale: Floats | float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def project(self, axes: Floats, out: Floats | None = None) -> Floats:
        """Each row's score on each of `axes`."""
        weights = (axes / self.scale).T
        offsets = None if self.mean is None else (self.mean @ weights).astype(self.matrix.dtype)
        return product(self.matrix, weights, out, offsets)

    def spectrum(self, count: int) -> Spectrum:
        """The `count` leading eigenpairs of the columns' Gram matrix."""
        size, dense = self.shape[1], functools.cache(self._gram)
        if count == size and self.matrix.dtype == np.float64:
            require_room_to_decompose(size)
            return gram_spectrum(dense(), count)

        def times_gram(rows: Floats) -> Floats:
            if size <= 1000 + 50 * count:
                return product(dense(), rows.T).T
            # A few dozen passes over the data cost less than its Gram matrix. The scores sum to zero, so means cancel.
            return np.divide(cross(self.project(rows).T, self.matrix.T), self.scale, dtype=np.float64)

        values, vectors = leading_eigenpairs(times_gram, dense, size, count)
        return Spectrum(values, vectors, noise_floor(values[0], self.matrix.dtype))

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


def principal_axes(data: Standardised | TallMatrix, scores: Floats) -> Floats:
    """The leading right singular vectors of `data`, as rows, each with its largest entry positive.

    `scores` is (rows, vectors wanted), and is filled with the rows' projections. Unless the matrix is wider than it is
    tall, `scores` may be the matrix itself. A wider matrix must already be centred and scaled.
    """
    if isinstance(data, Standardised) and data.shape[0] < data.shape[1]:
        return _wide_axes(data.matrix, scores)
    return _tall_axes(data, scores)


def largest_signs(rows: Floats) -> Floats:
    """A column of +1 and -1 that makes each row's largest entry positive."""
    largest = rows[np.arange(len(rows)), abs(rows).argmax(axis=1)]
    signs: Floats = np.copysign(1, largest)[:, None]
    return signs


def _tall_axes(data: Standardised | TallMatrix, scores: Floats) -> Floats:
    """`principal_axes` from the columns' Gram matrix. Axes lost in its rounding are found from their scores."""
    (rows, size), count, dtype = data.shape, scores.shape[1], scores.dtype
    spectrum = data.spectrum(count)
    axes = (spectrum.vectors * largest_signs(spectrum.vectors)).astype(dtype, copy=False)
    lost = spectrum.count_inaccurate()
    # Linearly dependent columns leave at most this sum of squares along their null directions.
    rounding = 64 * size * abs(spectrum.values[0]) * float(np.finfo(dtype).eps) ** 2
    if lost and count < size and _squares_outside(data, spectrum.vectors[:-lost], dtype) > rounding:
        require_memory(rows * size * dtype.itemsize, "Finding such weak components", "Ask for fewer components.")
        axes = _tall_axes(data, np.empty(data.shape, dtype))[:count].copy()
    data.project(axes, scores)
    while count == size > lost > 1 and _squares(weak := scores[:, -lost:]) > rounding:
        spectrum = Standardised(weak).spectrum(lost)
        rotated = product(spectrum.vectors, axes[-lost:])
        signs = largest_signs(rotated)
        axes[-lost:] = rotated * signs
        Standardised(weak).project(spectrum.vectors * signs, weak)
        lost = spectrum.count_inaccurate()
    return axes


def _squares(scores: Floats) -> float:
    return float(np.einsum("ij,ij->", scores, scores))


def _squares_outside(data: Standardised | TallMatrix, axes: Floats, dtype: np.dtype[np.floating]) -> float:
    """An estimate of the sum of squares that `axes` leave unexplained, from a few random directions."""
    probes = np.random.default_rng(0).normal(size=(_PROBES, data.shape[1]))
    remove_span(probes, axes.astype(np.float64))
    return _squares(data.project(probes, np.empty((data.shape[0], _PROBES), dtype))) / _PROBES


def _wide_axes(matrix: Floats, scores: Floats) -> Floats:
    """`principal_axes` from the rows' Gram matrix. The scores of the transposed matrix point along the axes wanted."""
    axes = np.empty((scores.shape[1], matrix.shape[1]), matrix.dtype)
    directions = _tall_axes(Standardised(matrix.T), axes.T)
    lengths, eps = np.sqrt(np.vecdot(axes, axes)), np.finfo(matrix.dtype).eps
    accurate = int(np.count_nonzero(lengths > lengths[0] * eps ** (1 / 6)))
    # Beyond the rank there is only rounding error, and any direction will do.
    null = lengths <= lengths[0] * 8 * eps
    axes /= np.where(null, 1, lengths)[:, None]
    if null.any():
        axes[null] = np.random.default_rng(0).random((np.count_nonzero(null), axes.shape[1])) / axes.shape[1] ** 0.5
    orthonormalise(axes, accurate)
    signs = largest_signs(axes)
    axes *= signs
    scores[:] = (directions * signs).T * lengths
    return axes
