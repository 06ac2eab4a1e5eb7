"""Any learner as a scikit-learn classifier or regressor."""

import contextlib
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

import milk
from milk._core.inputs import Rows
from milk._core.learner import Foreign, Learner, as_learner
from milk._core.record import record
from milk._core.targets import Classes
from milk._runtime.errors import held_warnings
from milk._runtime.types import Floats
from milk.ext.sklearn._base import LearnerEstimator, LearnerRegressor, Probabilities
from milk.supervised.multi import MultiClassModel

_OPTION = "learner__"


@record
class _AnyLearner(LearnerEstimator):
    _takes_categories = True

    learner: Any = None

    def set_params(self, **params: Any) -> Self:
        """Set `learner`, or options in a copy of it."""
        options = {name.removeprefix(_OPTION): params.pop(name) for name in list(params) if name.startswith(_OPTION)}
        super().set_params(**params)
        if options:
            learner = self._given()._copy()
            for name, value in options.items():
                learner.set_option(name, value)
            self.learner = learner.learner if isinstance(learner, Foreign) else learner
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(ValueError, TypeError):
            self._given()._copy()._read(np.full((1, 1), np.nan))
            tags.input_tags.allow_nan = True
        return tags

    def _default(self) -> Learner:
        raise NotImplementedError

    def _given(self) -> Learner:
        return self._default() if self.learner is None else as_learner(self.learner)

    def _learner(self, X: Any) -> tuple[Learner, Rows]:
        learner = self._given()
        if learner._target not in (None, self._target):
            predicts, adapter = ("classes", "Classifier") if learner._target is Classes else ("numbers", "Regressor")
            raise TypeError(f"learner is {learner!r}, which predicts {predicts}. Wrap it in {adapter} instead.")
        return learner, X


@record
class Classifier(_AnyLearner, Probabilities):
    """Any learner of classes as a scikit-learn classifier.

    It has `predict_proba` if the learner's models have `probabilities`, and otherwise `decision_function`. A search
    may set the learner's options, as in `{"learner__C": [1, 10]}`.

    Parameters
    ----------
    learner : learner, optional
        By default, `milk.defaultclassifier()`.

    Examples
    --------
    >>> from milk.supervised.tree import tree_learner
    >>> Classifier(tree_learner()).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
    ['b']
    """

    def _has_probabilities(self) -> bool:
        """Ensembles ask before `fit`, when only training on a small made-up table can tell."""
        if self.__sklearn_is_fitted__():
            return bool(self.model_._has_probabilities())
        if self.learner is not None:
            labels = np.arange(60) % 2
            rows = np.random.default_rng(0).random((60, 8)) + labels[:, None]
            with contextlib.suppress(Exception), held_warnings():  # a learner may need other columns
                return hasattr(self._given()._seeded(0).train(rows, labels), "probabilities")
        return True

    predict_proba = available_if(_has_probabilities)(Probabilities.predict_proba)
    predict_log_proba = available_if(_has_probabilities)(Probabilities.predict_log_proba)

    @available_if(lambda self: not self._has_probabilities())
    def decision_function(self, X: Any) -> Floats:
        """For two classes, each row's margin, which is positive for the second. For more, a score for each class."""
        with self._threads():
            rows, model, classes = self._rows(X), self.model_, len(self.classes_)
            if classes == 2:
                return np.asarray(model._margins(rows))
            if isinstance(model, MultiClassModel):
                return model.problems.scores(model.solution._problem_margins(rows), classes)
            return np.where(model._codes(rows)[:, None] == np.arange(classes), 1.0, -1.0)

    def _default(self) -> Learner:
        return milk.supervised.defaultclassifier()


@record
class Regressor(_AnyLearner, LearnerRegressor):
    """Any learner of numbers as a scikit-learn regressor. A search may set its options, as in `{"learner__k": [3, 9]}`.

    Parameters
    ----------
    learner : learner, optional
        By default, `milk.defaultregressor()`.

    Examples
    --------
    >>> from milk.supervised.knn import knn_regressor
    >>> Regressor(knn_regressor(2)).fit([[0], [1], [8], [9]], [1, 2, 10, 20]).predict([[7]]).tolist()
    [15.0]
    """

    def _default(self) -> Learner:
        return milk.defaultregressor()
