"""Raw columns as trees take them: numbers as they are, and categories and text as codes and target means."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, require
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._encoding.factor_choice import fit_levels
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.target_means import Occurrences, TargetMeans, cross_fit
from milk.supervised._encoding.words import Vocabulary, check_vocabularies, fit_vocabularies

MOST_CODES = 60


@record
class TreeColumns(Record):
    """The matrix has the table's own columns, and then the columns of `means` for each summarised factor and each text.

    A number stays as it is, and a text becomes its length. A category becomes a code from 0, the commonest level first,
    with -1 for rare and new levels.
    """

    width: int
    categories: Ints
    """The table's columns that are categories. They are the first factors of `levels`."""
    levels: FactorLevels
    codes: Floats
    """For each level, and last for a new one."""
    summarised: Ints
    """The factors that have target means."""
    vocabularies: list[Vocabulary]
    means: TargetMeans | None = None

    @classmethod
    def fit(
        cls, data: TrainingSet, *, few: int = 4, rare: float = 0.01, levels: FactorLevels | None = None
    ) -> tuple[Self, Floats]:
        """The encoding of a raw table, and its matrix, in which each row's target means come from other rows.

        A category of more than `few` levels is summarised, and its levels with less than the share `rare` have no code.
        """
        table: RawTable = data.features
        levels = fit_levels(data) if levels is None else levels
        found, is_large = levels.find(table.cells), levels.sizes > few
        codes = _level_codes(table, levels, found, np.where(is_large, max(rare * len(table), 2), 1))
        summarised = np.flatnonzero(is_large if data.times is None else is_large & _mostly_rare(table, found, codes))
        categories = table.schema.columns("category")
        encoding = cls(table.cells.shape[1], categories, levels, codes, summarised, fit_vocabularies(table))
        if not len(summarised) and not encoding.vocabularies:
            return encoding, encoding.apply(table)
        means, columns = cross_fit(data, np.arange(len(data)), encoding._occurrences(table, found), len(levels))
        return replace(encoding, means=means), encoding._matrix(table, found, columns)

    def check(self, schema: Schema) -> None:
        """For the `_check` of a model whose tables have this schema."""
        require(self.width == len(schema.kinds), "the encoding must have the schema's columns")
        self.levels.check(self.width)
        check_indices("categories", self.categories, self.width)
        require(len(self.categories) <= len(self.levels.pairs), "each category must have levels")
        check_array("codes", self.codes, len(self.levels) + 1, finite=False)
        check_indices("summarised", self.summarised, len(self.levels.pairs))
        check_vocabularies(self.vocabularies, schema)
        require(self.uses_target == bool(len(self.summarised) or self.vocabularies), "target means are out of place")
        if self.means:
            self.means.check(len(self.levels), [len(vocabulary) for vocabulary in self.vocabularies])

    @property
    def uses_target(self) -> bool:
        """Whether some columns come from the labels, so that a fold must have its own matrix."""
        return self.means is not None

    @cached_property
    def sources(self) -> Ints:
        """The table's column behind each of the matrix's. A cross counts for its first."""
        factors = self.levels.pairs[self.summarised, 0]
        texts = np.array([vocabulary.column for vocabulary in self.vocabularies], np.intp)
        return np.concatenate([np.arange(self.width), factors.repeat(1 + self._targets), texts.repeat(self._targets)])

    @cached_property
    def factors(self) -> Ints:
        """The factor of which each of the matrix's columns is a count or a mean, or -1."""
        factors, summaries = np.full(len(self.sources), -1), self.summarised.repeat(1 + self._targets)
        factors[self.width : self.width + len(summaries)] = summaries
        return factors

    @cached_property
    def categorical(self) -> Bools:
        """Which of the matrix's columns hold codes."""
        return np.isin(np.arange(len(self.sources)), self.categories)

    @property
    def _targets(self) -> int:
        return self.means.targets if self.means else 0

    def apply(self, table: RawTable) -> Floats:
        """The matrix for new rows."""
        if not len(self.categories) and not self.means:
            return table.cells
        found = self.levels.find(table.cells)
        columns = self.means.columns(self._occurrences(table, found)) if self.means else np.empty((len(table), 0))
        return self._matrix(table, found, columns)

    def for_fold(self, data: TrainingSet, train: Ints) -> Floats:
        """The matrix for all the rows of `data`, as if only those in `train` had labels."""
        table: RawTable = data.features
        if not self.means:
            return self.apply(table)
        found = self.levels.find(table.cells)
        return self._matrix(table, found, cross_fit(data, train, self._occurrences(table, found), len(self.levels))[1])

    def _occurrences(self, table: RawTable, found: Ints) -> Occurrences:
        return Occurrences(found.take(self.summarised, axis=1), [each.of_table(table) for each in self.vocabularies])

    def _matrix(self, table: RawTable, found: Ints, mean_columns: Floats) -> Floats:
        matrix = np.concatenate([table.cells, mean_columns], axis=1)
        matrix[:, self.categories] = self.codes.take(found[:, : len(self.categories)])
        for vocabulary in self.vocabularies:
            matrix[:, vocabulary.column] = list(map(len, table.strings(vocabulary.column)))
        return matrix


def _level_codes(table: RawTable, levels: FactorLevels, found: Ints, fewest_rows: Floats) -> Floats:
    """Each level's rank in its category if it has enough rows, or else -1. The missing level has NaN."""
    codes, counts = np.full(len(levels) + 1, -1.0), np.bincount(found.ravel(), minlength=len(levels))
    for factor, column in enumerate(table.schema.columns("category")):
        start, stop = levels.starts[factor : factor + 2]
        codes[found[np.isnan(table.cells[:, column]), factor]] = np.nan
        order = start + np.argsort(-counts[start:stop], kind="stable")
        common = order[(counts[order] >= fewest_rows[factor]) & (codes[order] < 0)][:MOST_CODES]
        codes[common] = np.arange(len(common))
    return codes


def _mostly_rare(table: RawTable, found: Ints, codes: Floats) -> Bools:
    """Which factors are categories in which most rows have no code. Over time, only those are summarised.

    A common level's running mean would tell the trees when a row arose, which misleads them about later rows.
    """
    rare: Bools = (codes < 0)[found].mean(axis=0) > 0.5
    rare[len(table.schema.columns("category")) :] = False
    return rare
