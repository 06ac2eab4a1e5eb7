"""Linear models. In training, a `plane` is a coefficient for each column, and then the intercept."""

import math

from milk._kernels.jit import kernel, reordering_kernel
from milk._kernels.types import Floats


@reordering_kernel
def fill_linear(rows: Floats, coefficients: Floats, intercepts: Floats, start: int, stop: int, outputs: Floats) -> bool:
    """Fill part of `outputs` with `rows @ coefficients.T + intercepts`, and say whether all of it is finite."""
    finite = True
    for i in range(start, stop):
        for k in range(len(intercepts)):
            total = 0.0
            for j in range(rows.shape[1]):
                total += rows[i, j] * coefficients[k, j]
            outputs[i, k] = total + intercepts[k]
            finite &= abs(outputs[i, k]) < math.inf
    return finite


@reordering_kernel
def logistic_pass(rows: Floats, pulls: Floats, plane: Floats, gradient: Floats, curvatures: Floats) -> float:
    """The summed log loss. Adds its gradient to `gradient`, and fills in each row's second derivative.

    `pulls[i]` is a row's weight, negated if the row belongs on the negative side.
    """
    loss, width = 0.0, rows.shape[1]
    for i in range(len(rows)):
        margin = plane[width]
        for j in range(width):
            margin += rows[i, j] * plane[j]
        odds, wrong = math.exp(-abs(margin)), (margin > 0) != (pulls[i] > 0)
        likelier = 1 / (1 + odds)
        loss += abs(pulls[i]) * (wrong * abs(margin) - math.log(likelier))
        curvatures[i] = abs(pulls[i]) * odds * likelier * likelier
        slope = -pulls[i] * likelier * (1.0 if wrong else odds)
        for j in range(width):
            gradient[j] += slope * rows[i, j]
        gradient[width] += slope
    return loss


@kernel
def weigh_rows(rows: Floats, weights: Floats, weighed: Floats) -> None:
    """Fill `weighed` with each row, then a one, times the root of its weight."""
    for i in range(len(rows)):
        root = weighed[i, rows.shape[1]] = math.sqrt(weights[i])
        for j in range(rows.shape[1]):
            weighed[i, j] = root * rows[i, j]


@reordering_kernel
def perceptron_pass(rows: Floats, pulls: Floats, plane: Floats, delayed: Floats, seen: int) -> int:
    """Add `pulls[i]` times each row that is not on the side of that sign, and count those rows.

    `delayed` sums each change times the rows `seen` before it, from which the average over time follows.
    """
    mistakes, width = 0, rows.shape[1]
    for i in range(len(rows)):
        margin = plane[width]
        for j in range(width):
            margin += rows[i, j] * plane[j]
        if margin == 0 or (margin > 0) != (pulls[i] > 0):
            pull, late_pull = pulls[i], (seen + i) * pulls[i]
            for j in range(width):
                plane[j] += pull * rows[i, j]
                delayed[j] += late_pull * rows[i, j]
            plane[width] += pull
            delayed[width] += late_pull
            mistakes += 1
    return mistakes
