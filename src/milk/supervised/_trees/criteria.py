"""Scores of a split, given the labels on its two sides. Trees run compiled versions of these."""

from collections.abc import Callable
from typing import Any

import numpy as np

from milk._core.inputs import as_vector
from milk._core.labels import encode
from milk._runtime.types import Floats
from milk.supervised._trees.cut_loops import ENTROPY, ERRORS, GINI


def information_gain(
    labels0: Any, labels1: Any, include_entropy: bool = False, *, weights0: Any = None, weights1: Any = None
) -> float:
    """Minus the mean entropy of the two sides, in nats. With `include_entropy`, plus the entropy before the split.

    Examples
    --------
    >>> round(information_gain("aa", "bb", include_entropy=True), 3)
    0.693
    """
    sides = _class_weights(labels0, labels1, weights0, weights1)
    return _gain(_entropy, sides) + (_entropy(sides.sum(axis=0)) if include_entropy else 0.0)


def gini_gain(labels0: Any, labels1: Any, weights0: Any = None, weights1: Any = None) -> float:
    """Minus the mean Gini index of the two sides.

    Examples
    --------
    >>> gini_gain([0, 0], [0, 1])
    -0.25
    """
    return _gain(_gini, _class_weights(labels0, labels1, weights0, weights1))


def z1_loss(labels0: Any, labels1: Any, weights0: Any = None, weights1: Any = None) -> float:
    """The weight outside each side's majority. As a tree's criterion, it is minimised.

    Examples
    --------
    >>> z1_loss([0, 0, 1], [1, 1, 1, 0])
    2.0
    """
    sides = _class_weights(labels0, labels1, weights0, weights1)
    return float(np.sort(sides, axis=1)[:, :-1].sum())


def neg_z1_loss(labels0: Any, labels1: Any, weights0: Any = None, weights1: Any = None) -> float:
    """Minus `z1_loss`, so that the highest wins.

    Examples
    --------
    >>> neg_z1_loss([0, 0, 1], [1, 1], [1, 1, 0.5], [1, 1])
    -0.5
    """
    return -z1_loss(labels0, labels1, weights0, weights1)


def compiled_code(criterion: Any) -> int | None:
    """The code by which compiled loops know one of these criteria, or None for anyone else's."""
    known = (information_gain, ENTROPY), (gini_gain, GINI), (z1_loss, ERRORS), (neg_z1_loss, ERRORS)
    return next((code for function, code in known if function is criterion), None)


def _class_weights(labels0: Any, labels1: Any, weights0: Any, weights1: Any) -> Floats:
    """The weight of each class, with a row for each side."""
    alike = all(isinstance(side, np.ndarray) for side in (labels0, labels1)) and labels0.dtype == labels1.dtype
    labels = np.concatenate([labels0, labels1]) if alike else [*labels0, *labels1]
    if not len(labels):
        return np.zeros((2, 0))
    codes, classes = encode(labels)
    sides = []
    for side, (part, weights) in enumerate(zip(np.split(codes, [len(labels0)]), (weights0, weights1), strict=True)):
        if weights is not None:
            weights = as_vector(weights, f"weights{side}", length=len(part))
            if (weights < 0).any():
                raise ValueError(f"weights{side} must not be negative, but holds {weights.min()}.")
        sides.append(np.bincount(part, weights, len(classes)))
    return np.array(sides, float)


def _gain(impurity: Callable[[Floats], float], sides: Floats) -> float:
    return 0.0 - float(sum(side.sum() / sides.sum() * impurity(side) for side in sides if side.any()))


def _entropy(weights: Floats) -> float:
    shares = weights[weights > 0] / weights.sum()
    return -float(shares @ np.log(shares))


def _gini(weights: Floats) -> float:
    shares = weights / weights.sum()
    return 1 - float(shares @ shares)
