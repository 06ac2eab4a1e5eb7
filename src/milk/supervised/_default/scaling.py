"""Scaling columns to [-1, 1] so that no sentinel, such as -999, and no wild cell can squash the other values.

A column's centre and spread are measured twice, and the narrower result is kept. Over the rows, scattered wild
cells count for little. Over the distinct values, a sentinel counts once, however often it occurs.

Long tails are compressed. A value beyond a wide gap is an outlier, and is treated as missing, unless such values
are common or tell the classes apart.
"""

import sys
from typing import ClassVar, Self

import numpy as np

from milk._core.inputs import Allowed, Rows
from milk._core.model import MatrixModel
from milk._core.record import record
from milk._core.soundness import check_array, check_indices, require
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._default.scaling_loops import CENTRE, FACTOR, FILL, HIGHEST, LOWEST, OFFSET, SPREAD, scale_rows

_NEAR = 8.0  # spreads from the centre, within which no value is an outlier
_GAP = 4.0  # an outlier is so many times as far from the centre as the last ordinary value on its side
_SENTINELS = 10.0 ** np.arange(2, 10) - 1  # 99, 999 and so on, of either sign
_ROUNDS = 4  # of setting outliers aside, since a large one can hide a smaller
_COMMON = 1 / 3  # the share of the rows from which outliers are kept
_SIGNIFICANCE = 0.01  # of the test that outliers tell the classes apart
_ROUNDING = 1e-15  # relative to the centre: values so close to it are equal to it


@record
class RobustScaling(MatrixModel):
    """Scales and keeps `columns`. `terms` has a column for each, and the rows that `scaling_loops` names.

    With z = (cell − centre) / spread, a finite cell whose z is from lowest to highest becomes
    compressed(z) · factor + offset. Any other becomes fill · factor + offset.
    """

    _allow: ClassVar[Allowed] = "anything"

    columns: Ints
    terms: Floats

    def _check(self) -> None:
        super()._check()
        check_indices("columns", self.columns, self.width)
        check_array("terms", self.terms, 7, len(self.columns), finite=False)
        check_array("centres and spreads", self.terms[:LOWEST], 2, None)
        require((self.terms[SPREAD] > 0).all(), "each spread must be positive")
        require((abs(self.terms[FILL:]) < 100).all(), "fills, factors and offsets must be small")

    @classmethod
    def fit(cls, features: Floats, codes: Ints) -> Self:
        """Map the training range of every column to [-1, 1], and fill with its mean. A constant one becomes 0."""
        width = features.shape[1]
        terms = np.zeros((7, width))
        terms[FILL], terms[FACTOR] = np.nan, 1

        def measure(start: int, stop: int) -> None:
            terms[:FILL, start:stop] = _limits(features[:, start:stop].T.astype(np.float64, order="C"), codes)

        parallel_spans(measure, width, 400 * len(features))
        scaling = cls(np.arange(width), terms, width=width)
        found = ColumnStatistics.of(scaling._outputs(features), allow="anything")
        terms[FILL] = np.nan_to_num(found.mean)
        varies = found.high - found.low > 0.5  # the spread is 1 by now, unless it was only rounding
        terms[FACTOR] = np.divide(2, found.high - found.low, out=np.zeros(width), where=varies)
        terms[OFFSET] = np.where(varies, -1 - found.low * terms[FACTOR], 0)
        return scaling

    def only(self, columns: Ints) -> Self:
        """The scaling that keeps these of our columns."""
        return type(self)(self.columns[columns], self.terms.take(columns, axis=1), width=self.width)

    def _outputs(self, rows: Rows) -> Floats:
        scaled = np.empty((len(rows), len(self.columns)))
        scale_rows(rows, self.columns, self.terms, scaled)
        return scaled


