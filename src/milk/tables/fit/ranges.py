"""Conformal ranges: the quantiles of held-out errors, each in units of the size that a second model expected of it.

This is the locally weighted method of Lei et al. (2018), with cross-validation in place of a calibration set.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.model import Model
from milk._core.options import check_number
from milk._core.raw import RawTable
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, require
from milk._core.targets import Numbers
from milk._core.validation import cross_validate
from milk._runtime.types import Floats, Ints
from milk.supervised.boosting import gb_regressor
from milk.tables.fit.drift import standard_ranks

_LEAST_ROWS = 80  # fewer show too little of where the errors are large
_MOST_ROWS = 12_000
_MOST_COLUMNS = 30
_MOST_ERRORS = 1999
_LEAST_SIZE = 0.1  # of the typical error


@record
class ErrorSizes(Record):
    """Expects the size of a row's error, as a multiple of the typical one, from its prediction and some `columns`."""

    model: Model
    columns: Ints

    @classmethod
    def fit(cls, data: TrainingSet, predictions: Floats, errors: Floats, seed: int) -> tuple[Self, Floats]:
        """The record, and the size that was expected of each error by a model that had not seen it."""
        # The root of an error is nearly normal, so no few rows decide the fit.
        roots = np.sqrt(abs(errors))
        roots = roots.clip(max=np.quantile(roots, 0.99) or np.inf)
        roots /= roots.mean()
        columns = _telling_columns(data.features, roots)
        problem = replace(
            data, features=_inputs(data.features, columns, predictions), target=Numbers(roots), times=None
        )
        learner = gb_regressor(40 if len(data) > 500 else 15, rate=0.12, depth=3, min_leaf=20, R=seed)._prepared()
        problem = problem.with_features(learner._read(problem.features))
        if not (folds := problem.folds(3, seed)).can_hold_out:
            folds = replace(problem, origins=None).folds(3, seed)
        return cls(learner._fit(problem), columns), _sizes(
            cross_validate(learner, problem, folds, progress=False).values
        )

    def of(self, table: RawTable, predictions: Floats) -> Floats:
        return _sizes(self.model._values(self.model._read(_inputs(table, self.columns, predictions))))


@record
class Ranges(Record):
    """Held-out errors in rising order, each divided by its expected size, and the least that a range may reach."""

    errors: Floats
    sizes: ErrorSizes | None
    never_negative: bool

    @classmethod
    def fit(cls, data: TrainingSet, held_out: Floats, seed: int) -> Self:
        """From each row's held-out prediction, which is NaN if it has none."""
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(held_out)))[:_MOST_ROWS])
        errors, sizes = data.values[rows] - held_out[rows], None
        if len(rows) >= _LEAST_ROWS and errors.any():
            sizes, expected = ErrorSizes.fit(data.take(rows), held_out[rows], errors, seed)
            errors /= expected
        count = min(len(errors), _MOST_ERRORS)
        kept = np.quantile(errors, np.arange(1, count + 1) / (count + 1), method="weibull")
        return cls(kept, sizes, bool(data.values.min() >= 0))

    def around(self, predictions: Floats, table: RawTable, level: Any) -> Floats:
        """Rows × 2: a low and a high, which miss equally often."""
        if (level := check_number("level", level, above=0)) >= 1:
            raise ValueError(f"level must be below 1, such as 0.9 for ranges that hold 90% of rows, not {level:g}.")
        sizes = self.sizes.of(table, predictions) if self.sizes and len(table) else np.ones(len(table))
        ranges: Floats = predictions[:, None] + sizes[:, None] * self._offsets((1 - level) / 2)
        if self.never_negative:
            ranges[:, 0] = np.maximum(ranges[:, 0], np.minimum(predictions, 0))
        return ranges

    def check(self, width: int) -> None:
        """For the `_check` of a model of `width` columns."""
        check_array("errors", self.errors, None)
        require(len(self.errors), "there must be errors")
        if self.sizes:
            check_indices("columns", self.sizes.columns, width)

    def _offsets(self, tail: float) -> Floats:
        """The errors that leave this share below and above. Past the most extreme seen, tails fall as a third power."""
        low, high = np.quantile(self.errors, [tail, 1 - tail], method="weibull")
        stretch = min(tail * (len(self.errors) + 1), 1) ** (-1 / 3)
        return np.array([min(low, 0) * stretch, max(high, 0) * stretch])


def _inputs(table: RawTable, columns: Ints, predictions: Floats) -> Floats:
    return np.column_stack([predictions, table.cells[:, columns]])


def _sizes(roots: Floats) -> Floats:
    return np.square(roots.clip(0)) + _LEAST_SIZE


def _telling_columns(table: RawTable, roots: Floats) -> Ints:
    """The columns, other than text, that go most with the errors' sizes."""
    columns = np.setdiff1d(np.arange(table.cells.shape[1]), table.schema.columns("text"))
    if len(columns) <= _MOST_COLUMNS:
        return columns
    some = slice(None, None, len(table) // 2000 + 1)
    sizes = roots[some] - roots[some].mean()
    links = [abs((standard_ranks(table.cells[some, column]) * sizes).sum()) for column in columns]
    return np.sort(columns[np.argsort(links, kind="stable")[-_MOST_COLUMNS:]])
