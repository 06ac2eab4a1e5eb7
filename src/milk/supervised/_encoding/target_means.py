"""The mean target of each level or word, learnt so that no row sees its own label, its origin or its future."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from milk._core.data import TrainingSet
from milk._core.targets import Numbers
from milk._runtime.types import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_RESPONSES = 6
_FOLDS = 8
_PASSES = 4


def responses(data: TrainingSet) -> Floats:
    """The target as rows × a few numbers: a number with its extremes pulled in, or indicators of the classes.

    Where classes are many, each has a fixed random code instead.
    """
    if isinstance(data.target, Numbers):
        values = data.values / (abs(data.values).max() or 1.0)
        low, high = np.quantile(values, [0.005, 0.995], method="inverted_cdf")
        ordered = np.unique(values)
        if len(ordered) > 4:
            values = values.clip(min(max(low, ordered[1]), ordered[-3]), max(min(high, ordered[-2]), ordered[2]))
        return ((values - values.mean()) / (np.ptp(values) or 1.0))[:, None]
    if (classes := len(data.classes)) > _MOST_RESPONSES:
        return np.random.default_rng(0).uniform(size=(classes, _MOST_RESPONSES))[data.codes]
    return np.eye(classes)[data.codes, int(classes == 2) :]


def shrunk_means(design: "csr_array", responses: Floats, weights: Floats, prior_weight: float) -> Floats:
    """Terms × responses: how far each column of `design` moves the mean, drawn towards 0 by `prior_weight` rows."""
    centred = responses - (weights[:, None] * responses).sum(axis=0) / weights.sum()
    sums = design.T @ np.column_stack([centred * weights[:, None], weights])
    means: Floats = sums[:, :-1] / (sums[:, -1:] + prior_weight)
    return means


def inner_splits(data: TrainingSet, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of training and test rows among `rows`, which test each row at most once.

    Folds in time leave the earliest rows untested, so those are split again among themselves.
    """
    for _ in range(_PASSES):
        if len(rows) < 2 or not (folds := data.with_rows(rows, rows).folds(_FOLDS, seed=0)).can_hold_out:
            return
        yield from ((rows[folds.train(fold)], rows[folds.test(fold)]) for fold in range(len(folds)))
        rows = rows[~folds.tested]


def unit_weights(data: TrainingSet) -> Floats:
    """The rows' weights, scaled to a mean of 1."""
    if data.weights is None:
        return np.ones(len(data))
    weights: Floats = data.weights / data.weights.max()
    return weights / weights.mean()
