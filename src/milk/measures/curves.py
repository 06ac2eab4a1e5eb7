"""How well scores rank two classes. The larger label is the positive class, and should score higher."""

from typing import Any

import numpy as np

from milk._core.inputs import as_vector
from milk._core.labels import encode
from milk._runtime.threads import TASK_WORK, parallel_map
from milk._runtime.types import Floats, Ints
from milk.measures._curve_loops import count_above

__all__ = ["auc", "precision_recall", "roc"]

_ROW_WORK = 100  # to sort one score


def roc(values: Any, labels: Any) -> tuple[Floats, Floats]:
    """The false and the true positive rates, from (0, 0) to (1, 1), as the threshold falls past each score.

    Parameters
    ----------
    values : sequence of float
        Each row's score. Rows with the same score move the curve together.
    labels : sequence
        Each row's class, of which there must be two.

    Examples
    --------
    >>> fpr, tpr = roc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> fpr.tolist(), tpr.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    negatives, positives = _counts_above(values, labels)
    return negatives / negatives[-1], positives / positives[-1]


def precision_recall(values: Any, labels: Any) -> tuple[Floats, Floats]:
    """Precision and recall as the threshold rises past each score, ending at precision 1 and recall 0.

    >>> precision, recall = precision_recall([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> precision.round(2).tolist(), recall.tolist()
    ([0.5, 0.67, 0.5, 1.0, 1.0], [1.0, 1.0, 0.5, 0.5, 0.0])
    """
    negatives, positives = _counts_above(values, labels)
    precision = np.append(positives[:0:-1] / (positives + negatives)[:0:-1], 1.0)
    return precision, positives[::-1] / positives[-1]


def auc(values: Any, labels: Any) -> float:
    """The area under `roc`: the chance that a positive row outscores a negative one, a tie counting half.

    >>> auc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    0.75
    """
    negatives, positives = _counts_above(values, labels)
    return float(np.diff(negatives) @ (positives[1:] + positives[:-1]) / (2 * negatives[-1] * positives[-1]))


def _counts_above(values: Any, labels: Any) -> tuple[Ints, Ints]:
    """How many negatives and positives reach each threshold: first none, then each distinct score, falling."""
    codes, classes = encode(labels)
    scores = as_vector(values, "values", length=len(codes))
    if len(classes) != 2:
        raise ValueError(f"labels must have two classes, not {len(classes)}. For one against the rest: labels == c.")

    def ranked(code: int) -> Floats:
        side = scores.compress(codes == code)
        side.sort()
        return side

    negatives, positives = parallel_map(ranked, [0, 1], parallel=_ROW_WORK * len(scores) > TASK_WORK)
    counts = np.empty((2, len(scores) + 1), np.int64)
    distinct = count_above(negatives, positives, counts)
    return counts[0, : distinct + 1], counts[1, : distinct + 1]
