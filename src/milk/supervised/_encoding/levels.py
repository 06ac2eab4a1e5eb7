"""Numbering the levels of factors. A factor is a category, or a cross of two, whose levels are their pairs."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, check_runs, require
from milk._runtime.threads import parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.level_loops import fill_keys, find_levels


@record
class FactorLevels(Record):
    """The levels that training saw, numbered in one sequence across all the factors. Missing is a level."""

    pairs: Ints
    """Factors × 2: the columns that are crossed, or one column twice."""
    starts: Ints
    """The number of each factor's first level, and then the number of levels."""
    keys: Ints
    """For each level, its values packed into one integer. They ascend within a factor."""

    @classmethod
    def fit(cls, cells: Floats, pairs: Sequence[tuple[int, int]]) -> Self:
        runs = parallel_map(lambda pair: np.unique(keys_of(cells, *pair)), pairs, parallel=len(cells) > 20_000)
        starts = np.cumsum([0, *map(len, runs)], dtype=np.intp)
        return cls(np.array(pairs, np.intp).reshape(-1, 2), starts, np.concatenate([starts[:0], *runs]))

    def check(self, width: int) -> None:
        """For the `_check` of a model whose tables have `width` columns."""
        check_array("starts", self.starts, len(self.pairs) + 1, dtype=np.intp)
        check_array("pairs", self.pairs, None, 2, dtype=np.intp)
        check_indices("pairs", self.pairs.ravel(), width)
        if len(self.pairs):
            check_runs(self.starts, self.keys)
        else:
            require(self.keys.shape == (0,) and self.keys.dtype == np.intp, "there are levels but no factors")

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sizes(self) -> Ints:
        """How many levels each factor has."""
        return np.diff(self.starts)

    def find(self, cells: Floats) -> Ints:
        """Rows × factors: the number of each row's level, or -1 for one that training never saw."""
        found = np.empty((len(cells), len(self.pairs)), np.int32)

        def fill(start: int, stop: int) -> None:
            find_levels(cells[start:stop], self.pairs, self.starts, self.keys, found[start:stop])

        if found.size:
            parallel_spans(fill, len(cells), 200 * len(self.pairs))
        return found


def keys_of(cells: Floats, first: int, second: int) -> Ints:
    """An integer for each row, which is equal for rows that agree in both columns."""
    keys = np.empty(len(cells), np.intp)
    fill_keys(cells, first, second, keys)
    return keys
