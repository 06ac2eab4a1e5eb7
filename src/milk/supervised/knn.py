"""k nearest neighbours."""

import functools
from collections.abc import Sequence
from dataclasses import field
from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import own_copy
from milk._core.learner import Learner, Trial
from milk._core.model import MatrixModel, ProbabilisticClassifier
from milk._core.options import check_count
from milk._core.record import derived, record
from milk._core.soundness import check_array, check_indices, require
from milk._numeric.distances.neighbour_lists import vote
from milk._numeric.distances.neighbours import NeighbourIndex
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints

__all__ = ["kNN", "knn_learner"]


@record
class kNN(Learner):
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

    k: int = 1

    def _check(self) -> None:
        check_count("k", self.k)

    def _fit(self, data: TrainingSet) -> "NeighbourModel":
        _check_enough_rows(self.k, len(data))
        features, codes = own_copy(data.features, "features"), data.codes.astype(np.intp)
        return NeighbourModel(data.classes, int(self.k), features, codes, _votes(data), width=features.shape[1])

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Ints) -> Trial:
        most, votes = int(max(variant.k for variant in variants)), _votes(data)

        @functools.cache
        def search(fold: int) -> Ints:
            training = np.flatnonzero(folds != fold)
            _check_enough_rows(most, len(training))
            return training[NeighbourIndex(data.features[training], most).search(data.features[folds == fold])]

        def trial(chosen: Ints, wanted: Ints) -> Ints:
            codes = np.full((len(chosen), len(data)), -1)
            for fold, neighbours in zip(wanted, parallel_map(search, wanted.tolist()), strict=True):
                rows, scratch = np.flatnonzero(folds == fold), np.zeros((1, len(data.classes)))
                for row, variant in zip(codes, chosen, strict=True):
                    row[rows] = _winners(neighbours, int(variants[variant].k), data.codes, votes, scratch * 0)
            return codes

        return trial


knn_learner = kNN


@record
class NeighbourModel(MatrixModel, ProbabilisticClassifier):
    """The training rows, among which the `k` nearest vote. `probabilities` are the classes' shares of that vote."""

    k: int
    features: Floats = field(repr=False)
    codes: Ints = field(repr=False)
    votes: Floats = field(repr=False)

    def _check(self) -> None:
        super()._check()
        count = len(self.codes)
        check_indices("codes", self.codes, len(self.classes))
        check_array("features", self.features, count, self.width, dtype=self.features.dtype.type)
        check_array("votes", self.votes, count)
        require((self.votes > 0).all(), "votes must be positive")
        _check_enough_rows(check_count("k", self.k), count)

    @derived
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.features, self.k)

    def _codes(self, rows: Floats) -> Ints:
        return _winners(self._index.search(rows), self.k, self.codes, self.votes, np.zeros((1, len(self.classes))))

    def _probabilities(self, rows: Floats) -> Floats:
        shares = np.zeros((len(rows), len(self.classes)))
        _winners(self._index.search(rows), self.k, self.codes, self.votes, shares)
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
