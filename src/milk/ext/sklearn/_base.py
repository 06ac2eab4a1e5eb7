"""What the estimators share: scikit-learn's conventions for input, and its way of limiting threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numba
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from milk._core.inputs import Rows, as_floats
from milk._core.learner import Learner
from milk._core.options import check_count
from milk._runtime.threads import at_most_threads, thread_count
from milk._runtime.types import Array, Floats

_FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]


class Estimator(BaseEstimator):
    """Reads input as scikit-learn does, but leaves the values to milk's own checks."""

    n_features_in_: int

    def _training_matrix(self, X: Any) -> Floats:
        if _is_plain(X):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return as_floats(X, "X", keep_order=True)
        return self._validated(X, reset=True)

    def _matrix(self, X: Any) -> Floats:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if _is_plain(X) and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
            return as_floats(X, "X", keep_order=True)
        return self._validated(X, reset=False)

    def _validated(self, X: Any, *, reset: bool) -> Floats:
        matrix = validate_data(self, X, reset=reset, dtype=_FLOATS, ensure_all_finite=False)
        return as_floats(matrix, "X", keep_order=True)

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")

    def _require(self, name: str, *supported: Any, cure: str = "") -> None:
        """Refuse a parameter's value, unless it is among the `supported`."""
        value = getattr(self, name)
        if np.ndim(value) or value not in supported:
            choices = " or ".join(map(repr, supported))
            raise ValueError(f"milk's {type(self).__name__} supports {name}={choices}, not {value!r}. {cure}".strip())

    @contextmanager
    def _threads(self) -> Iterator[None]:
        """Keep to `n_jobs`, and to the share of the cores that joblib gives each of its worker processes."""
        count = getattr(self, "n_jobs", None)
        if count == 0:
            raise ValueError("n_jobs must not be 0. None and -1 mean every core.")
        count = -1 if count is None else check_count("n_jobs", count, least=-(2**31))
        count = count if count > 0 else max(thread_count() + 1 + count, 1)
        with at_most_threads(min(count, numba.config.NUMBA_NUM_THREADS)):
            yield


class LearnerClassifier(ClassifierMixin, Estimator):
    """A classifier whose work is done by the `_learner` that its parameters describe."""

    model_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. The model that milk made is kept as `model_`."""
        self.__dict__.pop("model_", None)
        self._require_target(y)
        X = self._training_matrix(X)
        y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        with self._threads():
            learner, features = self._learner(X)
            learner = learner._prepared()
            model = learner._fit(learner._training_set(learner._read(features), y, sample_weight, None))
        self.classes_, self.model_ = model._classes(), model
        return self

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        with self._threads():
            rows = self._rows(X)
            labels: Array = self.classes_[self.model_._codes(rows)]
            return labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        """The learner, and the features to train it on."""
        raise NotImplementedError

    def _rows(self, X: Any) -> Rows:
        matrix = self._matrix(X)
        return self.model_._read(matrix)

    def _probabilities(self, X: Any) -> Floats:
        matrix, model = self._matrix(X), self.model_._public()
        with self._threads():
            return np.asarray(model.probabilities(matrix))


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's validation, which costs more than a small prediction, would let `X` through as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS
