"""Any learner, nearest neighbours and random forests, as scikit-learn classifiers."""

import contextlib
import math
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from milk._core.inputs import Rows
from milk._core.learner import Foreign, Learner, as_learner
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._numeric.distances.neighbours import NeighbourIndex
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Array, Floats, Ints
from milk.ext.sklearn._base import LearnerClassifier
from milk.supervised import defaultclassifier
from milk.supervised.knn import kNN
from milk.supervised.randomforest import rf_learner

_OPTION = "learner__"


@record
class Classifier(LearnerClassifier):
    """Any learner as a scikit-learn classifier.

    It has `predict_proba` if the learner's models have `probabilities`, and otherwise, for two classes,
    `decision_function`. A search may set the learner's options, as in `{"learner__C": [1, 10]}`.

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

    @available_if(lambda self: not hasattr(self, "model_") or hasattr(self.model_._public(), "probabilities"))
    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        return self._probabilities(X)

    @available_if(lambda self: not hasattr(self, "predict_proba") and len(self.classes_) == 2)
    def decision_function(self, X: Any) -> Floats:
        """Each row's margin, which is positive for the second of `classes_`."""
        with self._threads():
            margins: Floats = self.model_._margins(self._rows(X))
            return margins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(ValueError, TypeError):
            self._given()._copy()._read(np.full((1, 1), np.nan))
            tags.input_tags.allow_nan = True
        return tags

    def _given(self) -> Learner:
        return defaultclassifier() if self.learner is None else as_learner(self.learner)

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        return self._given(), X


@record
class KNeighborsClassifier(LearnerClassifier):
    """`kNN`: a vote among the nearest rows, by exact Euclidean distance.

    A tied vote goes to the class with the nearest member, where scikit-learn's goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    weights : {'uniform', 'distance'}
        With 'distance', a vote counts by the inverse of its distance.
    p, metric
        They must describe the Euclidean distance.
    n_jobs : int, optional
        The most threads to use. By default, every core.
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    p: float = 2
    metric: str = "minkowski"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Keep the rows of `X`, and their labels."""
        super().fit(X, y)
        self.n_samples_fit_ = len(self.model_.features)
        return self

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        if self.weights == "uniform":
            return super().predict(X)
        codes = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[codes]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """For each row, each class's share of the vote."""
        if self.weights == "uniform":
            return self._probabilities(X)
        distances, neighbours = self.kneighbors(X)
        votes = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self.model_.codes[neighbours]), votes)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's neighbours, nearest first, and their positions among the training rows."""
        rows, points = self._rows(X), self.model_.features
        count = check_count("n_neighbors", self.model_.k if n_neighbors is None else n_neighbors, most=len(points))
        with self._threads():
            found: Ints = (self.model_._index if count == self.model_.k else NeighbourIndex(points, count)).search(rows)
            return (_distances(rows, points, found), found) if return_distance else found

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        self._require("weights", "uniform", "distance")
        self._require("metric", "minkowski", "euclidean")
        self._require("p", 2)
        count = check_count("n_neighbors", self.n_neighbors)
        if count > len(X):
            raise ValueError(f"n_neighbors is {count}, but n_samples={len(X)}. Ask for fewer neighbours.")
        return kNN(count), X


@record
class RandomForestClassifier(LearnerClassifier):
    """`rf_learner`: a random forest, in which NaN is a missing value.

    Parameters
    ----------
    n_estimators, max_depth, min_samples_split, max_features, max_samples, random_state
        As in scikit-learn.
    class_weight : 'balanced' or mapping, optional
    oob_score : bool
        Whether to give `oob_score_`, the out-of-bag accuracy.
    n_jobs : int, optional
        The most threads to use. By default, every core.
    criterion, min_samples_leaf, bootstrap
        Only their defaults are supported.
    """

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int = 1
    max_features: int | float | str | None = "sqrt"
    bootstrap: bool = True
    oob_score: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    class_weight: Any = None
    max_samples: int | float | None = None

    def predict_proba(self, X: Any) -> Floats:
        """For each row, each class's share of the vote."""
        return self._probabilities(X)

    @property
    def feature_importances_(self) -> Floats:
        importances: Floats = self.model_.importances
        return importances

    @property
    def oob_score_(self) -> float:
        if not self.oob_score:
            raise AttributeError("oob_score_ needs oob_score=True.")
        return math.nan if self.model_.oob_accuracy is None else float(self.model_.oob_accuracy)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        self._require("criterion", "gini")
        self._require("min_samples_leaf", 1, cure="Limit the trees with min_samples_split or max_depth.")
        self._require("bootstrap", True)
        self._require("oob_score", False, True)
        rows, width = X.shape
        named = {"sqrt": math.isqrt(width), "log2": width.bit_length() - 1, None: width}
        if self.max_features is None or isinstance(self.max_features, str):
            self._require("max_features", *named, cure="It may also be a count or a share.")
            tried = named[self.max_features]
        else:
            tried = int(_amount("max_features", self.max_features, width))
        return rf_learner(
            check_count("n_estimators", self.n_estimators),
            1.0 if self.max_samples is None else _amount("max_samples", self.max_samples, rows) / rows,
            self.random_state,
            class_weight=self.class_weight,
            min_split=math.ceil(_amount("min_samples_split", self.min_samples_split, rows)),
            max_depth=self.max_depth,
            subsample=max(tried, 1),
        ), X


def _distances(rows: Any, points: Floats, neighbours: Ints) -> Floats:
    """From each row to each of its `neighbours` among the points."""

    def measure(start: int, stop: int) -> Floats:
        gaps = points[neighbours[start:stop]].astype(float, copy=False)
        gaps -= rows[start:stop, None]
        squares: Floats = np.einsum("ijk,ijk->ij", gaps, gaps)
        return np.sqrt(squares)

    return np.concatenate(parallel_spans(measure, len(rows), 20 * neighbours.shape[1] * points.shape[1]))


def _amount(name: str, value: Any, whole: int) -> float:
    """An int is a count, and a float a share of the `whole`."""
    if isinstance(value, Integral):
        return check_count(name, value)
    return check_number(name, value, above=0, most=1) * whole
