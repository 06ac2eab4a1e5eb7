"""Putting numbers on one scale, in a way that sentinels and wild cells cannot spoil."""

from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, require
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.scale_loops import standardise

_KNOTS = 65
_SAMPLE = 20_000  # rows from which the quantiles are taken
_ROUNDING = 1e-14  # differences below this share of a value are rounding errors
_MIDDLE_WIDTH = 3.3  # of the middle 90% of a normal distribution, in standard deviations


@record
class NumberScales(Record):
    """The quantiles and the spread of some `columns`, from which come robust z-scores and ranks."""

    columns: Ints
    knots: Floats
    spreads: Floats

    @classmethod
    def fit(cls, cells: Floats, columns: Ints) -> Self:
        sample = cells[sample_rows(len(cells), _SAMPLE)][:, columns].T
        sample[~np.isfinite(sample)] = np.nan
        knots = _quantiles(sample, np.linspace(0, 1, _KNOTS))
        with np.errstate(over="ignore"):
            spreads = _spreads(sample, knots[:, _KNOTS // 2, None])
        knots[spreads == 0] = knots[spreads == 0, _KNOTS // 2, None]
        return cls(columns, knots, np.where(spreads > 0, np.minimum(spreads, 1e308), 1e308))

    def check(self, width: int) -> None:
        """For the `_check` of a model whose tables have `width` columns."""
        check_indices("columns", self.columns, width)
        check_array("knots", self.knots, len(self.columns), _KNOTS)
        check_array("spreads", self.spreads, len(self.columns))
        require((self.spreads > 0).all(), "spreads must be positive")

    def standardised(self, cells: Floats) -> tuple[Floats, Floats]:
        """Z-scores, which are NaN where a cell is missing, and smoothed numbers. Each is rows × `columns`.

        A smoothed number is the mean of a z-score that levels off at ±3 and a rank of unit variance. It is within ±2.4,
        and 0 if the cell is missing.
        """
        shape = len(cells), len(self.columns)
        scores, smoothed = np.empty(shape, np.float32), np.empty(shape, np.float32)

        def fill(start: int, stop: int) -> None:
            rows = slice(start, stop)
            standardise(cells[rows], self.columns, self.knots, self.spreads, scores[rows], smoothed[rows])

        parallel_spans(fill, len(cells), 200 * len(self.columns))
        return scores, smoothed


def sample_rows(count: int, most: int) -> Ints:
    """A fixed sample of at most `most` of `count` row numbers, in order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _quantiles(columns: Floats, shares: Floats) -> Floats:
    """Columns × shares: the cells at those quantiles, leaving NaN out. A column of nothing but NaN gives 0."""
    last = np.maximum((columns == columns).sum(axis=1, keepdims=True) - 1, 0)
    return np.nan_to_num(np.take_along_axis(np.sort(columns), np.rint(last * shares).astype(np.intp), axis=1))


def _spreads(columns: Floats, medians: Floats) -> Floats:
    """About a standard deviation, from the middle 90% of the cells, or 0 for a constant column.

    The median deviation of the cells that differ from the median caps it, in case sentinels fill a tail, and stands in
    for it where nearly all cells are equal.
    """
    deviations = abs(columns - medians)
    deviations[deviations <= _ROUNDING * abs(medians)] = np.nan
    typical = _quantiles(deviations, np.array([0.5]))[:, 0]
    low, high = _quantiles(columns, np.array([0.05, 0.95])).T
    spreads: Floats = np.clip(high / _MIDDLE_WIDTH - low / _MIDDLE_WIDTH, typical / 4, typical * 5)
    return spreads
