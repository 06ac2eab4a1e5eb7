"""A tall table of few columns, standardised as it is read."""

import functools
import operator

import numpy as np

from milk._numeric.distances.panels import as_panels, padded
from milk._numeric.distances.tiles import GROUP
from milk._numeric.linalg.eigen import eigenpairs
from milk._numeric.linalg.narrow_loops import add_moments, fill_scores
from milk._numeric.statistics import ROUNDING_ERRORS
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

MOST_COLUMNS = 128
_HEIGHT = 8 * GROUP


class NarrowTable:
    """The `varying` columns of `matrix`, centred and perhaps scaled. One pass finds their statistics and products.

    It is of no use unless `in_range`, which NaN and infinity are not. Cells are measured from the median of three
    rows, which is near enough to the mean that few digits cancel, and leaves a constant column exactly zero.
    """

    precision = np.dtype(np.float64)

    def __init__(self, matrix: Floats, zscore: bool) -> None:
        (rows, columns), transposed = matrix.shape, not matrix.flags.c_contiguous
        self.source = matrix.T if transposed else matrix, transposed
        self.origin = np.zeros(padded(columns, np.float64))
        self.origin[:columns] = np.sort(matrix[[0, rows // 2, -1]], axis=0)[1]
        with np.errstate(over="ignore", invalid="ignore"):
            parts = parallel_spans(
                functools.partial(self._moments, columns), rows, self._work(columns), multiple=8 * _HEIGHT
            )
            moments = functools.reduce(operator.iadd, parts)[:, :columns]
        self.varying = np.flatnonzero(moments[-1])
        sizes, self.mean, self.shape = moments[-1, self.varying], moments[-2] / rows, (rows, len(self.varying))
        rounding = abs(self.origin[self.varying]) * (rows * ROUNDING_ERRORS * float(np.finfo(matrix.dtype).eps))
        self.in_range = bool(((sizes > np.maximum(rounding, 1e-12)) & (sizes < 1e18)).all())
        if self.in_range:
            squares = moments[:-2] - moments[-2] * self.mean[:, None]
            self.lower = squares if len(sizes) == columns else squares[self.varying][:, self.varying]
            self.scale = np.sqrt(self.lower.diagonal() / rows) if zscore else np.ones(len(sizes))

    def eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """The leading ones of the columns' Gram matrix."""
        return eigenpairs(self.lower / (self.scale[:, None] * self.scale), count)

    def project(self, axes: Floats, out: Floats) -> Floats:
        """Fill `out` with each row's score on each of `axes`."""
        dtype = out.dtype
        weights = np.zeros((padded(len(axes), dtype), len(self.mean)), dtype)
        weights[: len(axes), self.varying] = axes / self.scale
        panels, offsets = as_panels(weights), (weights @ self.mean).astype(dtype)

        def fill(start: int, stop: int) -> None:
            tile = aligned_empty((_HEIGHT, len(weights)), dtype)
            fill_scores(*self.source, (start, stop), self.origin, self._block(dtype), panels, offsets, tile, out)

        parallel_spans(fill, len(out), self._work(2 * len(weights)), multiple=_HEIGHT)
        return out

    def _moments(self, columns: int, start: int, stop: int) -> Floats:
        block, moments = self._block(self.precision), np.zeros((columns + 2, len(self.origin)))
        panels = block.reshape(_HEIGHT, -1, PART).transpose(1, 0, 2)
        add_moments(*self.source, (start, stop), self.origin, block, panels, moments)
        return moments

    def _block(self, dtype: np.dtype[np.floating]) -> Floats:
        """Its rows are an odd number of strips apart, so that they do not compete for a few of the cache's sets."""
        block = aligned_empty((_HEIGHT, max(len(self.origin) // PART | 1, 3) * PART), dtype)
        block.fill(0)
        return block

    def _work(self, outputs: int) -> float:
        return len(self.origin) * (outputs / 4 + 8)
