"""Column statistics, and the rescalings made from them, for every part of milk that needs them.

A matrix may be in C or Fortran order. Data frames usually arrive in Fortran order, and so does a transposed array.
"""

import functools
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from milk._core.inputs import Allowed, check_values
from milk._core.record import Record, record
from milk._core.soundness import check_array
from milk._numeric.statistics_loops import STRIP, merge_tables, rescale, summarise
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

ROUNDING_ERRORS = 8
"""Values that differ by at most this many times epsilon, relative to their size, count as one value."""

_CELL_WORK = 8


@record
class Rescaling(Record):
    """The map `(x - origin) / unit * new_unit + new_origin`. Its four `terms` have an entry for each column."""

    terms: Floats

    def _check(self) -> None:
        check_array("terms", self.terms, 4, None, finite=False)

    @classmethod
    def of(cls, origin: Floats, unit: ArrayLike, new_unit: ArrayLike = 1.0, new_origin: ArrayLike = 0.0) -> Self:
        terms = np.empty((4, len(origin)))
        terms[0], terms[1], terms[2], terms[3] = origin, unit, new_unit, new_origin
        return cls(terms)

    @property
    def unit(self) -> Floats:
        unit: Floats = self.terms[1]
        return unit

    def inverse(self) -> Self:
        return type(self)(self.terms[::-1].copy())

    def apply(self, matrix: Floats, name: str = "features", *, inplace: bool = False) -> Floats:
        """Rescale `matrix`. The arithmetic is float64, and the result has the type of `matrix`. Infinity is refused."""
        if not inplace:
            require_room_to_rescale(matrix, name)
        out = matrix if inplace else np.empty_like(matrix)
        transposed = not matrix.flags.c_contiguous
        source, target = (matrix.T, out.T) if transposed else (matrix, out)

        def run(start: int, stop: int) -> bool:
            return rescale(source, transposed, start, stop, self.terms, target)

        if any(parallel_spans(run, len(source), _CELL_WORK * source.shape[1])):
            if not inplace:
                check_values(matrix, name, "nan")
            row, column = np.argwhere(np.isinf(out))[0]
            fault = f"infinity, or a value that overflows {out.dtype} if scaled"
            raise ValueError(f"{name} has {fault}, in row {row}, column {column}.")
        return out


class ColumnStatistics:
    """The `count`, `low`, `high`, `mean` and population standard `deviation` of each column's finite cells.

    They are float64, and NaN for a column without a finite cell. `residue` is the rounding error of `mean`.

    A column is `constant` if its values differ by no more than rounding errors, as 0.3 and 0.1 + 0.2 do. Its
    `deviation` and `span` are then 0. Different whole numbers, however large, are never taken for rounding errors.
    `eps` is the machine epsilon of the data's type.
    """

    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats

    def __init__(self, table: Floats, eps: float = sys.float_info.epsilon) -> None:
        self.table, self.eps = table, eps
        self.count, self.low, self.high, self.mean, self.residue, self.deviation = table
        self.constant = self.high - np.minimum(abs(self.high) * (ROUNDING_ERRORS * eps), 0.25) <= self.low
        self.deviation = self.deviation * ~self.constant

    @classmethod
    def of(cls, matrix: Floats, name: str = "features", *, allow: Allowed = "nan", moments: bool = True) -> Self:
        """Summarise and check `matrix` in one pass. `moments=False` is quicker, but gives only counts and ranges."""
        statistics = cls(_summary(matrix, moments), float(np.finfo(matrix.dtype).eps))
        if allow != "anything" and statistics.count.sum() < matrix.size:
            check_values(matrix, name, allow)
        return statistics

    def merged(self, other: Self) -> Self:
        """The statistics of both sets of rows together."""
        return type(self)(_merge_into(self.table.copy(), other.table), max(self.eps, other.eps))

    @property
    def scale(self) -> Floats:
        """What z-scores divide by: the deviation, or 1 for a constant column."""
        return np.where(self.deviation == 0, 1.0, self.deviation)

    def span(self, name: str = "features", dtype: Any = np.float64) -> Floats:
        """`high - low`, or 0 for a constant column. A range that would overflow `dtype` is refused."""
        if (too_wide := self.high / 2 - self.low / 2 > np.finfo(dtype).max / 2).any():
            column = int(np.argmax(too_wide))
            raise ValueError(
                f"{name} runs from {self.low[column]:g} to {self.high[column]:g} in column {column}, "
                f"a range too wide for {np.dtype(dtype)}. Divide that column by ten first."
            )
        return np.where(self.constant, 0.0, self.high - self.low)

    def check_deviation(self, name: str = "features") -> None:
        """Refuse a column whose standard deviation is too small for float64 to hold accurately."""
        if (too_narrow := (self.deviation < 1e-312) & ~self.constant).any():
            raise ValueError(
                f"{name} varies too little for float64 to measure, in column {too_narrow.argmax()}. "
                "Multiply that column by 1e300 first, or drop it."
            )

    def to_zscores(self, *, with_mean: bool = True, with_std: bool = True) -> Rescaling:
        """The rescaling to mean 0 and standard deviation 1."""
        scale = self.scale if with_std else 1.0
        if with_mean:
            return Rescaling.of(self.mean, scale, 1.0, -self.residue / scale)
        return Rescaling.of(np.zeros_like(self.mean), scale)

    def to_range(self, low: ArrayLike, high: ArrayLike, name: str = "features") -> Rescaling:
        """The rescaling of each column's range to [low, high]. A constant column goes to `low`."""
        return Rescaling.of(self.low, self.span(name) + self.constant, np.subtract(high, low), low)


def median_of_three(matrix: Floats) -> Floats:
    """A quick, rough centre: each column's median in the first, middle and last rows."""
    first, middle, last = matrix[0], matrix[len(matrix) // 2], matrix[-1]
    median: Floats = np.maximum(np.minimum(first, middle), np.minimum(np.maximum(first, middle), last))
    return median


def require_room_to_rescale(matrix: Floats, name: str) -> None:
    """Refuse a matrix, such as one mapped from a file, whose rescaled copy cannot fit in memory."""
    cure = "Work on blocks of rows, with a scaler's partial_fit and transform, or use zscore(..., inplace=True)."
    require_memory(matrix.nbytes, f"A rescaled copy of {name}", cure)


def _summary(matrix: Floats, moments: bool) -> Floats:
    rows, columns = matrix.shape

    def summarise_part(part: Floats, transposed: bool, height: int) -> Floats:
        table = np.zeros((6, columns))
        parallel_spans(
            lambda first, last: summarise(part, transposed, first, last, moments, table),
            columns,
            _CELL_WORK * height,
            multiple=1 if transposed else STRIP,
        )
        return table

    def summarise_rows(start: int, stop: int) -> Floats:
        return summarise_part(matrix[start:stop], False, stop - start)

    if not matrix.flags.c_contiguous:
        return summarise_part(matrix.T, True, rows)
    return functools.reduce(_merge_into, parallel_spans(summarise_rows, rows, _CELL_WORK * columns, multiple=512))


def _merge_into(table: Floats, part: Floats) -> Floats:
    merge_tables(part, part.shape[1], table, 0)
    return table


def power_of_two_unit(values: Floats) -> float:
    """A divisor that brings `values` between -2 and 2 without rounding them."""
    return float(np.ldexp(0.5, np.frexp(abs(values).max())[1]))
