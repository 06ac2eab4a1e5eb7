"""Random forests (Breiman, 2001)."""

import math
import sys
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.metrics import root_mean_square
from milk._core.model import Model
from milk._core.options import check_count, check_number
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._core.targets import ClassWeight, Numbers, check_class_weight
from milk._numeric.statistics import power_of_two_unit
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.bagging_loops import Bagging
from milk.supervised._trees.criteria import compiled_code, gini_gain
from milk.supervised._trees.cut_loops import GINI
from milk.supervised._trees.ensemble import (
    RegressionTrees,
    ShareOrLabelLearner,
    ShareOrLabelModel,
    TreeLearner,
    Trees,
    gather_votes,
    rows_by_class,
    scaled_weights,
)
from milk.supervised._trees.forest import ForestGrower, drawn_by_weight, require_room
from milk.supervised._trees.ranks import rank_columns
from milk.supervised._trees.structures import Rules


@record
class ForestModel(ShareOrLabelModel):
    """A trained forest.

    Attributes
    ----------
    importances : ndarray
        Each feature's share of the fall in impurity. Like any such measure, it favours features with many values.
    oob_accuracy : float or None
        The accuracy on the training rows, each predicted by the trees that never saw it or its origin.
        Weights and class weights count in it. None if every tree saw every row.
    """

    importances: Floats
    oob_accuracy: float | None = None


