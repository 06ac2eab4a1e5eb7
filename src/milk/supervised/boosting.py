"""Gradient-boosted trees, for classes and for numbers. See docs/boosting.md."""

import sys
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, Self

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.learner import Learner
from milk._core.metrics import Needs
from milk._core.options import check_count, check_number
from milk._core.randomness import RandomSource, draw_seed
from milk._core.raw import RawTable
from milk._core.record import record, same
from milk._core.targets import Classes, ClassWeight, Numbers, check_class_weight
from milk._runtime.threads import parallel_map
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._boosting import booster
from milk.supervised._boosting.binning import MOST_BINS, default_bins
from milk.supervised._boosting.boosted_trees import MOST_DEPTH
from milk.supervised._boosting.encoded_table import EncodedTable
from milk.supervised._boosting.losses import LogLoss, Loss, Quantile, Squared, probabilities
from milk.supervised._boosting.models import BoostingClassifierModel, BoostingModel, BoostingRegressorModel
from milk.supervised._tuning.trials import Trial

__all__ = ["BoostingClassifierModel", "BoostingRegressorModel", "gb_learner", "gb_regressor"]


@record
class _BoostingLearner(Learner):
    _wants = "raw"

    rounds: int | None = None
    rate: float = 0.05
    depth: int = 6
    categorical: Any = field(default=None, kw_only=True)
    R: RandomSource = field(default=0, kw_only=True)
    symmetric: bool | None = field(default=None, kw_only=True)
    l2: float = field(default=3.0, kw_only=True)
    min_leaf: int | None = field(default=None, kw_only=True)
    row_share: float | None = field(default=None, kw_only=True)
    column_share: float | None = field(default=None, kw_only=True)
    bins: int | None = field(default=None, kw_only=True)
    most_rounds: int = field(default=3000, kw_only=True)

    def _check(self) -> None:
        check_number("rate", self.rate, least=1e-9, most=2)
        check_count("depth", self.depth, most=MOST_DEPTH)
        check_number("l2", self.l2, least=0, most=1e15)
        check_count("most_rounds", self.most_rounds, most=sys.maxsize)
        for name, least, most in ("rounds", 1, sys.maxsize), ("min_leaf", 1, sys.maxsize), ("bins", 2, MOST_BINS):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=least, most=most)
        for name in "row_share", "column_share":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least=0.001, most=1)
        if not isinstance(self.symmetric, bool | np.bool_ | None):
            raise TypeError(f"symmetric must be True, False or None, not {self.symmetric!r}.")

    def _read(self, features: Any) -> RawTable:
        return RawTable.read(features, categorical=self.categorical, keep_order=True)

    def _fit(self, data: TrainingSet) -> BoostingModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[BoostingModel, Answers | None]:
        return self._fit_encoded(EncodedTable(data, self._bins(len(data))))

    def _fit_encoded(self, table: EncodedTable) -> tuple[BoostingModel, Answers | None]:
        data, loss, settings = table.data, self._loss(table.data), self._settings(len(table.data))
        rounds, scores = (int(self.rounds), None) if self.rounds else table.find_rounds(loss, settings)
        trees = booster.fit(booster.Problem(table.binned, loss), settings, rounds)
        if scores is not None:
            correction = loss.correction(scores)
            trees, scores = replace(trees, baseline=trees.baseline + correction), scores + correction
        model = self._model(data, encoding=table.encoding, trees=trees, rounds=rounds, schema=data.features.schema)
        return model, None if scores is None else self._answers(scores)

    def _bins(self, rows: int) -> int:
        return int(self.bins or default_bins(rows, fine=self.rounds is None))

    def _settings(self, rows: int) -> booster.Settings:
        symmetric = self.rounds is None if self.symmetric is None else bool(self.symmetric)
        return booster.Settings(
            symmetric=symmetric,
            rate=self.rate,
            depth=int(self.depth),
            l2=self.l2,
            min_leaf=self.min_leaf or (0 if symmetric else min(1 + rows // 100, 8)),
            row_share=self.row_share,
            column_share=self.column_share or (0.5 if self.rounds is None else 1.0),
            jitter=0.3 if self.rounds is None else 0.0,
            top_rate=0.25,
            most_rounds=int(self.most_rounds),
            seed=draw_seed(self.R),
        )

    def _loss(self, data: TrainingSet) -> Loss:
        raise NotImplementedError

    def _model(self, data: TrainingSet, **fields: Any) -> BoostingModel:
        raise NotImplementedError

    def _answers(self, scores: Floats) -> Answers:
        raise NotImplementedError

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        return _BoostingTrial(variants, data, folds, needs)


@record
class gb_learner(_BoostingLearner):
    """Gradient-boosted trees that minimise the log loss, for two classes or many.

    NaN is a missing value. A frame's columns of strings are categories, of any number of levels, or free text.

    Parameters
    ----------
    rounds : int, optional
        Grow exactly so many rounds. By default the number is found on held-out rows, which respect `origins` and
        `times`, and then the model is grown on all the rows.
    rate : float
        The learning rate, from 1e-9 to 2.
    depth : int
        The most splits on the way to a leaf, up to 16.
    categorical : sequence, optional
        Columns of numbers that are categories: their positions, their names, or a mask.
    class_weight : None, 'balanced' or mapping
        How much each class's rows count.
    R : int, random generator or None
        The source of randomness.
    symmetric : bool, optional
        Whether all the nodes of a level share one split. Such trees are more accurate in the end, and greedy ones
        learn more in a round. So by default they are symmetric unless `rounds` is given.
    l2 : float
        The penalty on a leaf's value.
    min_leaf : int, optional
        The fewest rows in a leaf. A row counts by its weight times its hessian, as a share of the mean of that.
    row_share, column_share : float, optional
        The share of the rows that choose a tree's splits, and of the columns that each level of it chooses from.
    bins : int, optional
        Into how many ranges each column is cut, up to 255. By default, more for more rows.
    most_rounds : int
        Where the search for the number of rounds gives up.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = gb_learner().train(features[::2], labels[::2])
    >>> bool((model.apply_many(features[1::2]) == labels[1::2]).mean() > 0.9)
    True
    >>> model.probabilities(features[:2]).shape, model.importances.shape
    ((2, 3), (13,))
    """

    class_weight: ClassWeight = field(default=None, kw_only=True)

    def _check(self) -> None:
        super()._check()
        check_class_weight(self.class_weight)

    def _settings(self, rows: int) -> booster.Settings:
        """A label tells less than a number does, so classes gain more from trees that are varied and shallow."""
        settings = super()._settings(rows)
        return settings if self.rounds else replace(settings, mixed_depths=True, jitter=1.0)

    def _loss(self, data: TrainingSet) -> Loss:
        return LogLoss(data.codes, len(data.classes), self._weights(data))

    def _model(self, data: TrainingSet, **fields: Any) -> BoostingModel:
        return BoostingClassifierModel(data.classes, **fields)

    def _answers(self, scores: Floats) -> Answers:
        return Answers.of_probabilities(probabilities(scores))


@record
class gb_regressor(_BoostingLearner):
    """Gradient-boosted trees that predict a number. The other options are as for `gb_learner`.

    Parameters
    ----------
    loss : 'squared', 'absolute' or float
        Whether to predict the mean, the median, or a quantile such as 0.9.

    Examples
    --------
    >>> features = np.linspace(0, 3, 200)
    >>> round(gb_regressor().train(features, features**2).apply([2.0]))
    4
    """

    _target = Numbers

    loss: str | float = field(default="squared", kw_only=True)

    def _check(self) -> None:
        super()._check()
        quantile = isinstance(self.loss, float | np.floating) and 0 < self.loss < 1
        if not quantile and not (isinstance(self.loss, str) and self.loss in ("squared", "absolute")):
            raise ValueError(f"loss must be 'squared', 'absolute', or a quantile between 0 and 1, not {self.loss!r}.")

    def _loss(self, data: TrainingSet) -> Loss:
        if self.loss == "squared":
            return Squared(data.values, data.weights)
        return Quantile(data.values, data.weights, 0.5 if self.loss == "absolute" else float(self.loss))

    def _model(self, data: TrainingSet, **fields: Any) -> BoostingModel:
        return BoostingRegressorModel(**fields)

    def _answers(self, scores: Floats) -> Answers:
        return Answers(scores[:, 0])


class _BoostingTrial(Trial):
    """A fold is binned once for all the variants, and those that differ only in `rounds` share the longest run."""

    def batches(self, chosen: Ints) -> list[Ints]:
        return [np.arange(len(chosen))]

    def predict(self, variants: Ints, fold: int) -> Array:
        training = self.data.take(self.folds.train(fold))
        if isinstance(training.target, Classes) and len(training.classes) == 1:
            return super().predict(variants, fold)
        learners, rows = [self.variants[number] for number in variants], len(training)
        tables = {bins: EncodedTable(training, bins) for bins in {learner._bins(rows) for learner in learners}}
        longest = [_longest_alike(learner, learners) for learner in learners]
        runs = list(dict.fromkeys(longest))
        grown = parallel_map(lambda run: run._fit_encoded(tables[run._bins(rows)])[0], runs)

        def predict(variant: int) -> Array:
            model = grown[runs.index(longest[variant])]
            return self.predict_with(model._cut_short(learners[variant].rounds or model.rounds), fold)

        return np.array(parallel_map(predict, range(len(learners))))


def _longest_alike(learner: _BoostingLearner, others: list[_BoostingLearner]) -> _BoostingLearner:
    """Of the learners whose first trees would be this one's, that with the most rounds."""
    options = [name for name in learner._options() if name != "rounds"]
    alike = (each for each in others if all(same(getattr(each, name), getattr(learner, name)) for name in options))
    return max(alike, key=lambda each: each.rounds or 0) if learner.rounds else learner
