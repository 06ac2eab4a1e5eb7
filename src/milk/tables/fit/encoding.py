"""From a table's columns to features that any learner takes, by rules learnt from training rows alone."""

from functools import cached_property
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._numeric.statistics import ColumnStatistics, Rescaling
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Bools, Floats, Ints

MAX_LEVELS = 32

_CELL_WORK = 20
_FARTHEST = 1e6  # deviations. A wilder cell says no more, and could overflow


@record
class TableEncoding(Record):
    """The `numbers` columns as z-scores, 0 where missing; then an indicator for each of `sources` and `levels`.

    The cells that it reads are a matrix with NaN for what is missing, and a code for each category.
    An indicator whose level is NaN says that its column is missing. A rare or new level sets no indicator.
    """

    numbers: Ints
    zscores: Rescaling
    sources: Ints
    levels: Floats

    @classmethod
    def learn(cls, cells: Floats, categorical: Bools) -> Self:
        numbers = np.flatnonzero(~categorical)
        gappy = numbers[np.isnan(cells).sum(axis=0)[numbers] > 1]
        indicators = [(column, np.nan) for column in gappy.tolist()]
        indicators += [(column, level) for column in np.flatnonzero(categorical) for level in _common(cells[:, column])]
        sources, levels = np.array(indicators, float).reshape(-1, 2).T
        zscores = Rescaling(np.empty((4, 0)))
        if len(numbers):
            zscores = ColumnStatistics.of(cells.take(numbers, axis=1)).to_zscores()
        return cls(numbers, zscores, sources.astype(np.intp), levels.copy())

    @cached_property
    def columns(self) -> Ints:
        """The column that each feature comes from."""
        return np.concatenate([self.numbers, self.sources])

    def apply(self, cells: Floats) -> Floats:
        count, width = len(self.numbers), len(self.columns)
        require_memory(8 * len(cells) * width, "The encoded table", "Leave out some rows, or some text columns.")
        features, levels = np.empty((len(cells), width)), _comparable(self.levels)

        def encode(start: int, stop: int) -> None:
            rows, encoded = cells[start:stop], features[start:stop]
            if count:
                zscores = self.zscores.apply(rows.take(self.numbers, axis=1).clip(*self._bounds), "The table")
                zscores[np.isnan(zscores)] = 0
                encoded[:, :count] = zscores
            if len(levels):
                np.equal(_comparable(rows).take(self.sources, axis=1), levels, out=encoded[:, count:])

        parallel_spans(encode, len(cells), _CELL_WORK * width)
        return features

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            mean, reach = self.zscores.terms[0], _FARTHEST * self.zscores.unit
            return mean - reach, mean + reach

    def _check(self) -> None:
        if self.numbers.ndim != 1 or self.zscores.terms.shape != (4, len(self.numbers)):
            raise ValueError("there must be one rescaling for each number column")
        if self.sources.ndim != 1 or self.levels.shape != self.sources.shape:
            raise ValueError("there must be one level for each indicator")


def _comparable(codes: Floats) -> Floats:
    """With infinity, which no cell holds, for NaN, which does not equal itself."""
    return np.fmin(codes, np.inf)


def _common(codes: Floats) -> Floats:
    """The commonest levels, missing among them. One seen only once teaches nothing, unless all are."""
    levels, counts = np.unique(codes, return_counts=True)
    ranked = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return levels[np.sort(ranked[counts[ranked] >= min(2, int(counts.max()))])]
