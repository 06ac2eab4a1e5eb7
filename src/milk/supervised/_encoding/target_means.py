"""The mean target of each level or word, learnt so that no row sees its own label, its origin or its future."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milk._core.data import TrainingSet
from milk._core.record import Record, record
from milk._core.soundness import check_array
from milk._core.targets import Numbers
from milk._runtime.types import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_TARGETS = 6
_FOLDS = 8
_PASSES = 4
_PRIOR_ROWS, _PRIOR_TEXTS = 10.0, 1.0  # of average target, which each level and each term counts beside its own


class Occurrences(NamedTuple):
    """What some rows hold: rows × factors of level numbers, and for each text column, rows × terms of weights."""

    levels: Ints
    terms: list[csr_array]

    def take(self, rows: Ints) -> Occurrences:
        return Occurrences(self.levels[rows], [weights[rows] for weights in self.terms])


@record
class TargetMeans(Record):
    """How far each level and each term moves the means of the `target_columns`."""

    by_level: Floats
    """The levels and a new one × its count of rows, and then the targets."""
    by_term: list[Floats]
    """For each text column, terms × targets."""

    @property
    def targets(self) -> int:
        return int(self.by_level.shape[1]) - 1

    def check(self, levels: int, terms: list[int]) -> None:
        """Given how many levels there are, and how many terms each text column has."""
        check_array("by_level", self.by_level, levels + 1, None, dtype=np.float32)
        for count, means in zip(terms, self.by_term, strict=True):
            check_array("by_term", means, count, self.targets, dtype=np.float32)

    def columns(self, found: Occurrences) -> Floats:
        """For each row: each of its levels' count and means, and then for each text the sum of its terms' means."""
        rows, factors = found.levels.shape
        by_level = self.by_level.take(found.levels, axis=0).reshape(rows, factors * self.by_level.shape[1])
        by_text = [weights @ means for weights, means in zip(found.terms, self.by_term, strict=True)]
        return np.hstack([by_level, *by_text]) if by_text else by_level


def cross_fit(data: TrainingSet, train: Ints, found: Occurrences, levels: int) -> tuple[TargetMeans, Floats]:
    """The means of the rows in `train`, and every row's columns. A row in `train` gets its own from other rows."""
    targets, weights = target_columns(data), unit_weights(data)
    indicators = _indicators(found.levels, levels + 1)

    def learn(rows: Ints, counts: Ints) -> TargetMeans:
        chosen = np.bincount(rows, weights[rows], len(data)).astype(float)
        by_level = np.column_stack([counts, _shrunk_means(indicators, targets, chosen, _PRIOR_ROWS)])
        by_term = [_shrunk_means(terms, targets, chosen, _PRIOR_TEXTS) for terms in found.terms]
        return TargetMeans(by_level.astype(np.float32), by_term)

    counts = np.bincount(found.levels[train].ravel(), minlength=levels + 1)
    means = learn(train, counts)
    columns = means.columns(found)
    for others, rows in _inner_splits(data, train):
        columns[rows] = learn(others, counts - 1).columns(found.take(rows))
    return means, columns


def target_columns(data: TrainingSet) -> Floats:
    """The target as rows × a few numbers: a number with its extremes pulled in, or indicators of the classes.

    Where classes are many, each has a fixed random code instead.
    """
    if isinstance(data.target, Numbers):
        values = _without_extremes(data.values / (abs(data.values).max() or 1.0))
        column: Floats = (values[:, None] - values.mean()) / (np.ptp(values) or 1.0)
        return column
    classes = len(data.classes)
    if classes > _MOST_TARGETS:
        return np.random.default_rng(0).uniform(size=(classes, _MOST_TARGETS))[data.codes]
    return np.eye(classes)[data.codes, 1:] if classes == 2 else np.eye(classes)[data.codes]


def unit_weights(data: TrainingSet) -> Floats:
    """The rows' weights, scaled to a mean of 1."""
    if data.weights is None:
        return np.ones(len(data))
    weights: Floats = data.weights / data.weights.max()
    return weights / weights.mean()


def _without_extremes(values: Floats) -> Floats:
    """Clipped at the outer half percent, and at the second value from each end, but never to a constant."""
    distinct = np.unique(values)
    if len(distinct) <= 4:
        return values
    low, high = np.quantile(values, [0.005, 0.995], method="inverted_cdf")
    return values.clip(np.clip(low, distinct[1], distinct[-3]), np.clip(high, distinct[2], distinct[-2]))


def _shrunk_means(design: csr_array, targets: Floats, weights: Floats, prior_weight: float) -> Floats:
    """Columns × targets: how far each column of `design` moves the mean, drawn towards 0 by `prior_weight` rows."""
    centred = targets - (weights[:, None] * targets).sum(axis=0) / (weights.sum() or 1)
    sums = design.T @ np.column_stack([centred * weights[:, None], weights])
    means: Floats = sums[:, :-1] / (sums[:, -1:] + prior_weight)
    return means.astype(np.float32)


def _inner_splits(data: TrainingSet, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of training and test rows among `rows`, which test each row once.

    Folds in time leave the earliest rows untested, so those are split again among themselves. The last that remain
    have nothing to learn from.
    """
    for _ in range(_PASSES):
        if len(rows) < 2 or not (folds := data.with_rows(rows, rows).folds(_FOLDS, seed=0)).can_hold_out:
            break
        yield from ((rows[folds.train(fold)], rows[folds.test(fold)]) for fold in range(len(folds)))
        rows = rows[~folds.tested]
    if len(rows):
        yield rows[:0], rows


def _indicators(found: Ints, count: int) -> csr_array:
    from scipy import sparse

    starts = np.arange(len(found) + 1) * found.shape[1]
    return sparse.csr_array((np.ones(found.size), found.ravel(), starts), shape=(len(found), count))
