"""Linear models of whole tables, which learn every level of a category and every word of a text."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

from milk._core.data import TrainingSet
from milk._core.randomness import RandomSource
from milk._core.record import record
from milk._core.targets import ClassWeight, Numbers, check_class_weight
from milk.supervised._auto.additive_member import linear_model
from milk.supervised._auto.candidate import Family
from milk.supervised._auto.pooling_learner import PoolingLearner


@record
class linear_learner(PoolingLearner):
    """Logistic regression for any number of classes, with its penalty chosen by cross-validation.

    It takes arrays, and frames with categories and free text. Numbers become robust z-scores, which level off at ±8.
    NaN and infinity are missing values. The options are those of `autolearner`.

    Examples
    --------
    >>> reviews = [[f"a {word} film, number {i}"] for i in range(10) for word in ("fine", "dull")]
    >>> linear_learner().train(reviews, ["liked", "not"] * 10).apply(["what a dull evening"])
    'not'
    """

    _: KW_ONLY
    class_weight: ClassWeight = None
    categorical: Any = None
    R: RandomSource = 0

    def _check(self) -> None:
        check_class_weight(self.class_weight)

    def _families(self, data: TrainingSet) -> Sequence[Family]:
        return [linear_model]


@record
class linear_regressor(PoolingLearner):
    """Ridge regression on the columns of `linear_learner`. The options are those of `defaultregressor`."""

    _target = Numbers
    _follows_formulas = True

    _: KW_ONLY
    categorical: Any = None
    R: RandomSource = 0

    def _families(self, data: TrainingSet) -> Sequence[Family]:
        return [linear_model]
