"""Raw columns as a sparse linear model takes them: a curve for each number, and every level and word."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from milk._core.raw import RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.scales import NumberScales
from milk.supervised._encoding.sparse_column_loops import FLAGS, fill_entries
from milk.supervised._encoding.words import Vocabulary, check_vocabularies, fit_vocabularies
from milk.supervised._linear.sparse_fit import SparseRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@record
class SparseColumns(Record):
    """In order: a 1; each number's z-score, flags and `knots` hat functions; each level; and each text's terms."""

    scales: NumberScales
    knots: int
    levels: FactorLevels
    vocabularies: list[Vocabulary]

    @classmethod
    def fit(cls, table: RawTable, levels: FactorLevels, knots: int) -> Self:
        """With no `knots`, a model of these columns is linear in each number."""
        scales = NumberScales.fit(table.cells, table.schema.columns("number"))
        return cls(scales, knots, levels, fit_vocabularies(table))

    def check(self, schema: Schema) -> None:
        """For the `_check` of a model whose tables have this schema."""
        self.scales.check(len(schema.kinds))
        self.levels.check(len(schema.kinds))
        require(self.knots == 0 or 2 <= self.knots <= 100, "there must be no knots, or from 2 to 100")
        check_vocabularies(self.vocabularies, schema)

    @cached_property
    def blocks(self) -> Ints:
        """The widths of: the 1; each number's z-score, and its other columns; each factor; each text."""
        numbers = [1, FLAGS + self.knots] * len(self.scales.columns)
        return np.array([1, *numbers, *self.levels.sizes, *map(len, self.vocabularies)], np.intp)

    def matrix(self, table: RawTable) -> csr_array:
        """In float32."""
        from scipy import sparse

        width = self.blocks.sum() - sum(map(len, self.vocabularies))
        parts = [sparse.csr_array(self._without_texts(table.cells), shape=(len(table), width))]
        parts += [each.of_table(table) for each in self.vocabularies]
        return sparse.hstack(parts, format="csr") if self.vocabularies else parts[0]

    def apply(self, table: RawTable) -> SparseRows:
        """The rows of `matrix`."""
        if not self.vocabularies:
            return self._without_texts(table.cells)
        matrix = self.matrix(table)
        return SparseRows(matrix.data, matrix.indices, matrix.indptr)

    def _without_texts(self, cells: Floats) -> SparseRows:
        """Every row has equally many entries."""
        (scores, smoothed), found = self.scales.standardised(cells), self.levels.find(cells)
        width = 1 + (3 if self.knots else 2) * scores.shape[1] + found.shape[1]
        columns, values = np.empty((len(cells), width), np.int32), np.empty((len(cells), width), np.float32)

        def fill(start: int, stop: int) -> None:
            rows = slice(start, stop)
            fill_entries(scores[rows], smoothed[rows], found[rows], int(self.knots), columns[rows], values[rows])

        parallel_spans(fill, len(cells), 10 * width)
        return SparseRows(values.ravel(), columns.ravel(), np.arange(0, columns.size + 1, width, dtype=np.int32))
