"""Linear models. In training, a `plane` is a coefficient for each column, and then the intercept."""

import math

from milk._runtime.jit import inline, kernel, reordering_kernel
from milk._runtime.simd import Vector, exp, fma, lanes, load, maximum, minimum, splat, store, total, where
from milk._runtime.types import Floats

TILE = 32  # rows that are used twice while they are in the cache


@reordering_kernel
def fill_linear(rows: Floats, coefficients: Floats, intercepts: Floats, start: int, stop: int, outputs: Floats) -> bool:
    """Fill part of `outputs` with `rows @ coefficients.T + intercepts`, and say whether all of it is finite."""
    finite = True
    for i in range(start, stop):
        for k in range(len(intercepts)):
            product = 0.0
            for j in range(rows.shape[1]):
                product += rows[i, j] * coefficients[k, j]
            outputs[i, k] = product + intercepts[k]
            finite &= abs(outputs[i, k]) < math.inf
    return finite


@inline
def log1p(x: Vector) -> Vector:
    """log(1 + x) for x from 0 to 1, as twice the series for atanh(x / (2 + x))."""
    ratio = x / (2 + x)
    square, series = ratio * ratio, 0 * ratio
    for power in range(29, 0, -2):
        series = fma(series, square, 2 / power)
    return series * ratio


@inline
def logistic_terms(tile: Floats) -> float:
    """Turn a tile's two rows, margins and pulls, into the loss's first and second derivatives. Give the loss."""
    losses = splat(tile, 0)
    for i in range(0, tile.shape[1], lanes(tile)):
        margins, pulls = load(tile, (0, i)), load(tile, (1, i))
        margins, weights = where(pulls > 0, margins, 0 - margins), maximum(pulls, 0 - pulls)
        odds = exp(minimum(margins, 0 - margins))
        likelier = 1 / (1 + odds)
        losses = fma(weights, log1p(odds) - minimum(0, margins), losses)
        store(tile, (0, i), 0 - pulls * likelier * where(margins > 0, odds, 1))
        store(tile, (1, i), weights * odds * likelier * likelier)
    loss: float = total(losses)
    return loss


@reordering_kernel
def logistic_pass(
    rows: Floats, pulls: Floats, plane: Floats, gradient: Floats, curvatures: Floats, tile: Floats
) -> float:
    """The summed log loss. Adds its gradient to `gradient`, and fills in each row's second derivative.

    `pulls[i]` is a row's weight, negated if it belongs on the negative side. `tile` is 2 × `TILE` of scratch.
    """
    loss, width = 0.0, rows.shape[1]
    for start in range(0, len(rows), TILE):
        block = rows[start : start + TILE]
        for i in range(TILE):
            tile[0, i] = tile[1, i] = 0
        for i in range(len(block)):
            margin = plane[width]
            for j in range(width):
                margin += block[i, j] * plane[j]
            tile[0, i], tile[1, i] = margin, pulls[start + i]
        loss += logistic_terms(tile)
        for i in range(len(block)):
            slope, curvatures[start + i] = tile[0, i], tile[1, i]
            for j in range(width):
                gradient[j] += slope * block[i, j]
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
