"""The default classifier, and its two halves as learners of their own."""

import itertools
import math
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.learner import Learner
from milk._core.options import check_choice, check_number
from milk._core.record import record
from milk._core.targets import ClassWeight, check_class_weight
from milk._runtime.progress import progress_bar
from milk.supervised._default.default_model import CalibratedModel, DefaultModel
from milk.supervised._default.scaling import RobustScaling
from milk.supervised._default.search import Grid, tune
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import sda_filter
from milk.supervised.multi import ecoc_learner, one_against_one, one_against_rest
from milk.supervised.normalise import chkfinite, interval_normalise
from milk.supervised.svm import rbf_kernel, svm_raw, svm_to_binary

__all__ = ["defaultclassifier", "defaultlearner", "feature_selection_simple", "svm_simple"]

_GRIDS = {
    "fast": Grid(costs=(0, 2, 4, 6), widths=(-4, -2, 0, 2), nfolds=5),
    "medium": Grid(costs=tuple(range(-2, 9, 2)), widths=tuple(range(-5, 4))),
    "slow": Grid(costs=tuple(range(-3, 11)), widths=tuple(range(-6, 6))),
    "really-slow": Grid(costs=tuple(range(-5, 13)), widths=tuple(half / 2 for half in range(-16, 15))),
}
_STRATEGIES = {"1-vs-1": one_against_one, "1-vs-rest": one_against_rest, "ecoc": ecoc_learner}
_FINAL_EPS = 0.01


@record
class defaultlearner(Learner):
    """A classifier that tunes itself: the one to try first.

    It scales each column to [-1, 1], and cross-validates a grid of RBF SVMs, on all the columns and on those that
    SDA selects. NaN, infinity and outliers such as -999 are filled with the column's mean. It is deterministic.
    The model has `probabilities(rows)`, and its `arguments` say what was chosen.

    Parameters
    ----------
    mode : {'fast', 'medium', 'slow', 'really-slow'}
        How large a grid to search.
    multi_strategy : {'1-vs-1', '1-vs-rest', 'ecoc'}
        How more than two classes become binary problems.
    expanded : bool
        If true, you get a list instead: one learner for each point of the grid.
    class_weight : 'balanced' or mapping, optional
        How much the rows of each class count, in tuning and in the probabilities too.
    C, width : float, optional
        Fix the cost, or sigma in units of the median squared distance between rows, instead of searching for it.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = defaultlearner().train(features[::2], labels[::2])
    >>> bool((model.apply_many(features[1::2]) == labels[1::2]).mean() > 0.95)
    True
    """

    _allow = "anything"

    mode: str = "medium"
    multi_strategy: str = "1-vs-1"
    expanded: bool = False
    _: KW_ONLY
    class_weight: ClassWeight = None
    C: float | None = None
    width: float | None = None

    def __new__(
        cls, mode: str = "medium", multi_strategy: str = "1-vs-1", expanded: bool = False, **others: Any
    ) -> Any:
        if not expanded:
            return super().__new__(cls)
        whole = cls(mode, multi_strategy, **others)
        points = itertools.product(whole._grid().costs, whole._grid().widths)
        return [replace(whole, C=2.0**cost, width=2.0**width) for cost, width in points]

    def _check(self) -> None:
        check_choice("mode", self.mode, _GRIDS)
        check_choice("multi_strategy", self.multi_strategy, _STRATEGIES)
        check_class_weight(self.class_weight)
        if self.expanded:
            raise ValueError("expanded cannot be set afterwards. Call defaultlearner(expanded=True) for the list.")
        for name in "C", "width":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=0)

    def _grid(self) -> Grid:
        grid = _GRIDS[self.mode]
        costs = grid.costs if self.C is None else (math.log2(self.C),)
        return replace(grid, costs=costs, widths=grid.widths if self.width is None else (math.log2(self.width),))

    def _fit(self, data: TrainingSet) -> DefaultModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[DefaultModel, Answers]:
        scaling, weights = RobustScaling.fit(data.features, data.codes), self._weights(data)
        features = scaling._outputs(data.features)
        data = replace(data, features=features, weights=None if weights is None else weights / weights.mean())
        problems = _STRATEGIES[self.multi_strategy]._problems(len(data.classes))
        with progress_bar("Tuning", None):
            choice = tune(data, problems, self._grid())
            selected, kernel = data.with_features(features.take(choice.columns, axis=1)), rbf_kernel(choice.sigma)
            solution = svm_raw(kernel, choice.C, _FINAL_EPS)._fit_problems(selected, problems)

        sigmoids, calibration, rows, probabilities = choice.platt
        held_out = np.full((len(data), len(data.classes)), np.nan)
        held_out[rows] = probabilities
        wrong = probabilities.argmax(axis=1) != data.codes[rows]
        errors = int(wrong.sum()) if weights is None else float(weights[rows][wrong].sum())
        steps = scaling.only(choice.columns), CalibratedModel(data.classes, problems, solution, calibration, sigmoids)
        arguments = [("C", choice.C), ("kernel", kernel), ("columns", choice.columns.tolist())]
        return DefaultModel(steps, arguments, errors), Answers.of_probabilities(held_out)


defaultclassifier = defaultlearner


def svm_simple(C: float, kernel: Any) -> one_against_one:
    """An SVM with this cost and kernel, for any number of classes."""
    return one_against_one(svm_to_binary(svm_raw(kernel, C)))


def feature_selection_simple() -> ctransforms:
    """The steps that fill NaN and infinity, scale each column to [-1, 1], and keep the columns that SDA selects."""
    return ctransforms(chkfinite(), interval_normalise(), sda_filter())
