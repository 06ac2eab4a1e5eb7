"""k nearest neighbours."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import own_copy
from milk._core.learner import Learner
from milk._core.metrics import Needs
from milk._core.model import MatrixModel, ProbabilisticClassifier, Regressor
from milk._core.options import check_count
from milk._core.record import record
from milk._core.soundness import check_array, check_indices, require
from milk._core.targets import Numbers
from milk._numeric.distances.neighbours import NeighbourIndex
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._knn_loops import average, vote
from milk.supervised._tuning.trials import Trial

__all__ = ["kNN", "knn_learner", "knn_regressor"]


@record
class _NeighbourLearner(Learner):
    k: int = 1

    def _check(self) -> None:
        check_count("k", self.k)

    def _stored_rows(self, data: TrainingSet) -> Floats:
        _check_enough_rows(self.k, len(data))
        return own_copy(data.features, "features")

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        return _NeighbourTrial(variants, data, folds, needs)


@record
class kNN(_NeighbourLearner):
    """Vote among the `k` training rows that are nearest, by exact Euclidean distance.

    A tied vote goes to the class with the nearest member, and of rows equally far the earlier counts as nearer.
    With `weights`, each neighbour's vote counts by its weight. Columns are taken as they are, so scale them
    first if their units differ: `ctransforms(zscore_normalise(), kNN(5))`.

    Parameters
    ----------
    k : int
        How many neighbours vote. A `gridsearch` over `k` searches for neighbours only once in each fold.

    Examples
    --------
    >>> model = kNN(3).train([[0], [1], [2], [8], [9]], ["low", "low", "low", "high", "high"])
    >>> model.apply([7])
    'high'
    >>> model.probabilities([[7]]).round(2)
    array([[0.67, 0.33]])
    """

    def _fit(self, data: TrainingSet) -> NeighbourModel:
        features, codes = self._stored_rows(data), data.codes.astype(np.intp)
        return NeighbourModel(
            data.classes, k=int(self.k), features=features, codes=codes, votes=_votes(data), width=features.shape[1]
        )


knn_learner = kNN


@record
class knn_regressor(_NeighbourLearner):
    """Predict the mean target of the `k` nearest training rows, weighted by their `weights`. Otherwise as `kNN`.

    Examples
    --------
    >>> knn_regressor(2).train([[0], [1], [8], [9]], [1.0, 2.0, 10.0, 20.0]).apply([7])
    15.0
    """

    _target = Numbers

    def _fit(self, data: TrainingSet) -> NeighbourRegressor:
        features, values = self._stored_rows(data), data.values.copy()
        return NeighbourRegressor(
            k=int(self.k), features=features, values=values, votes=_votes(data), width=features.shape[1]
        )


@record
class _StoredRows(MatrixModel):
    """The training rows, and how much each counts as a neighbour."""

    k: int = field(kw_only=True)
    features: Floats = field(kw_only=True, repr=False)
    votes: Floats = field(kw_only=True, repr=False)

    def _check(self) -> None:
        super()._check()
        check_array("features", self.features, None, self.width, dtype=self.features.dtype.type)
        require(self.votes.shape == self.features.shape[:1], "features and votes must have the same rows")
        check_array("votes", self.votes, None)
        require((self.votes > 0).all(), "votes must be positive")
        _check_enough_rows(check_count("k", self.k), len(self.votes))

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.features, self.k)


@record
class NeighbourModel(_StoredRows, ProbabilisticClassifier):
    """The training rows, among which the `k` nearest vote. `probabilities` are the classes' shares of that vote."""

    codes: Ints = field(kw_only=True, repr=False)

    def _check(self) -> None:
        super()._check()
        check_indices("codes", self.codes, len(self.classes))
        require(len(self.codes) == len(self.votes), "codes must have one for each row")

    def _codes(self, rows: Floats) -> Ints:
        return _winners(self._index.search(rows), self.k, self.codes, self.votes, np.zeros((1, len(self.classes))))

    def _probabilities(self, rows: Floats) -> Floats:
        return _shares(self._index.search(rows), self.k, self.codes, self.votes, len(self.classes))


@record
class NeighbourRegressor(_StoredRows, Regressor):
    """The training rows, of whose `values` those of the `k` nearest are averaged."""

    values: Floats = field(kw_only=True, repr=False)

    def _check(self) -> None:
        super()._check()
        check_array("values", self.values, len(self.votes))

    def _values(self, rows: Floats) -> Floats:
        return _means(self._index.search(rows), self.k, self.values, self.votes)


class _NeighbourTrial(Trial):
    """Searches once in each fold, for as many neighbours as any variant needs."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.votes = _votes(self.data)
        self.neighbours: dict[int, Ints] = {}

    def batches(self, chosen: Ints) -> list[Ints]:
        return [np.arange(len(chosen))]

    def predict(self, variants: Ints, fold: int) -> Array:
        if fold not in self.neighbours:
            features, training = self.data.features, self.folds.train(fold)
            _check_enough_rows(most := int(max(variant.k for variant in self.variants)), len(training))
            index = NeighbourIndex(features[training], most)
            self.neighbours[fold] = training[index.search(features[self.folds.test(fold)])]
        return np.array([self._combine(self.neighbours[fold], int(self.variants[number].k)) for number in variants])

    def _combine(self, neighbours: Ints, k: int) -> Array:
        data = self.data
        if self.needs == "numbers":
            return _means(neighbours, k, data.values, self.votes)
        if self.needs == "labels":
            return _winners(neighbours, k, data.codes, self.votes, np.zeros((1, len(data.classes))))
        return _shares(neighbours, k, data.codes, self.votes, len(data.classes))


def _means(neighbours: Ints, k: int, values: Floats, votes: Floats) -> Floats:
    means = np.empty(len(neighbours))
    average(neighbours, k, values, votes, means)
    return means


def _shares(neighbours: Ints, k: int, codes: Ints, votes: Floats, classes: int) -> Floats:
    shares = np.zeros((len(neighbours), classes))
    _winners(neighbours, k, codes, votes, shares)
    return shares


def _winners(neighbours: Ints, k: int, codes: Ints, votes: Floats, shares: Floats) -> Ints:
    winners = np.empty(len(neighbours), np.intp)
    vote(neighbours, k, codes, votes, shares, winners)
    return winners


def _votes(data: TrainingSet) -> Floats:
    """What each row's vote counts, in a unit in which no sum of votes overflows."""
    if data.weights is None:
        return np.ones(len(data))
    votes: Floats = np.ldexp(data.weights, -np.frexp(data.weights.max())[1]).clip(np.finfo(np.float64).tiny)
    return votes


def _check_enough_rows(k: int, count: int) -> None:
    if k > count:
        raise ValueError(f"k is {k}, but there are only {count} rows to train on. Ask for fewer neighbours.")
