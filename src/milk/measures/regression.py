"""How close predicted numbers are to the truth."""

from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_vector, as_weights, either_weights
from milk._core.metrics import absolute_errors, root_mean_square
from milk._runtime.types import Floats

__all__ = ["mae", "r2", "rmse"]


def rmse(y_true: Any, y_pred: Any, *, weights: Any = None, sample_weight: Any = None) -> float:
    """The root mean squared error, in the target's own unit.

    >>> rmse([1, 2, 3, 4], [1, 2, 3, 8])
    2.0
    """
    truth, predicted, weights = _read(y_true, y_pred, either_weights(weights, sample_weight))
    return root_mean_square(predicted - truth, weights)


def mae(y_true: Any, y_pred: Any, *, weights: Any = None, sample_weight: Any = None) -> float:
    """The mean absolute error.

    >>> mae([1, 2, 3, 4], [1, 2, 3, 8])
    1.0
    """
    truth, predicted, weights = _read(y_true, y_pred, either_weights(weights, sample_weight))
    return float(np.average(absolute_errors(truth, predicted), weights=weights))


def r2(y_true: Any, y_pred: Any, *, weights: Any = None, sample_weight: Any = None) -> float:
    """R², the share of the variance that is explained: 1 is perfect, and 0 is no better than the mean.

    If the truth is constant, it is 1 for perfect predictions and 0 for any others.

    >>> round(r2([1, 2, 3, 4], [1, 2, 3, 5]), 3)
    0.8
    """
    truth, predicted, weights = _read(y_true, y_pred, either_weights(weights, sample_weight))
    error = root_mean_square(predicted - truth, weights)
    if truth.min() == truth.max():
        return float(error == 0)
    ratio = error / root_mean_square(truth - np.average(truth, weights=weights), weights)
    return 1 - ratio * ratio


def _read(y_true: Any, y_pred: Any, weights: Any) -> tuple[Floats, Floats, Floats | None]:
    """The rows that count, with weights that are safe to sum."""
    truth = _column(y_true, "y_true", None)
    predicted = _column(y_pred, "y_pred", len(truth))
    if not len(truth):
        raise ValueError("y_true is empty: it has no rows.")
    if weights is None:
        return truth, predicted, None
    counted = (weights := as_weights(weights, len(truth))) > 0
    return truth[counted], predicted[counted], weights[counted] / weights.max()


def _column(values: Any, name: str, length: int | None) -> Floats:
    array = as_floats(values, name)
    return as_vector(array[:, 0] if array.shape[1:] == (1,) else array, name, length=length)
