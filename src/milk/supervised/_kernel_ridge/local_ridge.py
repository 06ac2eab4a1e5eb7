"""Exact kernel ridge regression within each region of the space, so that time grows in step with the rows."""

from functools import cached_property
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._numeric.distances.pairwise_loops import fill_distances
from milk._numeric.distances.panels import Points
from milk._runtime.threads import parallel_map, parallel_spans, serial_blas
from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance import BLOCK, Covariance
from milk.supervised._kernel_ridge.covariance_loops import to_covariances, weighted_sums
from milk.supervised._kernel_ridge.examples import Examples

_OVERLAP = 0.05  # the share of a region's rows, nearest the cut, that its other half learns from too


@record
class Region(Record):
    """Transformed training rows and their dual coefficients, which predict the responses' differences from `mean`."""

    rows: Floats
    dual: Floats
    mean: Floats

    @cached_property
    def _points(self) -> Points:
        return Points.around(np.zeros(self.rows.shape[1]), self.rows, np.float32)

    @cached_property
    def _padded_dual(self) -> Floats:
        """Outputs × whole vectors."""
        return np.pad(self.dual, [(0, len(self._points.norms) - len(self.dual)), (0, 0)]).T.copy()

    def check(self, width: int, outputs: int) -> None:
        require(len(self.rows), "a region must have rows")
        check_array("rows", self.rows, None, width, dtype=np.float32)
        check_array("dual", self.dual, len(self.rows), outputs, dtype=np.float32)
        check_array("mean", self.mean, outputs)

    def predict(self, kernel: Covariance, queries: Points) -> Floats:
        own, dual, predictions = self._points, self._padded_dual, np.empty((len(queries), len(self.mean)))

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, BLOCK):
                block = slice(first, last := min(first + BLOCK, stop))
                matrix = np.empty((last - first, dual.shape[1]), np.float32)
                fill_distances(queries.rows[block], queries.norms[block], own.panels, own.norms, False, matrix)
                to_covariances(matrix, dual.shape[1], *kernel.shape)
                weighted_sums(matrix, dual, self.mean, predictions[block])

        parallel_spans(fill, len(predictions), 20 * len(self.rows) + self.rows.size + dual.size, multiple=BLOCK)
        return predictions


@record
class Halves(Record):
    """A plane that divides the space, and the regions on its two sides."""

    normal: Floats
    offset: float
    below: Region | Halves
    above: Region | Halves

    def check(self, width: int, outputs: int) -> None:
        check_array("normal", self.normal, width)
        self.below.check(width, outputs)
        self.above.check(width, outputs)

    def predict(self, kernel: Covariance, queries: Points) -> Floats:
        is_above = _heights(queries.rows, self.normal) > self.offset
        if (count := np.count_nonzero(is_above)) in (0, len(is_above)):
            return (self.above if count else self.below).predict(kernel, queries)
        low = self.below.predict(kernel, queries.take(np.flatnonzero(~is_above)))
        high = self.above.predict(kernel, queries.take(np.flatnonzero(is_above)))
        predictions = np.empty((len(is_above), low.shape[1]))
        predictions[~is_above], predictions[is_above] = low, high
        return predictions


@record
class LocalRidge(Record):
    """A kernel, and the regions in which it was fitted."""

    kernel: Covariance
    regions: Region | Halves

    @classmethod
    def fit(cls, kernel: Covariance, examples: Examples, region_rows: int) -> Self:
        with serial_blas():
            return cls(kernel, _divide(kernel, kernel.transform(examples.rows), examples, region_rows))

    def check(self, width: int, outputs: int) -> None:
        require(len(self.kernel.scales) == width, "the kernel must have a scale for each column")
        self.regions.check(width, outputs)

    def scores(self, rows: Floats) -> Floats:
        """Rows × responses."""
        return self.regions.predict(self.kernel, self.kernel.transform(rows))


def _divide(kernel: Covariance, points: Points, examples: Examples, region_rows: int) -> Region | Halves:
    rows, responses, weights = points.rows, examples.responses, examples.weights
    if len(rows) <= region_rows:
        mean = np.average(responses, axis=0, weights=weights)
        dual = cholesky.solve(kernel.factorised(points, weights), responses - mean)
        return Region(rows, np.ascontiguousarray(dual), mean)
    normal = _widest_direction(rows[:: len(rows) // 1000 + 1])
    heights = _heights(rows, normal)
    order, size = np.argsort(heights, kind="stable"), int((0.5 + _OVERLAP) * len(rows))

    def half(part: Ints) -> Region | Halves:
        return _divide(kernel, points.take(part), examples.take(part), region_rows)

    return Halves(normal, float(np.median(heights)) + 1e-9, *parallel_map(half, [order[:size], order[-size:]]))


def _heights(rows: Floats, normal: Floats) -> Floats:
    """Without BLAS, whose last bits could put a row on another side in another batch."""
    heights: Floats = np.einsum("rc,c->r", rows, normal)
    return heights


def _widest_direction(rows: Floats) -> Floats:
    """Roughly the first principal axis, by power iteration."""
    centred = rows - rows.mean(axis=0, dtype=float)
    direction: Floats = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(10):
        direction = centred @ direction @ centred
        direction /= np.linalg.norm(direction) + 1e-300
    return direction
