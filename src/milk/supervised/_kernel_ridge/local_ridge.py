"""Exact kernel ridge regression within each region of the space, so that time grows in step with the rows."""

import contextlib
from typing import Self

import numpy as np

from milk._core.record import Record, derived, record
from milk._core.soundness import check_array, require
from milk._numeric.distances.panels import Points
from milk._runtime.threads import parallel_map, parallel_spans, serial_blas
from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance import BLOCK, Covariance, as_points, product
from milk.supervised._kernel_ridge.examples import Examples

_OVERLAP = 0.05  # the share of a region's rows, nearest the cut, that its other half learns from too


@record
class Region(Record):
    """Transformed training rows and their dual coefficients, which predict the responses' differences from `mean`."""

    rows: Floats
    dual: Floats
    mean: Floats

    @derived
    def _points(self) -> Points:
        return as_points(self.rows)

    def check(self, width: int, outputs: int) -> None:
        require(len(self.rows), "a region must have rows")
        check_array("rows", self.rows, None, width, dtype=np.float32)
        check_array("dual", self.dual, len(self.rows), outputs, dtype=np.float32)
        check_array("mean", self.mean, outputs)

    def predict(self, kernel: Covariance, rows: Floats) -> Floats:
        predictions, dual, points = np.empty((len(rows), len(self.mean))), self.dual.astype(float), self._points

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, BLOCK):
                block = slice(first, min(first + BLOCK, stop))
                predictions[block] = product(kernel.between(as_points(rows[block]), points).astype(float), dual)

        parallel_spans(fill, len(rows), len(self.rows) * (20 + rows.shape[1]), multiple=BLOCK)
        return predictions + self.mean


@record
class Halves(Record):
    """A plane that divides the space, and the regions on its two sides."""

    normal: Floats
    offset: float
    below: "Region | Halves"
    above: "Region | Halves"

    def check(self, width: int, outputs: int) -> None:
        check_array("normal", self.normal, width)
        self.below.check(width, outputs)
        self.above.check(width, outputs)

    def predict(self, kernel: Covariance, rows: Floats) -> Floats:
        above = product(rows, self.normal) > self.offset
        if (count := np.count_nonzero(above)) in (0, len(rows)):
            return (self.above if count else self.below).predict(kernel, rows)
        low, high = self.below.predict(kernel, rows[~above]), self.above.predict(kernel, rows[above])
        predictions = np.empty((len(rows), low.shape[1]))
        predictions[~above], predictions[above] = low, high
        return predictions


@record
class LocalRidge(Record):
    """A kernel, and the regions in which it was fitted."""

    kernel: Covariance
    regions: Region | Halves

    @classmethod
    def fit(cls, kernel: Covariance, examples: Examples, region_rows: int) -> Self:
        with serial_blas():
            return cls(kernel, _divide(kernel, examples._replace(rows=kernel.transform(examples.rows)), region_rows))

    def check(self, width: int, outputs: int) -> None:
        require(len(self.kernel.scales) == width, "the kernel must have a scale for each column")
        self.regions.check(width, outputs)

    def scores(self, rows: Floats) -> Floats:
        """Rows × responses."""
        with contextlib.nullcontext() if len(rows) == 1 else serial_blas():  # `product` spares one row BLAS
            return self.regions.predict(self.kernel, self.kernel.transform(rows))


def _divide(kernel: Covariance, examples: Examples, region_rows: int) -> Region | Halves:
    rows, responses, weights, _ = examples
    if len(rows) <= region_rows:
        mean = np.average(responses, axis=0, weights=weights)
        dual = cholesky.solve(kernel.factorised(as_points(rows), weights), responses - mean)
        return Region(rows, np.ascontiguousarray(dual), mean)
    normal = _widest_direction(rows[:: len(rows) // 1000 + 1])
    heights = rows @ normal
    order, size = np.argsort(heights, kind="stable"), int((0.5 + _OVERLAP) * len(rows))

    def half(part: Ints) -> Region | Halves:
        return _divide(kernel, examples.take(part), region_rows)

    return Halves(normal, float(np.median(heights)) + 1e-9, *parallel_map(half, [order[:size], order[-size:]]))


def _widest_direction(rows: Floats) -> Floats:
    """Roughly the first principal axis, by power iteration."""
    centred = rows - rows.mean(axis=0, dtype=float)
    direction: Floats = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(10):
        direction = centred @ direction @ centred
        direction /= np.linalg.norm(direction) + 1e-300
    return direction
