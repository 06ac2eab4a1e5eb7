"""The kernel: a Laplace and a Gaussian kernel, summed, on rows whose columns have been rescaled and mixed."""

from functools import cached_property

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._numeric.distances.pairwise_loops import fill_distances
from milk._numeric.distances.panels import Points
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import LANES
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance_loops import to_covariances, transform_rows

BLOCK = 48  # rows whose covariances stay in the cache between two passes
LEAST_NOISE = 1e-4  # as a share of the variance. Single precision cannot tell less from none


@record
class Covariance(Record):
    """`rough·exp(-r) + smooth·exp(-falloff·r²)`, where r is the distance between two rows after `transform`.

    Each row also has its own `noise`, which is the ridge.
    """

    scales: Floats
    mixing: Floats | None
    rough: float
    smooth: float
    falloff: float
    noise: float

    def _check(self) -> None:
        check_array("scales", self.scales, None)
        if self.mixing is not None:
            check_array("mixing", self.mixing, len(self.scales), len(self.scales))
        require(all(0 <= value < np.inf for value in self.shape), "the kernel's constants must not be negative")

    @cached_property
    def shape(self) -> tuple[float, float, float]:
        return float(self.rough), float(self.smooth), float(self.falloff)

    @cached_property
    def _in_single_precision(self) -> tuple[Floats, Floats]:
        mixing = np.empty((0, 0)) if self.mixing is None else self.mixing
        return self.scales.astype(np.float32), mixing.astype(np.float32)

    def transform(self, rows: Floats) -> Points:
        """Laid out for the distance engine."""
        points = Points(np.empty(rows.shape, np.float32), np.zeros(len(rows) + -len(rows) % LANES, np.float32))
        transform_rows(np.ascontiguousarray(rows, np.float32), *self._in_single_precision, points.rows, points.norms)
        return points

    def factorised(self, points: Points, weights: Floats) -> Floats:
        """The Cholesky factor of the covariances of `points`. A row's noise is inversely proportional to its weight."""
        matrix = aligned_empty((len(points), len(points.norms)), np.float32)

        def fill_lower_triangle(start: int, stop: int) -> None:
            for first in range(start, stop, BLOCK):
                block = slice(first, last := min(first + BLOCK, stop))
                panels = points.panels[: -(-last // LANES)]
                fill_distances(points.rows[block], points.norms[block], panels, points.norms, False, matrix[block])
                to_covariances(matrix[block], last, *self.shape)

        floor = LEAST_NOISE * (self.rough + self.smooth)
        while np.isfinite(floor):
            parallel_spans(fill_lower_triangle, len(points), (20 + points.rows.shape[1]) * len(points), multiple=BLOCK)
            matrix.ravel()[:: matrix.shape[1] + 1] += self.noise / weights + floor
            if cholesky.factorise(matrix):
                return matrix
            floor *= 10
        raise FloatingPointError("The kernel matrix could not be factorised.")
