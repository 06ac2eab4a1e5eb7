"""The Gram matrix and projections of a matrix with many rows and few columns, without a centred copy of it."""

import functools
import operator

import numpy as np

from milk._numeric.distances.panels import as_panels, padded
from milk._numeric.distances.tiles import PRODUCT_ROWS
from milk._numeric.linalg.eigen import Spectrum, gram_spectrum
from milk._numeric.statistics import ROUNDING_ERRORS, median_of_three
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats
from milk.unsupervised._pca.tall_matrix_loops import add_moments, fill_scores

MOST_COLUMNS = 128
_BLOCK_ROWS = 8 * PRODUCT_ROWS


class TallMatrix:
    """The `varying` columns of `matrix`, centred and perhaps scaled. One pass finds their means and Gram matrix.

    Each column is first shifted by the median of three of its cells. That is near enough to the mean that few digits
    cancel, and it makes a constant column exactly zero.

    Use the object only if it is `in_range`. It is not if a value is NaN, infinite, huge or tiny, or if a column might
    vary only by rounding.
    """

    def __init__(self, matrix: Floats, zscore: bool) -> None:
        (rows, columns), self.transposed = matrix.shape, not matrix.flags.c_contiguous
        self.matrix = matrix.T if self.transposed else matrix
        self.origin = np.zeros(padded(columns, np.float64))
        self.origin[:columns] = median_of_three(matrix)
        with np.errstate(over="ignore", invalid="ignore"):
            summarise = functools.partial(self._moments, columns)
            parts = parallel_spans(summarise, rows, self._row_work(columns), multiple=8 * _BLOCK_ROWS)
            moments = functools.reduce(operator.iadd, parts)[:, :columns]
            rounding = abs(self.origin[:columns]) * (rows * ROUNDING_ERRORS * float(np.finfo(matrix.dtype).eps))
        products, sums, absolute_sums = moments[:-2], moments[-2], moments[-1]
        self.varying = np.flatnonzero(absolute_sums)
        self.mean, self.shape = sums / rows, (rows, len(self.varying))
        self.in_range = ((absolute_sums > np.maximum(rounding, 1e-12)) & (absolute_sums < 1e18))[self.varying].all()
        if self.in_range:
            centred = products - sums * self.mean[:, None]
            self.lower_gram = centred if len(self.varying) == columns else centred[self.varying][:, self.varying]
            self.scale = np.sqrt(self.lower_gram.diagonal() / rows) if zscore else np.ones(len(self.varying))

    def spectrum(self, count: int) -> Spectrum:
        """The `count` leading eigenpairs of the columns' Gram matrix."""
        return gram_spectrum(self.lower_gram / (self.scale[:, None] * self.scale), count)

    def project(self, axes: Floats, out: Floats) -> Floats:
        """Fill `out` with each row's score on each of `axes`."""
        weights = np.zeros((padded(len(axes), out.dtype), len(self.mean)), out.dtype)
        weights[: len(axes), self.varying] = axes / self.scale
        panels, offsets = as_panels(weights), (weights @ self.mean).astype(out.dtype)

        def fill(start: int, stop: int) -> None:
            block, tile = self._new_block(out.dtype), aligned_empty((_BLOCK_ROWS, len(weights)), out.dtype)
            fill_scores(self.matrix, self.transposed, start, self.origin, block, panels, offsets, tile, out[start:stop])

        parallel_spans(fill, len(out), self._row_work(2 * len(weights)), multiple=_BLOCK_ROWS)
        return out

    def _moments(self, columns: int, start: int, stop: int) -> Floats:
        block, moments = self._new_block(np.dtype(np.float64)), np.zeros((columns + 2, len(self.origin)))
        panels = block.reshape(_BLOCK_ROWS, -1, PART).transpose(1, 0, 2)
        add_moments(self.matrix, self.transposed, start, stop, self.origin, block, panels, moments)
        return moments

    def _new_block(self, dtype: np.dtype[np.floating]) -> Floats:
        """Scratch for shifted rows. Each is an odd number of vectors long, which avoids conflicts in the cache."""
        block = aligned_empty((_BLOCK_ROWS, max(len(self.origin) // PART | 1, 3) * PART), dtype)
        block.fill(0)
        return block

    def _row_work(self, outputs: int) -> float:
        return len(self.origin) * (outputs / 4 + 8)
