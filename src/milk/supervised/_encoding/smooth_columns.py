"""Raw columns as kernels, distances and dense linear models take them: finite, and all on one scale."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.scales import NumberScales
from milk.supervised._encoding.tree_columns import TreeColumns

_FEW_LEVELS = 32  # a larger category has target means too
_RARE = 0.004


@record
class SmoothColumns(Record):
    """The matrix of `base`, with its numbers smoothed, then flags for missing cells, then indicators for its codes."""

    base: TreeColumns
    scales: NumberScales
    gappy: Ints
    """The columns of `base` in which training had missing cells."""
    indicated: Ints
    """For each indicator, a column of `base`."""
    indicated_codes: Floats

    @classmethod
    def fit(cls, data: TrainingSet, *, few: int = _FEW_LEVELS, **options: Any) -> tuple[Self, Floats]:
        """The encoding of a raw table, and its matrix. The options are those of `TreeColumns.fit`."""
        base, matrix = TreeColumns.fit(data, few=few, rare=_RARE, **options)
        categories = np.flatnonzero(base.categorical)
        counts = np.nan_to_num(matrix[:, categories], nan=-1).max(axis=0).astype(np.intp) + 1
        codes = np.array([code for count in counts for code in range(count)], float)
        scales = NumberScales.fit(matrix, np.flatnonzero(~base.categorical))
        gappy = np.flatnonzero(~np.isfinite(matrix).all(axis=0))
        encoding = cls(base, scales, gappy, categories.repeat(counts), codes)
        return encoding, encoding._smoothed(matrix)

    def check(self, schema: Schema) -> None:
        """For the `_check` of a model whose tables have this schema."""
        self.base.check(schema)
        self.scales.check(width := len(self.base.sources))
        check_indices("gappy", self.gappy, width)
        check_indices("indicated", self.indicated, width)
        check_array("indicated_codes", self.indicated_codes, len(self.indicated))

    @cached_property
    def sources(self) -> Ints:
        """The table's column behind each of the matrix's."""
        return self.base.sources.take(np.concatenate([self.scales.columns, self.gappy, self.indicated]))

    def apply(self, table: RawTable) -> Floats:
        """The matrix for new rows, in single precision."""
        return self._smoothed(self.base.apply(table))

    def for_fold(self, data: TrainingSet, train: Ints) -> Floats:
        """The matrix for all the rows of `data`, as if only those in `train` had labels."""
        return self._smoothed(self.base.for_fold(data, train))

    def _smoothed(self, matrix: Floats) -> Floats:
        numbers = self.scales.standardised(matrix)[1]
        gaps = ~np.isfinite(matrix.take(self.gappy, axis=1))
        indicators = matrix.take(self.indicated, axis=1) == self.indicated_codes
        return np.concatenate([numbers, gaps, indicators], axis=1)
