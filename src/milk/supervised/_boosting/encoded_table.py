"""From a training set of raw columns to the engine's bins, for all the rows and for each fold."""

import numpy as np

from milk._core.data import TrainingSet
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting import booster
from milk.supervised._boosting.binning import BinnedTable, bin_table
from milk.supervised._boosting.losses import Loss
from milk.supervised._encoding.tree_columns import TreeColumns

_MANY_ROWS = 10_000  # of which a quarter are enough to test on
_BLIND_LENGTH = 5.0  # rounds × rate, if no row can be held out


class EncodedTable:
    """A training set whose categories and text are encoded for trees, and whose columns are binned."""

    def __init__(self, data: TrainingSet, bins: int) -> None:
        self.data, self.bins = data, bins
        self.encoding, matrix = TreeColumns.fit(data)
        self.binned = bin_table(matrix, self.encoding.categorical, bins)

    def find_rounds(self, loss: Loss, settings: booster.Settings) -> tuple[int, Floats | None]:
        """How many rounds to grow on all the rows, and the held-out scores (rows, outputs) that show it."""
        dealt, tested = (4, 4) if len(self.data) < _MANY_ROWS else (8, 2)
        folds = self.data.folds(dealt, settings.seed)
        if not self.data.can_tune_on(folds):
            return min(round(_BLIND_LENGTH / settings.rate), settings.most_rounds), None
        splits = [(folds.train(fold), folds.test(fold)) for fold in range(len(folds))[-tested:]]
        tables = parallel_map(self._fold_table, splits if self.encoding.uses_target else [])
        found = booster.find_rounds(booster.Problem(self.binned, loss), settings, splits, tables)
        growth = np.sqrt(len(self.data) / np.mean([len(train) for train, _ in splits]))  # more rows bear more rounds
        return min(max(round(found.rounds * growth), 1), settings.most_rounds), found.scores

    def _fold_table(self, split: tuple[Ints, Ints]) -> BinnedTable:
        return bin_table(self.encoding.for_fold(self.data, split[0]), self.encoding.categorical, self.bins)
