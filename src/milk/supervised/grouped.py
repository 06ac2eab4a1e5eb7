"""Learners whose examples are groups of rows, such as the cells of one slide. Groups may differ in size."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from milk._core.columns import ColumnStatistics
from milk._core.data import TrainingSet
from milk._core.inputs import Names, Rows, as_matrix, as_sequence, column_names, match_columns
from milk._core.learner import Learner, Wrapper
from milk._core.model import Classifier, Model
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._core.soundness import require
from milk._kernels.types import Array, Floats, Ints

__all__ = ["filter_outliers", "mean_classifier", "mean_learner", "voting_classifier", "voting_learner"]


@record
class _GroupLearner(Wrapper):
    def _read(self, features: Any) -> Rows:
        return _read_groups(features, self.base._read)

    def _column_names(self, features: Any) -> Names:
        return _first_names(features)

    def _fit_rows(self, data: TrainingSet) -> Model:
        """Train `base` on all the rows. Each has its group's label, weight and origin, or the group as its origin."""
        owners, source = _owners(data.features), data.source
        rows = TrainingSet(
            _joined(data.features),
            data.codes[owners],
            data.classes,
            None if data.weights is None else data.weights[owners],
            owners if data.origins is None else data.origins[owners],
            source and (source[0][owners], source[1]),
        )
        model: Model = self.base._fit(rows)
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

    def _fit(self, data: TrainingSet) -> "VotingModel":
        return VotingModel(data.classes, self._fit_rows(data))


@record
class mean_learner(_GroupLearner):
    """Train `base` on every row of every group, and give a group the mean of its rows' outputs.

    The outputs must be numbers, such as margins or probabilities. Where a label is needed, as in
    cross-validation, it follows from the mean probabilities or margin if `base` has them, else from a vote.

    >>> from milk.supervised.logistic import logistic_learner
    >>> model = mean_learner(logistic_learner()).train([[[0], [1]], [[8], [9], [7]]], [0, 1])
    >>> round(model.apply([[9], [0], [1], [0]]), 3)
    0.25
    """

    def _fit(self, data: TrainingSet) -> "MeanModel":
        return MeanModel(data.classes, self._fit_rows(data))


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
        return _read_groups(features, super()._read)

    def _column_names(self, features: Any) -> Names:
        return _first_names(features)

    def _fit(self, data: TrainingSet) -> "OutlierModel":
        return OutlierModel(float(self.limit), int(self.min_size), data.features[0].shape[1])


@record
class VotingModel(Classifier):
    """Applies `model` to each row of a group, and counts the votes."""

    model: Model

    def _check(self) -> None:
        super()._check()
        require(len(self.model._classes()) == len(self.classes), "the model must have the same classes")

    def _first_readers(self) -> Sequence[Model]:
        return [self.model]

    def _read(self, rows: Any) -> Rows:
        return _read_groups(rows, self.model._read, self.column_names)

    def _codes(self, rows: Rows) -> Ints:
        if not rows:
            return np.empty(0, np.intp)
        votes, owners = self.model._codes(_joined(rows)), _owners(rows)
        ballots = owners * len(self.classes) + votes
        by_support = np.lexsort((-np.bincount(ballots)[ballots], owners))
        return votes[by_support[_starts(rows)]]

    def _margins(self, rows: Rows) -> Floats:
        """The mean vote, nudged so that a tie leans to its winner."""
        return _means(rows, lambda joined: 2 * self.model._codes(joined) - 1) + 1e-9 * (2 * self._codes(rows) - 1)


@record
class MeanModel(VotingModel):
    """Applies `model` to each row of a group, and takes the mean."""

    def _outputs(self, rows: Rows) -> Any:
        return _means(rows, self.model._outputs)

    def _codes(self, rows: Rows) -> Ints:
        if (probabilities := self._mean_probabilities(rows)) is not None:
            codes: Ints = probabilities.argmax(axis=1)
            return codes
        return (self._margins(rows) > 0).astype(np.intp) if len(self.classes) == 2 else super()._codes(rows)

    def _margins(self, rows: Rows) -> Floats:
        probabilities = self._mean_probabilities(rows)
        return _means(rows, self.model._margins) if probabilities is None else np.diff(probabilities)[:, 0]

    def _mean_probabilities(self, groups: list[Rows]) -> Floats | None:
        return _means(groups, self.model.probabilities) if groups and hasattr(self.model, "probabilities") else None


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
        return _read_groups(rows, lambda joined: as_matrix(joined, "features", columns=self.width), self.column_names)

    def _outputs(self, rows: Rows) -> Any:
        return np.fromiter(map(self._inliers, rows), object, len(rows))

    def _inliers(self, group: Floats) -> Floats:
        count = max(int(self.limit * len(group) + 1e-9), self.min_size)  # 0.29 · 100 is a hair under 29
        distances = np.square(ColumnStatistics.of(group).to_zscores().apply(group)).sum(axis=1)
        return group[np.sort(np.argsort(distances, kind="stable")[:count])]


def _first_names(groups: Any) -> Names:
    """The column names of the first group, if it is a frame."""
    return column_names(next(iter(groups), None))


def _read_groups(features: Any, read_rows: Callable[[Any], Rows], names: Names = None) -> list[Rows]:
    """A list of groups, whose rows `read_rows` has checked. Frames are matched to `names`, or to the first group's."""
    groups = list(as_sequence(features, "features"))
    names = names or _first_names(groups)
    for i, group in enumerate(groups):
        if type(group) is not np.ndarray:
            name = f"Group {i} of features"
            groups[i] = as_sequence(match_columns(group, names, name), name)
    if (empty := next((i for i, group in enumerate(groups) if not len(group)), None)) is not None:
        raise ValueError(f"features has an empty group, number {empty}. Every group needs at least one row.")
    try:
        rows = read_rows(_joined(groups))
    except ValueError as error:
        raise ValueError(f"{error} (Rows are counted through all the groups, laid end to end.)") from error
    edges = itertools.accumulate(map(len, groups), initial=0)
    return [rows[start:stop] for start, stop in itertools.pairwise(edges)]


def _joined(groups: list[Rows]) -> Rows:
    """All the rows: in an array if the groups are arrays of one kind, else in a list."""
    kinds = {(group.shape[1:], group.dtype.kind) if isinstance(group, np.ndarray) else None for group in groups}
    return np.concatenate(groups) if len(kinds) == 1 and None not in kinds else list(itertools.chain(*groups))


def _sizes(groups: list[Rows]) -> Ints:
    return np.fromiter(map(len, groups), np.intp, len(groups))


def _owners(groups: list[Rows]) -> Ints:
    return np.repeat(np.arange(len(groups)), _sizes(groups))


def _starts(groups: list[Rows]) -> Ints:
    sizes = _sizes(groups)
    return np.cumsum(sizes) - sizes


def _means(groups: list[Rows], function: Callable[[Rows], Array]) -> Floats:
    """Each group's mean of what `function` gives for its rows."""
    if not groups:
        return np.empty(0)
    outputs = np.asarray(function(_joined(groups)))
    if outputs.dtype.kind not in "biuf":
        raise TypeError(f"mean_learner cannot average outputs such as {outputs.item(0)!r}. Use voting_learner.")
    means: Floats = (np.add.reduceat(outputs, _starts(groups), dtype=float).T / _sizes(groups)).T
    return means
