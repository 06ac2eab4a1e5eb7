"""How well predictions match the truth."""

from typing import Any

import numpy as np

from milk._core.inputs import Rows, as_matrix, as_weights, check_length, either_weights
from milk._core.labels import as_labels, check_discrete, count_pairs, encode, positions
from milk._core.options import check_choice, check_count
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Array, Floats, Ints

__all__ = ["accuracy", "accuracy_score", "bayesian_significance", "confusion_matrix", "waccuracy", "zero_one_loss"]

_SUMMED_AXES = {"true": 1, "pred": 0, "all": None}


def accuracy_score(
    y_true: Any, y_pred: Any = None, normalize: bool = True, *, weights: Any = None, sample_weight: Any = None
) -> float:
    """The share of predictions that are right.

    Parameters
    ----------
    y_true, y_pred : sequence
        The true and the predicted labels. Or give a confusion matrix alone.
    normalize : bool
        If false, give their number instead.
    weights, sample_weight : sequence of float, optional
        How much each row counts, under either name.

    Examples
    --------
    >>> accuracy_score([0, 1, 2, 3], [0, 2, 1, 3])
    0.5
    >>> accuracy_score([[8, 2], [0, 10]])
    0.9
    """
    weights = either_weights(weights, sample_weight)
    if y_pred is None:
        matrix = _as_confusion_matrix(y_true, weights)
        right, total = matrix.trace().item(), matrix.sum().item()
        right = int(right) if right.is_integer() else right
    else:
        right, wrong = _right_and_wrong(y_true, y_pred, weights)
        total = right + wrong
    return float(right / total) if normalize else right


accuracy = accuracy_score


