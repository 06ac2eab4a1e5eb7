"""Nearest neighbours as scikit-learn estimators."""

from dataclasses import KW_ONLY
from typing import Any, Self

from milk._core.inputs import Rows
from milk._core.learner import Learner
from milk._core.options import check_count
from milk._core.record import record
from milk._numeric.distances.neighbours import NeighbourIndex
from milk._runtime.types import Array, Floats
from milk.ext.sklearn._base import LearnerEstimator, LearnerRegressor, Probabilities
from milk.supervised._distance_weights import class_shares, inverse_distance_weights, neighbour_distances
from milk.supervised.knn import kNN, knn_regressor


@record
class _Neighbours(LearnerEstimator):
    _only_default = ("p", "metric_params")

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float = 2
    metric: str = "minkowski"
    metric_params: None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Keep the rows of `X`, and their targets."""
        super().fit(X, y)
        self.n_samples_fit_ = len(self.model_.features)
        return self

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's neighbours, nearest first, and their positions among the training rows."""
        rows, model = self._rows(X), self.model_
        count = check_count("n_neighbors", model.k if n_neighbors is None else n_neighbors, most=len(model.features))
        with self._threads():
            found = (model._index if count == model.k else NeighbourIndex(model.features, count)).search(rows)
            return (neighbour_distances(rows, model.features, found), found) if return_distance else found

    def _checked_k(self, X: Floats) -> int:
        self._require("weights", "uniform", "distance")
        self._require("algorithm", "auto", "ball_tree", "kd_tree", "brute")
        self._require("metric", "minkowski", "euclidean", "l2")
        if (count := check_count("n_neighbors", self.n_neighbors)) > len(X):
            raise ValueError(f"n_neighbors is {count}, but n_samples={len(X)}. Ask for fewer neighbours.")
        return count


@record
class KNeighborsClassifier(_Neighbours, Probabilities):  # type: ignore[misc]
    """`kNN`: a vote among the nearest rows, by exact Euclidean distance.

    A tied vote goes to the class with the nearest member, where scikit-learn's goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    weights : {'uniform', 'distance'}
        With 'distance', a neighbour counts by the inverse of its distance.
    p, metric, metric_params
        They must describe the Euclidean distance.
    n_jobs : int, optional
        The most threads to use. By default, every core.
    algorithm, leaf_size
        They have no effect: milk chooses how to search.
    """

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        return super().predict(X) if self.weights == "uniform" else self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        """For each row, each class's share of the vote."""
        if self.weights == "uniform":
            return super().predict_proba(X)
        distances, found = self.kneighbors(X)
        return class_shares(self.model_.codes[found], inverse_distance_weights(distances), len(self.classes_))

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        return kNN(self._checked_k(X)), X


@record
class KNeighborsRegressor(_Neighbours, LearnerRegressor):
    """`knn_regressor`: the mean target of the nearest rows. Its parameters are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [8], [9]], [1, 2, 10, 20]).predict([[7]]).tolist()
    [15.0]
    """

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row."""
        if self.weights == "uniform":
            return super().predict(X)
        distances, found = self.kneighbors(X)
        means: Floats = (self.model_.values[found] * inverse_distance_weights(distances)).sum(axis=1)
        return means

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        return knn_regressor(self._checked_k(X)), X
