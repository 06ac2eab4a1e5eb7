"""Raw columns as trees take them: numbers as they are, and categories and text as codes and target means."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable, Schema
from milk._core.record import Record, derived, record
from milk._core.soundness import check_array, check_indices, require
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._encoding.factors import fit_levels
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.target_means import inner_splits, responses, shrunk_means, unit_weights
from milk.supervised._encoding.words import Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_CODES = 60
_PRIOR_ROWS = 10.0
_PRIOR_TEXTS = 1.0


@record
class TreeColumns(Record):
    """The matrix has the table's own columns, and then the statistics of each summarised factor and each text.

    A number stays as it is, and a text becomes its length. A category becomes a code from 0, the commonest level first,
    with -1 for rare and new levels. A factor's statistics are its level's count and mean target. A text's is the sum of
    its terms' mean targets.
    """

    width: int
    levels: FactorLevels
    codes: Floats
    """For each level, and last for a new one."""
    summarised: Ints
    """The factors that have statistics."""
    vocabularies: list[Vocabulary]
    level_statistics: Floats
    """Levels and a new one × the count and the responses."""
    term_means: list[Floats]
    """For each vocabulary, terms × responses."""
    coded_numbers: int = 0
    """How many of the factors, at the end, are numbers."""

    @classmethod
    def fit(
        cls, data: TrainingSet, *, few: int = 4, rare: float = 0.01, levels: FactorLevels | None = None
    ) -> tuple[Self, Floats]:
        """The encoding of a raw table, and its matrix, in which each row's statistics come from other rows.

        A category of more than `few` levels is summarised, and its levels with less than the share `rare` have no code.
        """
        table: RawTable = data.features
        levels = fit_levels(data) if levels is None else levels
        found, sizes = levels.find(table.cells), np.diff(levels.starts)
        codes = _level_codes(table, levels, found, np.where(sizes > few, max(rare * len(table), 2), 1))
        vocabularies = [
            Vocabulary.fit(column, table.strings(column)) for column in table.schema.columns("text").tolist()
        ]
        summarised = np.flatnonzero((sizes > few) & (data.times is None or _mostly_rare(table, found, codes)))
        encoding = cls(table.cells.shape[1], levels, codes, summarised, vocabularies, np.zeros((len(codes), 2)), [])
        encoding.coded_numbers = int(np.isin(levels.pairs[:, 0], table.schema.columns("number")).sum())
        if not encoding.uses_target:
            return encoding, encoding._joined(table, found, [])
        matrix, encoding.level_statistics, encoding.term_means = encoding._cross_fit(data, np.arange(len(data)), found)
        return encoding, matrix

    def check(self, schema: Schema) -> None:
        """For the `_check` of a model whose tables have this schema."""
        require(self.width == len(schema.kinds), "the encoding must have the schema's columns")
        self.levels.check(self.width)
        require(0 <= self.coded_numbers <= len(self.levels.pairs), "coded_numbers must count factors")
        check_array("codes", self.codes, len(self.levels) + 1, finite=False)
        check_indices("summarised", self.summarised, len(self.levels.pairs))
        check_array("level_statistics", self.level_statistics, len(self.levels) + 1, None)
        require([each.column for each in self.vocabularies] == schema.columns("text").tolist(), "texts must match")
        for vocabulary, means in zip(self.vocabularies, self.term_means, strict=True):
            check_array("term_means", means, len(vocabulary), self.level_statistics.shape[1] - 1)

    @property
    def uses_target(self) -> bool:
        """Whether some columns come from the labels, so that a fold must have its own matrix."""
        return bool(len(self.summarised) or self.vocabularies)

    @derived
    def sources(self) -> Ints:
        """The table's column behind each of the matrix's. A cross counts for its first."""
        each = self.level_statistics.shape[1]
        texts = np.array([vocabulary.column for vocabulary in self.vocabularies], np.intp)
        factors = self.levels.pairs[self.summarised, 0]
        return np.concatenate([np.arange(self.width), factors.repeat(each), texts.repeat(each - 1)])

    @derived
    def factors(self) -> Ints:
        """The factor of which each of the matrix's columns is a statistic, or -1."""
        factors = self.summarised.repeat(self.level_statistics.shape[1])
        return np.pad(factors, (self.width, len(self.sources) - self.width - len(factors)), constant_values=-1)

    @derived
    def categorical(self) -> Bools:
        """Which of the matrix's columns hold codes."""
        return np.isin(np.arange(len(self.sources)), self._categories)

    @derived
    def _categories(self) -> Ints:
        pairs = self.levels.pairs[: len(self.levels.pairs) - self.coded_numbers]
        categories: Ints = pairs[pairs[:, 0] == pairs[:, 1], 0]
        return categories

    def apply(self, table: RawTable) -> Floats:
        """The matrix for new rows."""
        if not len(self._categories) and not self.uses_target:
            return table.cells
        found = self.levels.find(table.cells)
        parts = [self.level_statistics.take(found.take(self.summarised, axis=1), axis=0)]
        for vocabulary, means in zip(self.vocabularies, self.term_means, strict=True):
            parts.append(vocabulary.weights(table.strings(vocabulary.column)) @ means)
        return self._joined(table, found, parts)

    def for_fold(self, data: TrainingSet, train: Ints) -> Floats:
        """The matrix for all the rows of `data`, as if only those in `train` had labels."""
        if not self.uses_target:
            return self.apply(data.features)
        return self._cross_fit(data, train, self.levels.find(data.features.cells))[0]

    def _joined(self, table: RawTable, found: Ints, statistics: list[Floats]) -> Floats:
        if not len(self._categories) and not self.uses_target:
            return table.cells
        flat = [part.reshape(len(table), math.prod(part.shape[1:])) for part in statistics]
        matrix = np.concatenate([table.cells, *flat], axis=1)
        matrix[:, self._categories] = self.codes.take(found[:, : len(self._categories)])
        for vocabulary in self.vocabularies:
            matrix[:, vocabulary.column] = list(map(len, table.strings(vocabulary.column)))
        return matrix

    def _cross_fit(self, data: TrainingSet, train: Ints, found: Ints) -> tuple[Floats, Floats, list[Floats]]:
        """The matrix for all rows; and the level statistics and term means of `train`, which the other rows get."""
        own, targets, weights = found[:, self.summarised], responses(data), unit_weights(data)
        design = _indicators(own, len(self.levels) + 1)
        texts = [each.weights(data.features.strings(each.column)) for each in self.vocabularies]

        def means(rows: Ints) -> tuple[Floats, list[Floats]]:
            masked = np.bincount(rows, weights[rows], len(data))
            by_term = [shrunk_means(text, targets, masked, _PRIOR_TEXTS) for text in texts]
            return shrunk_means(design, targets, masked, _PRIOR_ROWS), by_term

        level_means, term_means = means(train)
        statistics = np.column_stack([np.bincount(own[train].ravel(), minlength=len(level_means)), level_means])
        by_level, by_text = statistics.astype(np.float32)[own], [a @ b for a, b in zip(texts, term_means, strict=True)]
        by_level[train, :, 0] -= 1
        for part in by_level[:, :, 1:], *by_text:
            part[train] = 0
        for others, rows in inner_splits(data, train):
            fold_levels, fold_terms = means(others)
            by_level[rows, :, 1:] = fold_levels[own[rows]]
            for part, text, term_mean in zip(by_text, texts, fold_terms, strict=True):
                part[rows] = text[rows] @ term_mean
        return self._joined(data.features, found, [by_level, *by_text]), statistics, term_means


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


def _indicators(found: Ints, count: int) -> "csr_array":
    from scipy import sparse

    starts = np.arange(len(found) + 1) * found.shape[1]
    return sparse.csr_array((np.ones(found.size), found.ravel(), starts), shape=(len(found), count))