def waccuracy(y_true: Any, y_pred: Any = None, *, weights: Any = None) -> float:
    """Balanced accuracy: the mean recall of the classes that occur. It also takes a confusion matrix alone.

    >>> waccuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    right: Array
    if y_pred is None:
        matrix = _as_confusion_matrix(y_true, weights)
        right, sizes = matrix.diagonal(), matrix.sum(axis=1)
    else:
        truth, predicted, counts, _ = _outcomes(y_true, y_pred, weights)
        right, sizes = np.bincount(truth, counts * (truth == predicted)), np.bincount(truth, counts)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def zero_one_loss(y_true: Any, y_pred: Any, *, weights: Any = None) -> float:
    """The number of predictions that are wrong, or the sum of their `weights`.

    >>> zero_one_loss([0, 1, 2, 3], [0, 2, 1, 3])
    2
    """
    return _right_and_wrong(y_true, y_pred, weights)[1]


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    labels: Any = None,
    *,
    weights: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """Count, in cell [i, j], the rows of class i that were predicted to be of class j.

    Parameters
    ----------
    y_true, y_pred : sequence
        The true and the predicted labels.
    labels : sequence, optional
        The classes, in order. Rows with other labels are left out. By default, all that occur, sorted.
    weights, sample_weight : sequence of float, optional
        How much each row counts, under either name.
    normalize : {'true', 'pred', 'all'}, optional
        Give shares instead: of each true class, of each predicted class, or of all the rows.

    Examples
    --------
    >>> confusion_matrix(["cat", "ant", "cat"], ["ant", "ant", "cat"])
    array([[1, 0],
           [1, 1]])
    """
    if normalize is not None:
        check_choice("normalize", normalize, _SUMMED_AXES)
    truth, predicted, counts, classes = _outcomes(y_true, y_pred, either_weights(weights, sample_weight))
    if labels is not None:
        chosen = _as_distinct(labels)
        places, classes = positions(classes, chosen), chosen
        kept = (places[truth] >= 0) & (places[predicted] >= 0)
        if not kept.any():
            raise ValueError(f"labels leaves no row to count: none has both sides among {chosen.tolist()!r:.200}.")
        truth, predicted, counts = places[truth[kept]], places[predicted[kept]], counts[kept]
    size = len(classes)
    require_memory(8 * size**2, f"A confusion matrix of {size} classes", "Choose some of them with labels=.")
    matrix = np.zeros(size * size, np.result_type(counts, np.int64))
    np.add.at(matrix, truth * size + predicted, counts)
    square = matrix.reshape(size, size)
    if normalize is None:
        return square
    totals = square.sum(axis=_SUMMED_AXES[normalize], keepdims=True)
    return square / np.where(totals, totals, 1)


def bayesian_significance(n: int, c0: int, c1: int) -> float:
    """The probability that the classifier that scored lower is in truth the better one, under flat priors.

    Parameters
    ----------
    n : int
        The number of test examples.
    c0, c1 : int
        How many of them each classifier got right.

    Examples
    --------
    >>> round(bayesian_significance(100, 90, 80), 3)
    0.025
    """
    from scipy.stats import hypergeom

    n = check_count("n", n, least=0, most=10**10)
    c0, c1 = check_count("c0", c0, least=0, most=n), check_count("c1", c1, least=0, most=n)
    # Each posterior is an order statistic of n + 1 uniforms, so which is lower is a matter of how the two
    # samples interleave (Altham, 1969).
    return 0.5 if c0 == c1 else float(hypergeom.sf(max(c0, c1), 2 * n + 2, n + 1, c0 + c1 + 1))


def _outcomes(y_true: Any, y_pred: Any, weights: Any = None) -> tuple[Ints, Ints, Array, Array]:
    """Pairs of a true and a predicted code, the count or weight of each, and the classes of both sides together."""
    names = "y_true", "y_pred"
    left, right = as_labels(y_true, names[0]), as_labels(y_pred, names[1])
    if weights is None:
        truth, predicted, counts = count_pairs(left, right, names)
    else:
        check_length(names[1], right, len(left))
        truth, predicted, counts = encode(left, names[0]), encode(right, names[1]), np.ones(len(left), np.intp)
    for (codes, classes), name in zip((truth, predicted), names, strict=True):
        if classes.dtype.kind == "f" and (classes % 1).any():
            check_discrete(np.bincount(codes, counts), name)
    sizes = counts if weights is None else _summable(as_weights(weights, len(left)), "weights")
    true_classes, predicted_classes = truth.classes.tolist(), predicted.classes.tolist()
    if true_classes == predicted_classes:
        return truth.codes, predicted.codes, sizes, truth.classes
    codes, classes = encode(true_classes + predicted_classes, "y_true, together with y_pred,")
    return codes[truth.codes], codes[len(true_classes) + predicted.codes], sizes, classes


def _right_and_wrong(y_true: Any, y_pred: Any, weights: Any) -> tuple[float, float]:
    """The number, or the weight, of each kind of row."""
    left, right = as_labels(y_true, "y_true"), as_labels(y_pred, "y_pred")
    if weights is not None or not _compare_directly(left, right):
        truth, predicted, counts, _ = _outcomes(left, right, weights)
        return counts[truth == predicted].sum().item(), counts[truth != predicted].sum().item()

    def count(start: int, stop: int) -> int:
        return int(np.count_nonzero(left[start:stop] == right[start:stop]))

    matches = sum(parallel_spans(count, len(left), 2 * left.itemsize))
    return matches, len(left) - matches


def _compare_directly(left: Rows, right: Rows) -> bool:
    """Whether these are arrays of one length, and of one kind in which no label can be missing."""
    if isinstance(left, list) or isinstance(right, list) or not 0 < len(left) == len(right):
        return False
    kinds = {left.dtype.kind, right.dtype.kind}
    return kinds <= set("biu") or kinds == {"U"}


def _as_distinct(labels: Any) -> Array:
    codes, classes = encode(labels)
    if len(classes) < len(codes):
        raise ValueError(f"labels names {classes.item(np.bincount(codes).argmax())!r} more than once.")
    return classes[codes]


def _as_confusion_matrix(values: Any, weights: Any) -> Floats:
    if weights is not None:
        raise ValueError("y_pred is missing. weights belong to rows, so give the true and the predicted labels.")
    if np.ndim(values) != 2 or len(values) != np.shape(values)[1]:
        raise ValueError("y_pred is missing. Give the true and the predicted labels, or a square confusion matrix.")
    matrix = as_matrix(values, "The confusion matrix").astype(np.float64, copy=False)
    if (matrix < 0).any() or not matrix.any():
        raise ValueError("The confusion matrix must hold counts: none negative, and not all zero.")
    return _summable(matrix, "The confusion matrix")


def _summable(counts: Floats, name: str) -> Floats:
    if counts.max() > np.finfo(np.float64).max / (2 * counts.size):
        raise ValueError(f"{name} has counts too large to add up in float64. Scale it down.")
    return counts
