"""The models of `gb_learner` and `gb_regressor`."""

from dataclasses import field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from milk._core.model import ProbabilisticClassifier, Regressor
from milk._core.raw import RawModel, RawTable
from milk._core.record import record
from milk._core.soundness import require
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.boosted_trees import BoostedTrees
from milk.supervised._boosting.losses import probabilities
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

    @cached_property
    def importances(self) -> Floats:
        return np.bincount(self.encoding.sources, self.trees.importances).astype(float)

    def apply(self, row: Any) -> Any:
        """The output for one example. The entries of a pandas row are matched by name."""
        # Reading a row as a table takes longer than the trees, so an array that needs no conversion skips it.
        if type(row) is np.ndarray and row.shape == self._plain_shape and row.dtype.kind == "f":
            scores = np.empty(len(self.trees.baseline))
            if self.trees.score_row(np.ascontiguousarray(row, np.float64), scores):
                return self._output(scores)
        return super().apply(row)

    @cached_property
    def _plain_shape(self) -> tuple[int] | None:
        """The shape of a row, if all the columns are numbers."""
        return (len(self.schema.kinds),) if set(self.schema.kinds) == {"number"} else None

    def _output(self, scores: Floats) -> Any:
        """What `apply` gives, for one row's `scores` (outputs)."""
        raise NotImplementedError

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

    def _output(self, scores: Floats) -> Any:
        return self.classes.item(scores.argmax() if scores.size > 1 else int(scores.item() > 0))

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

    def _output(self, scores: Floats) -> Any:
        return scores.item()

    def _values(self, rows: RawTable) -> Floats:
        return self._scores(rows)[:, 0]