@np.errstate(over="ignore", invalid="ignore")
def _limits(cells: Floats, codes: Ints) -> Floats:
    """The centre, spread, lowest z and highest z of each row of `cells` (columns × examples), which is changed."""
    cells[np.isinf(cells)] = np.nan
    limits, unsettled, values = np.empty((4, len(cells))), np.arange(len(cells)), cells
    for _ in range(_ROUNDS):
        values = np.sort(values, axis=1)
        distinct = np.sort(np.where(np.diff(values, prepend=np.nan) == 0, np.nan, values), axis=1)
        by_row, by_value = _centre_and_spread(values), _centre_and_spread(distinct)
        centre, spread = np.where(by_row[1] < by_value[1], by_row, by_value)
        z = (values - centre) / spread
        lowest, highest = -_reach(-z[:, ::-1]), _reach(z)
        limits[:, unsettled] = np.hstack([centre, spread, lowest, highest]).T
        outliers = (z < lowest) | (z > highest)
        values[outliers], again = np.nan, outliers.any(axis=1)
        values, unsettled = values[again], unsettled[again]
        if not len(unsettled):
            break
    z = (cells - limits[CENTRE, :, None]) / limits[SPREAD, :, None]
    for side, sign in (LOWEST, -1), (HIGHEST, 1):
        reach = _short_of_sentinel(sign * limits[side, :, None], sign * z, sign * cells)
        reach[_worth_keeping(sign * z > reach, codes)] = np.inf
        limits[side] = sign * reach[:, 0]
    return limits


def _centre_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """The median of each sorted row, and the upper quartile of the other values' distances from it."""
    centre = np.nan_to_num(_quantile(values, 0.5))
    distances = abs(values - centre)
    distances[distances <= _ROUNDING * abs(centre)] = np.nan
    distances.sort(axis=1)
    return centre, np.fmin(_quantile(distances, 0.75), sys.float_info.max)


def _quantile(values: Floats, share: float) -> Floats:
    """A column with an entry of each sorted row, NaN aside. NumPy's `nanquantile` would loop over them in Python."""
    places = (share * (np.count_nonzero(values == values, axis=1) - 1)).astype(np.intp)
    return np.take_along_axis(values, places[:, None], axis=1)


def _reach(z: Floats) -> Floats:
    """A column with the z at which each ascending row first has a wide gap, or would have one past its end."""
    reaches = np.maximum(_GAP * z, _NEAR)
    reaches[:, :-1][z[:, 1:] <= reaches[:, :-1]] = np.nan
    return -_largest(-reaches)


def _short_of_sentinel(reach: Floats, z: Floats, cells: Floats) -> Floats:
    """`reach`, drawn in if the last value within it is one of `_SENTINELS`, and lies half a spread from the rest."""
    top = _largest(z, z <= reach)
    usual = (abs(_largest(cells, z == top)) == _SENTINELS).any(axis=1, keepdims=True)
    return np.where(usual & (top > 1) & (top - _largest(z, z < top) > 0.5), top - 0.25, reach)


def _largest(values: Floats, among: Bools | bool = True) -> Floats:
    """A column with each row's largest entry, NaN aside."""
    largest: Floats = np.fmax.reduce(np.where(among, values, -np.inf), axis=1, initial=-np.inf, keepdims=True)
    return largest


def _worth_keeping(outliers: Bools, codes: Ints) -> Ints:
    """The columns whose `outliers` (columns × examples) are common, or differ in their classes by a G-test."""
    from scipy.special import chdtrc, rel_entr

    columns, shares = np.flatnonzero(outliers.any(axis=1)), np.bincount(codes) / len(codes)
    counts = np.zeros((len(columns), len(shares)))
    places, rows = np.nonzero(outliers[columns])
    np.add.at(counts, (places, codes[rows]), 1)
    totals = counts.sum(axis=1)
    statistics = 2 * rel_entr(counts, np.outer(totals, shares)).sum(axis=1)
    telling = chdtrc(np.minimum(totals, len(shares) - 1), statistics) < _SIGNIFICANCE
    return columns.compress(telling | (totals > _COMMON * len(codes)))
