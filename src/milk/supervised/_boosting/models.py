"""The models of `gb_learner` and `gb_regressor`."""

from dataclasses import field, replace
from typing import Self

import numpy as np

from milk._core.model import ProbabilisticClassifier, Regressor
from milk._core.raw import RawModel, RawTable
from milk._core.record import derived, record
from milk._core.soundness import require
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.losses import probabilities
from milk.supervised._boosting.predictor import BoostedTrees
from milk.supervised._encoding.tree_columns import TreeColumns


@record
class BoostingModel(RawModel):
    """Boosted trees, and how they read a table.

    Attributes
    ----------
    rounds : int
        How many rounds were grown.
    importances : ndarray
        Each column's share of the fall in training loss. Like any such measure, it favours columns with many values.
    """

    encoding: TreeColumns = field(kw_only=True, repr=False)
    trees: BoostedTrees = field(kw_only=True, repr=False)
    rounds: int = field(kw_only=True)

    def _check(self) -> None:
        super()._check()
        self.encoding.check(self.schema)
        require(len(self.encoding.sources) == len(self.trees.edges), "the trees must have the encoding's columns")

    @derived
    def importances(self) -> Floats:
        return np.bincount(self.encoding.sources, self.trees.importances).astype(float)

    def _cut_short(self, rounds: int) -> Self:
        """The model of the first so many rounds."""
        return replace(self, trees=self.trees.first(rounds * len(self.trees.splits) // self.rounds), rounds=rounds)

    def _scores(self, rows: RawTable) -> Floats:
        return self.trees.scores(self.encoding.apply(rows))


@record
class BoostingClassifierModel(BoostingModel, ProbabilisticClassifier):
    """What `gb_learner` trains. It has `rounds` and `importances`."""

    def _check(self) -> None:
        super()._check()
        require(max(len(self.trees.baseline), 2) == len(self.classes), "the trees must have a score for each class")

    def _probabilities(self, rows: RawTable) -> Floats:
        return probabilities(self._scores(rows))

    def _codes(self, rows: RawTable) -> Ints:
        scores = self._scores(rows)
        return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


@record
class BoostingRegressorModel(BoostingModel, Regressor):
    """What `gb_regressor` trains. It has `rounds` and `importances`."""

    def _check(self) -> None:
        super()._check()
        require(len(self.trees.baseline) == 1, "the trees must have one score")

    def _values(self, rows: RawTable) -> Floats:
        return self._scores(rows)[:, 0]