class _ForestLearner(TreeLearner):
    """What forests for classes and for numbers share."""

    rf: int
    frac: float
    R: RandomSource
    min_leaf: int
    bootstrap: bool

    def _check(self) -> None:
        check_count("rf", self.rf, most=sys.maxsize)
        check_number("frac", self.frac, above=0, most=100)
        check_count("min_leaf", self.min_leaf, most=sys.maxsize // 2)
        if not isinstance(self.bootstrap, bool | np.bool_):
            raise TypeError(f"bootstrap must be True or False, not {self.bootstrap!r}.")
        super()._check()

    def _fit(self, data: TrainingSet) -> Model:
        return self._fit_with_held_out(data)[0]

    def _bagging(self, data: TrainingSet, order: Ints, weights: Floats) -> Bagging:
        units = np.arange(len(data)) if data.origins is None else np.unique(data.origins, return_inverse=True)[1]
        count = int(units.max()) + 1
        draws = max(1, round(self.frac * count)) if self.bootstrap else 0
        return Bagging(order, units, count, draws, weights, np.empty(0, np.intp))

    def _rules(self, features_tried: int, criterion: int = GINI) -> Rules:
        return Rules(*self._limits(features_tried, self.min_leaf), criterion, 1.0, np.empty(0), int(self.min_leaf))

    def _grow(
        self, data: TrainingSet, targets: Floats | None, bagging: Bagging, rules: Rules
    ) -> tuple[Trees, Floats, Bools]:
        """The trees, the features' importances, and which rows each tree saw."""
        self._check_data(data)
        require_room(int(self.rf), len(data), nodes=1)
        ranked = rank_columns(data, exact=False)[0]
        in_bag, classes = np.empty((self.rf, len(data)), bool), len(data.classes) if targets is None else 1
        grower = ForestGrower(ranked, targets, bagging, rules, classes, draw_seed(self.R), in_bag)
        trees, gains = grower.forest()
        return trees, gains / (gains.sum() or 1), in_bag


@record
class rf_learner(_ForestLearner, ShareOrLabelLearner):
    """A random forest: fully grown trees on bootstraps, each split chosen among √d of the d features.

    NaN is a missing value. With `origins`, whole origins are drawn. Weights count in every split and every vote.

    Parameters
    ----------
    rf : int
        How many trees.
    frac : float
        The size of each bootstrap, as a share of the rows.
    R : int, random generator or None
        The source of randomness.
    class_weight : None, 'balanced' or mapping
        How much each class's rows count.
    return_label : bool
        If false, `apply` gives the larger of two labels' share of the vote.
    min_split, max_depth, subsample : int, optional
        As for `tree_learner`, except that `subsample`, the features tried at each split, is √d by default.
    min_leaf : int
        The fewest distinct rows in a leaf.
    criterion : {gini_gain, information_gain, z1_loss}, optional
        What a split is chosen by. The default, `gini_gain`, is the fastest.
    bootstrap : bool
        If false, every tree learns from every row, and `frac` has no effect.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = rf_learner(R=0).train(features, labels)
    >>> model.oob_accuracy > 0.95
    True
    >>> model.probabilities(features[:2]).shape
    (2, 3)
    """

    rf: int = 101
    frac: float = 1.0
    R: RandomSource = None
    class_weight: ClassWeight = field(default=None, kw_only=True)
    return_label: bool = field(default=True, kw_only=True)
    min_split: int = field(default=2, kw_only=True)
    max_depth: int | None = field(default=None, kw_only=True)
    subsample: int | None = field(default=None, kw_only=True)
    min_leaf: int = field(default=1, kw_only=True)
    criterion: Callable[..., Any] | None = field(default=None, kw_only=True)
    bootstrap: bool = field(default=True, kw_only=True)

    def _check(self) -> None:
        if compiled_code(self.criterion or gini_gain) is None:
            raise ValueError(f"criterion must be gini_gain, information_gain or z1_loss, not {self.criterion!r}.")
        check_class_weight(self.class_weight)
        super()._check()

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[ForestModel, Answers | None]:
        weights, width = scaled_weights(self._weights(data), len(data)), data.features.shape[1]
        bagging = self._bagging(data, rows_by_class(data), weights)
        rules = self._rules(math.isqrt(width), compiled_code(self.criterion) or GINI)
        trees, importances, in_bag = self._grow(data, None, bagging, rules)
        model = ForestModel(data.classes, *trees, self.return_label, importances, width=width)
        held_out = model._probabilities(data.features, skip=in_bag)
        judged = held_out.any(axis=1)
        held_out[~judged] = np.nan
        if judged.any():
            right = held_out.argmax(axis=1) == data.codes
            model.oob_accuracy = float(np.average(right[judged], weights=weights[judged]))
        return model, Answers.of_probabilities(held_out) if data.times is None else None  # trees see later rows


@record
class RegressionForestModel(RegressionTrees):
    """A trained regression forest.

    Attributes
    ----------
    importances : ndarray
        Each feature's share of the fall in squared error.
    oob_r2 : float or None
        R² on the training rows, each predicted by the trees that never saw it or its origin. None if every tree saw
        every row, or the target is constant.
    """

    importances: Floats
    oob_r2: float | None = None


@record
class rf_regressor(_ForestLearner):
    """A random forest for numbers: the mean of fully grown regression trees, each on a bootstrap.

    The options are as for `rf_learner`, except that by default a split tries all the features. Heavier rows are
    drawn more often, since a leaf of one row would otherwise forget its weight.

    Examples
    --------
    >>> features = np.linspace(0, 3, 200)
    >>> model = rf_regressor(R=0).train(features, features**2)
    >>> round(model.apply([2.0]), 1), model.oob_r2 > 0.99
    (4.0, True)
    """

    _target = Numbers

    rf: int = 101
    frac: float = 1.0
    R: RandomSource = None
    min_split: int = field(default=2, kw_only=True)
    max_depth: int | None = field(default=None, kw_only=True)
    subsample: int | None = field(default=None, kw_only=True)
    min_leaf: int = field(default=1, kw_only=True)
    bootstrap: bool = field(default=True, kw_only=True)

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[RegressionForestModel, Answers | None]:
        (rows, width), unit = data.features.shape, power_of_two_unit(data.values)
        targets, weights = data.values / unit, scaled_weights(data.weights, rows)
        bagging = self._bagging(data, np.arange(rows, dtype=np.uint32), weights)
        if self.bootstrap and np.ptp(weights):
            bagging = drawn_by_weight(bagging)
        trees, importances, in_bag = self._grow(data, targets, bagging, self._rules(width))
        model = RegressionForestModel(*trees, unit, importances, width=width)
        voters = self.rf - in_bag.sum(axis=0)
        held_out = gather_votes(model, data.features, 1, in_bag)[:, 0] / np.where(voters, voters, np.nan)
        if (judged := voters > 0).any() and np.ptp(targets[judged]):
            truth, weights = targets[judged], weights[judged]
            spread = root_mean_square(truth - np.average(truth, weights=weights), weights)
            model.oob_r2 = 1 - (root_mean_square(truth - held_out[judged], weights) / spread) ** 2
        return model, Answers(held_out * unit) if data.times is None else None
