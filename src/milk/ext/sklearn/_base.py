"""What the estimators share: scikit-learn's conventions for input, warnings and threads."""

import contextlib
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numba
import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from milk._core.data import TrainingSet
from milk._core.frames import mixed_columns
from milk._core.inputs import Rows, as_floats, column_names
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.options import check_count
from milk._core.targets import Classes, Numbers, Target
from milk._runtime import errors
from milk._runtime.threads import at_most_threads, thread_count
from milk._runtime.types import Array, Floats

_FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's warning of this name catches it."""


class Estimator(BaseEstimator):
    """Reads input as scikit-learn does, but leaves the values to milk's own checks."""

    _only_default: ClassVar[tuple[str, ...]] = ()
    """The parameters of the namesake that milk supports only at their default."""

    n_features_in_: int

    def _training_matrix(self, X: Any) -> Floats:
        if not _is_plain(X):
            return self._validated(X, reset=True)
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        return as_floats(X, "X", keep_order=True)

    def _matrix(self, X: Any) -> Floats:
        if self._has_same_columns(X) and _is_plain(matrix := np.asarray(X)):
            return as_floats(matrix, "X", keep_order=True)
        return self._validated(X, reset=False)

    def _has_same_columns(self, X: Any) -> bool:
        """Whether scikit-learn's checks of the columns, which cost more than a small prediction, are sure to pass."""
        self._require_fitted()
        if (names := vars(self).get("feature_names_in_")) is not None:
            return column_names(X) == tuple(names)
        return type(X) is np.ndarray and X.shape[1:] == (self.n_features_in_,)

    def _validated(self, X: Any, *, reset: bool) -> Floats:
        matrix = validate_data(self, X, reset=reset, dtype=_FLOATS, ensure_all_finite=False)
        return as_floats(matrix, "X", keep_order=True)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")

    def _require(self, name: str, *supported: Any, cure: str = "") -> None:
        """Refuse a parameter's value, unless it is among the `supported`."""
        value = getattr(self, name)
        if np.ndim(np.asarray(value, object)) or value not in supported:
            choices = " or ".join(map(repr, supported))
            raise ValueError(f"milk's {type(self).__name__} supports {name}={choices}, not {value!r}. {cure}".strip())

    def _threads(self) -> contextlib.AbstractContextManager[None]:
        """Keep to `n_jobs`, and to the share of the cores that joblib gives each of its worker processes."""
        count, limit = getattr(self, "n_jobs", None), numba.config.NUMBA_NUM_THREADS
        if count == 0:
            raise ValueError("n_jobs must not be 0. None and -1 mean every core.")
        if count is not None:
            count = check_count("n_jobs", count, least=-(2**31))
            limit = min(limit, count if count > 0 else max(thread_count() + 1 + count, 1))
        return at_most_threads(limit) if limit < thread_count() else contextlib.nullcontext()

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        """Around training: check `_only_default`, limit the threads, and warn as scikit-learn does."""
        for name in self._only_default:
            self._require(name, getattr(type(self), name))
        with self._threads(), errors.held_warnings() as held:
            yield
        for message, category in dict.fromkeys(held):
            errors.warn(message, ConvergenceWarning if category is errors.ConvergenceWarning else category)


class LearnerEstimator(Estimator):
    """An estimator whose work is done by the learner that its parameters describe."""

    _target: ClassVar[type[Target]]
    _takes_categories = False
    """Whether a frame, or rows with text, reach the learner as they are."""

    model_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. The model that milk made is kept as `model_`."""
        self.__dict__.pop("model_", None)
        self._require_target(y)
        X = validate_data(self, X, skip_check_array=True) if self._passes_on(X) else self._training_matrix(X)
        y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        with self._fitting():
            learner, features = self._learner(X)
            learner = learner._prepared()
            data = learner._training_set(learner._read(features), self._target.read(y), sample_weight, None)
            self.model_ = self._fit(learner, data)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _model(self) -> Any:
        """`model_`, or else `NotFittedError`."""
        self._require_fitted()
        return self.model_

    def _learner(self, X: Any) -> tuple[Learner, Rows]:
        """The learner, and the features to train it on."""
        raise NotImplementedError

    def _fit(self, learner: Learner, data: TrainingSet) -> Model:
        return learner._fit(data)

    def _passes_on(self, X: Any) -> bool:
        return self._takes_categories and (hasattr(X, "columns") or mixed_columns(X) is not None)

    def _rows(self, X: Any) -> Rows:
        if not self._passes_on(X):
            X = self._matrix(X)
        elif not self._has_same_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_._read(X)


class LearnerClassifier(ClassifierMixin, LearnerEstimator):
    """A classifier. One with probabilities also derives from `Probabilities`."""

    _target = Classes

    classes_: Array

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. The model that milk made is kept as `model_`."""
        self.classes_ = super().fit(X, y, sample_weight).model_._classes()
        return self

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        with self._threads():
            rows = self._rows(X)
            labels: Array = self.classes_[self.model_._codes(rows)]
            return labels


class Probabilities(LearnerClassifier):
    """A classifier with probabilities."""

    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        with self._threads():
            rows = self._rows(X)
            probabilities: Floats = self.model_._probabilities(rows)
            return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class LearnerRegressor(RegressorMixin, LearnerEstimator):
    """A regressor of one output."""

    _target = Numbers

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row."""
        with self._threads():
            rows = self._rows(X)
            values: Floats = self.model_._values(rows)
            return values


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's validation would let `X` through as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS
