"""How well probabilities and scores match the true classes."""

from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_matrix, as_weights, check_length, either_weights
from milk._core.labels import encode, positions
from milk._core.metrics import log_losses
from milk._runtime.types import Floats, Ints

__all__ = ["average_precision", "log_loss"]


def log_loss(y_true: Any, y_pred: Any, *, weights: Any = None, sample_weight: Any = None, labels: Any = None) -> float:
    """The mean of minus the logarithm of the probability that was given to each row's true class.

    Parameters
    ----------
    y_true : sequence
        The true labels.
    y_pred : array-like
        A column for each class in sorted order, as `probabilities` gives. Or, of two classes, the larger's alone.
    weights, sample_weight : sequence of float, optional
        How much each row counts.
    labels : sequence, optional
        The classes, if `y_true` lacks some of them: a model's `classes`.

    Examples
    --------
    >>> round(log_loss(["no", "yes"], [[0.9, 0.1], [0.2, 0.8]]), 3)
    0.164
    """
    codes, columns, weights = _read(y_true, y_pred, either_weights(weights, sample_weight), labels)
    if columns.min() < 0 or columns.max() > 1:
        raise ValueError(f"y_pred must hold probabilities, but runs from {columns.min():g} to {columns.max():g}.")
    probabilities = np.hstack([1 - columns, columns]) if columns.shape[1] == 1 else columns
    if (strays := np.abs(probabilities.sum(axis=1) - 1)).max() > 0.02:
        raise ValueError(f"The probabilities in row {strays.argmax()} of y_pred do not sum to 1.")
    return float(np.average(log_losses(codes, probabilities), weights=weights))


def average_precision(
    y_true: Any, y_pred: Any, *, weights: Any = None, sample_weight: Any = None, labels: Any = None
) -> float:
    """The area under the curve of precision against recall. The arguments are those of `log_loss`.

    Any scores will do for probabilities. Of two classes, the larger is the positive one. Of more, it is the mean over
    the classes, each against the rest.

    >>> round(average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
    0.833
    """
    codes, scores, weights = _read(y_true, y_pred, either_weights(weights, sample_weight), labels)
    positives = np.flatnonzero(np.bincount(codes, weights))
    if scores.shape[1] > 2:
        return float(np.mean([_precision_area(scores[:, code], codes == code, weights) for code in positives]))
    if 1 not in positives:
        raise ValueError("y_true has no row of the positive class, so there is no precision.")
    return _precision_area(scores[:, -1], codes == 1, weights)


def _precision_area(scores: Floats, positive: Any, weights: Floats) -> float:
    """The precision at each threshold, weighted by the recall that it adds. Rows with equal scores move together."""
    order = np.argsort(scores)[::-1]
    order = order[weights[order] > 0]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    found, flagged = np.cumsum((weights * positive)[order])[ends], np.cumsum(weights[order])[ends]
    return float((np.diff(found, prepend=0) * found / flagged).sum() / found[-1])


def _read(y_true: Any, y_pred: Any, weights: Any, labels: Any) -> tuple[Ints, Floats, Floats]:
    codes, classes = encode(y_true, "y_true")
    if labels is not None:
        found, classes = classes, encode(labels).classes
        if ((places := positions(found, classes)) < 0).any():
            raise ValueError(f"y_true has the label {found.item(places.argmin())!r}, which is not among labels.")
        codes = places[codes]
    columns = as_matrix(as_floats(y_pred, "y_pred"), "y_pred").astype(np.float64, copy=False)
    check_length("y_pred", columns, len(codes))
    if max(columns.shape[1], 2) != len(classes):
        raise ValueError(
            f"y_pred is for {max(columns.shape[1], 2)} classes, but there are {len(classes)}. "
            "Give a column for each class and, if y_true lacks some, name them all in labels=."
        )
    weights = np.ones(len(codes)) if weights is None else as_weights(weights, len(codes))
    return codes, columns, weights / weights.max()
