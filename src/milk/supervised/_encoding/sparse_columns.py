"""Raw columns as a sparse linear model takes them: a curve for each number, and every level and word."""

from typing import TYPE_CHECKING, Self

import numpy as np

from milk._core.raw import RawTable, Schema
from milk._core.record import Record, derived, record
from milk._core.soundness import require
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.scales import NumberScales, smoothed
from milk.supervised._encoding.words import Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FAR = 8.0  # the z-score at which a line levels off, so that a wild cell cannot tilt it
_REACH = 2.4  # of smoothed numbers
_FLAGS = 3  # for a cell that is far too low, missing, or far too high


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
        vocabularies = [
            Vocabulary.fit(column, table.strings(column)) for column in table.schema.columns("text").tolist()
        ]
        return cls(NumberScales.fit(table.cells, table.schema.columns("number")), knots, levels, vocabularies)

    def check(self, schema: Schema) -> None:
        """For the `_check` of a model whose tables have this schema."""
        self.scales.check(len(schema.kinds))
        self.levels.check(len(schema.kinds))
        require(self.knots == 0 or 2 <= self.knots <= 100, "there must be no knots, or from 2 to 100")
        require([each.column for each in self.vocabularies] == schema.columns("text").tolist(), "texts must match")

    @derived
    def blocks(self) -> Ints:
        """The widths of: the 1; each number's z-score, and its other columns; each factor; each text."""
        numbers = [1, _FLAGS + self.knots] * len(self.scales.columns)
        return np.array([1, *numbers, *np.diff(self.levels.starts), *map(len, self.vocabularies)], np.intp)

    def apply(self, table: RawTable) -> "csr_array":
        """The matrix, in float32."""
        from scipy import sparse

        columns, values = self._entries(table.cells)
        starts = np.arange(len(table) + 1, dtype=np.int32) * columns.shape[1]
        width = self.blocks.sum() - sum(map(len, self.vocabularies))
        parts = [sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(table), width))]
        parts += [each.weights(table.strings(each.column)) for each in self.vocabularies]
        return sparse.hstack(parts, format="csr") if parts[1:] else parts[0]

    def _entries(self, cells: Floats) -> tuple[Ints, Floats]:
        """The columns and values of all but the texts, of which every row has equally many."""
        scores, ranks = self.scales.standardised(cells)
        each, missing = 1 + _FLAGS + self.knots, np.isnan(scores)
        firsts = np.broadcast_to(1 + each * np.arange(scores.shape[1], dtype=np.int32), scores.shape)
        lines = np.where(missing, 0, scores).clip(-_FAR, _FAR)
        flagged, flags = missing | (abs(lines) == _FAR), firsts + 2 + np.sign(lines).astype(np.int32)
        if self.knots:
            places = (smoothed(scores, ranks) + _REACH) * ((self.knots - 1) / (2 * _REACH))
            hats, right = firsts + 1 + _FLAGS + places.astype(np.int32), np.where(flagged, 0, places % 1)
            numbers = [(np.where(flagged, flags, hats), 1 - right), (hats + 1, right)]
        else:
            numbers = [(flags, flagged)]
        found, ones = self.levels.find(cells), np.ones((len(cells), 1), np.float32)
        levels = np.where(found < 0, 0, found + 1 + each * scores.shape[1]), found >= 0
        columns, values = zip((np.zeros_like(ones, np.int32), ones), (firsts, lines), *numbers, levels, strict=True)
        return np.concatenate(columns, axis=1, dtype=np.int32), np.concatenate(values, axis=1, dtype=np.float32)
