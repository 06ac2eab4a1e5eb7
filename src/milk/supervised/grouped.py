"""Learners whose examples are groups of rows, such as the cells of one slide. Groups may differ in size."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Names, Rows, as_matrix
from milk._core.learner import Learner, Wrapper, as_learner
from milk._core.model import Classifier, Model, Regressor
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._core.soundness import require
from milk._core.targets import Classes, Numbers, Target
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._groups import Groups, first_names

__all__ = ["filter_outliers", "mean_classifier", "mean_learner", "voting_classifier", "voting_learner"]

_CELL_WORK = 60  # to find a cell's z-score, and its share of sorting the rows


@record
class _GroupLearner(Wrapper):
    def _read(self, features: Any) -> Rows:
        return Groups.read(features, self.base._read)

    def _column_names(self, features: Any) -> Names:
        return first_names(features)

    def _fit_rows(self, data: TrainingSet) -> Model:
        """Train `base` on all the rows. Each takes after its group, which is its origin if it has no other."""
        owners = data.features.owners
        rows = data.with_rows(data.features.rows, owners)
        model: Model = self.base._fit(replace(rows, origins=owners) if rows.origins is None else rows)
        return model


@record
class voting_learner(_GroupLearner):
    """Train `base` on every row of every group, and give a group the label that most of its rows get.

    A tie goes to the label of the earliest row among those tied. No split inside `base` parts a group.

    >>> from milk.supervised.logistic import logistic_learner
    >>> model = voting_learner(logistic_learner()).train([[[0], [1]], [[8], [9], [7]]], ["low", "high"])
    >>> model.apply([[9], [0], [1]])
    'low'
    """

    def _fit(self, data: TrainingSet) -> VotingModel:
        return VotingModel(data.classes, self._fit_rows(data))


@record
class mean_learner(_GroupLearner):
    """Train `base` on every row of every group, and give a group the mean of its rows' outputs.

    The outputs must be numbers: margins, probabilities, or a regressor's predictions. Where a label is needed, as
    in cross-validation, it follows from the mean probabilities or margin if `base` has them, else from a vote.

    >>> from milk.supervised.logistic import logistic_learner
    >>> model = mean_learner(logistic_learner()).train([[[0], [1]], [[8], [9], [7]]], [0, 1])
    >>> round(model.apply([[9], [0], [1], [0]]), 3)
    0.25
    """

    @property
    def _target(self) -> type[Target]:
        return Numbers if as_learner(self.base)._target is Numbers else Classes

    def _fit(self, data: TrainingSet) -> MeanModel | MeanRegressor:
        model = self._fit_rows(data)
        return MeanRegressor(model) if isinstance(data.target, Numbers) else MeanModel(data.classes, model)


voting_classifier, mean_classifier = voting_learner, mean_learner


@record
class filter_outliers(Learner):
    """The step that keeps the rows of each group nearest its mean, in the group's own z-scores, in their order.

    Parameters
    ----------
    limit : float
        The share of a group to keep, rounded down.
    min_size : int
        Keep at least so many rows, if the group has them.

    Examples
    --------
    >>> group = [[1], [2], [50], [3]]
    >>> filter_outliers().train([group]).apply(group).tolist()
    [[1.0], [2.0], [3.0]]
    """

    limit: float = 0.9
    min_size: int = 3

    def _check(self) -> None:
        check_number("limit", self.limit, least=0, most=1)
        check_count("min_size", self.min_size)

    def _needs_labels(self) -> bool:
        return False

    def _read(self, features: Any) -> Rows:
        return Groups.read(features, super()._read)

    def _column_names(self, features: Any) -> Names:
        return first_names(features)

    def _fit(self, data: TrainingSet) -> OutlierModel:
        return OutlierModel(float(self.limit), int(self.min_size), data.features.rows.shape[1])


@record
class _GroupModel(Model):
    model: Model

    def _first_readers(self) -> Sequence[Model]:
        return [self.model]

    def _read(self, rows: Any) -> Rows:
        return Groups.read(rows, self.model._read, self.column_names)


@record
class MeanRegressor(_GroupModel, Regressor):
    """Predicts the mean of what `model` predicts for the rows of a group."""

    def _values(self, rows: Groups) -> Floats:
        return rows.means(self.model._values)


@record
class VotingModel(_GroupModel, Classifier):
    """Applies `model` to each row of a group, and counts the votes."""

    def _check(self) -> None:
        super()._check()
        require(len(self.model._classes()) == len(self.classes), "the model must have the same classes")

    def _codes(self, rows: Groups) -> Ints:
        if not rows:
            return np.empty(0, np.intp)
        votes = self.model._codes(rows.rows)
        ballots = rows.owners * len(self.classes) + votes
        support = np.bincount(ballots)[ballots]
        winning = np.flatnonzero(support == np.maximum.reduceat(support, rows.starts)[rows.owners])
        return votes[winning[winning.searchsorted(rows.starts)]]

    def _margins(self, rows: Groups) -> Floats:
        """The mean vote, nudged so that a tie leans to its winner."""
        return rows.means(lambda joined: 2 * self.model._codes(joined) - 1) + 1e-9 * (2 * self._codes(rows) - 1)


@record
class MeanModel(VotingModel):
    """Applies `model` to each row of a group, and takes the mean."""

    def _outputs(self, rows: Groups) -> Any:
        return rows.means(self.model._outputs)

    def _has_probabilities(self) -> bool:
        return self.model._has_probabilities()

    def _probabilities(self, rows: Groups) -> Floats:
        return rows.means(self.model._probabilities).reshape(len(rows), len(self.classes))

    def _codes(self, rows: Groups) -> Ints:
        if self._has_probabilities():
            codes: Ints = self._probabilities(rows).argmax(axis=1)
            return codes
        return (self._margins(rows) > 0).astype(np.intp) if len(self.classes) == 2 else super()._codes(rows)

    def _margins(self, rows: Groups) -> Floats:
        if self._has_probabilities():
            return np.diff(self._probabilities(rows))[:, 0]
        return rows.means(self.model._margins)


@record
class OutlierModel(Model):
    """Drops each group's outliers."""

    limit: float
    min_size: int
    width: int = field(repr=False)

    def _check(self) -> None:
        filter_outliers(self.limit, self.min_size)
        check_count("width", self.width)

    def _read(self, rows: Any) -> Rows:
        return Groups.read(rows, lambda joined: as_matrix(joined, "features", columns=self.width), self.column_names)

    def _outputs(self, rows: Groups) -> Any:
        kept, counts = np.zeros(len(rows.rows), bool), rows.sizes.copy()
        for size in np.unique(rows.sizes).tolist():
            alike = np.flatnonzero(rows.sizes == size)
            count = max(int(self.limit * size + 1e-9), self.min_size)  # 0.29 · 100 is a hair under 29
            counts[alike] = count = min(count, size)
            self._mark_inliers(rows.rows, rows.starts[alike], size, count, kept)
        return np.fromiter(Groups(rows.rows.compress(kept, axis=0), counts), object, len(rows))

    def _mark_inliers(self, rows: Floats, starts: Ints, size: int, count: int, kept: Bools) -> None:
        """Groups of one size are set side by side, so that the statistics of each column are those of its group."""

        def mark(first: int, last: int) -> None:
            table = rows.take(starts[first:last] + np.arange(size)[:, None], axis=0).reshape(size, -1)
            zscores = ColumnStatistics.of(table).to_zscores().apply(table, inplace=True).reshape(size, -1, self.width)
            distances = np.einsum("rgc,rgc->gr", zscores, zscores, order="C")
            kept[starts[first:last, None] + np.argsort(distances, kind="stable")[:, :count]] = True

        parallel_spans(mark, len(starts), _CELL_WORK * size * self.width)
