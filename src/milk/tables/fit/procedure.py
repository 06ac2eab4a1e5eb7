"""All that is learnt from a set of training rows. `train` does it once, and `evaluate` again in every fold.

It needs no table library, so an executor's workers load none.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.labels import positions
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.targets import Classes
from milk._core.validation import OneClassModel, cross_validate
from milk._runtime.types import Array, Ints
from milk.tables.fit.decisions import Aim, BalancedRule, ThresholdRule
from milk.tables.fit.encoded import fit_table
from milk.tables.fit.predictor import Predictor, probabilities_of, without
from milk.tables.fit.trends import columns_to_hide

_INNER_FOLDS = 5
_ROWS_FOR_THRESHOLD = 20_000


class Fitted(NamedTuple):
    predictor: Predictor
    held_out: Answers | None
    """For the training rows, where the learner or the threshold needed them."""


@dataclass(frozen=True)
class Procedure:
    """Hides the dates that would mislead, trains the learner, and sets the threshold.

    `positive` holds the label of the positive class, or nothing. `months` are the columns that hold a date's month.
    """

    aim: Aim
    positive: Array
    months: Ints
    seed: int

    def fit(self, learner: Learner, data: TrainingSet, rows_held_out: int = 0) -> Fitted:
        """If the learner holds out no rows of its own accord, inner folds test at least `rows_held_out`."""
        hidden = columns_to_hide(data, self.months, self.seed)
        data = data.with_features(without(data.features, hidden))
        model, held_out = _fit_any_classes(learner, data)
        if self.aim and not model._has_probabilities():
            return Fitted(Predictor(self._weighted_model(learner, data), hidden), None)
        if held_out is None and (wanted := _ROWS_FOR_THRESHOLD if self.aim else rows_held_out) and len(data) > 1:
            folds = enough_folds(_inner_folds(data, self.seed), wanted)
            held_out = cross_validate(learner, data, folds, progress=False, task=_predict_inner_fold)
        if held_out is None or not (rule := self._rule(data, held_out)):
            return Fitted(Predictor(model, hidden), held_out)
        answered = np.where(
            held_out.known, rule.codes(np.nan_to_num(probabilities_of(held_out, len(data.classes)))), -1
        )
        return Fitted(Predictor(model, hidden, rule), replace(held_out, values=answered))

    def _rule(self, data: TrainingSet, held_out: Answers) -> ThresholdRule | BalancedRule | None:
        """None if there is no aim, or if these rows lack the classes that it is about."""
        if not self.aim or held_out.probabilities is None or len(data.classes) == 1:
            return None
        positive = next((code for code in positions(self.positive, data.classes).tolist() if code >= 0), None)
        if positive is None and not self.aim.balanced:
            return None
        return self.aim.rule(held_out.probabilities[held_out.known], data.codes[held_out.known], positive)

    def _weighted_model(self, learner: Learner, data: TrainingSet) -> Model:
        """Without probabilities there is no threshold to move, so only weights can balance the classes."""
        if not self.aim.balanced:
            raise ValueError(f"{self.aim.options[0]} needs probabilities, and this learner's models give only labels.")
        return fit_table(learner, replace(data, weights=data.weighted("balanced")))[0]


def enough_folds(folds: Folds, rows: float) -> Folds:
    """As few of the folds as test so many rows. They are the last ones, which in time are the latest."""
    tested = np.bincount(folds.ids[folds.tested], minlength=len(folds))[::-1].cumsum()
    count = min(int(np.searchsorted(tested, rows)) + 1, len(folds))
    return folds.only(range(len(folds) - count, len(folds)))


def classes_of(data: TrainingSet) -> Array | None:
    return data.classes if isinstance(data.target, Classes) else None


def _inner_folds(data: TrainingSet, seed: int) -> Folds:
    folds = data.folds(_INNER_FOLDS, seed)
    return folds if data.can_tune_on(folds) else replace(data, origins=None, times=None).folds(_INNER_FOLDS, seed)


def _fit_any_classes(learner: Learner, data: TrainingSet) -> tuple[Model, Answers | None]:
    classes = classes_of(data)
    if classes is not None and len(classes) == 1:
        return OneClassModel(classes), None
    model, held_out = fit_table(learner, data)
    return model, held_out if held_out and held_out.known.any() else None


def _predict_inner_fold(learner: Learner, data: TrainingSet, folds: Folds, fold: int) -> Answers:
    model = _fit_any_classes(learner, data.take(folds.train(fold)))[0]
    return Predictor(model, np.empty(0, np.intp)).answers(data.features.take(folds.test(fold)), classes_of(data))
