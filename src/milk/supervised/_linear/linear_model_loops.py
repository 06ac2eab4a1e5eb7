"""Training and applying linear models. For n rows of d columns, the arguments are:

rows : (n, d)
signed_weights : (n,), each row's weight, negated for the smaller label
theta : (d + 1,), a coefficient for each column, and then the intercept
"""

import math

from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.simd import Vector, exp, fma, lanes, load, maximum, minimum, splat, store, total, where
from milk._runtime.types import Floats

TILE = 32  # rows that are used twice while they are in the cache


@compiled_fastmath
def fill_linear(rows: Floats, coefficients: Floats, intercepts: Floats, start: int, stop: int, outputs: Floats) -> bool:
    """Fill `outputs` with `rows @ coefficients.T + intercepts`, and say whether all of it is finite.

    coefficients : (q, d)
    intercepts : (q,)
    outputs : (n, q), of which rows `start` to `stop` are filled
    """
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
    """Turn a tile's two rows, margins and signed weights, into the loss's two derivatives. Give the loss."""
    losses = splat(tile, 0)
    for i in range(0, tile.shape[1], lanes(tile)):
        margins, signed_weights = load(tile, (0, i)), load(tile, (1, i))
        margins, weights = where(signed_weights > 0, margins, 0 - margins), maximum(signed_weights, 0 - signed_weights)
        odds = exp(minimum(margins, 0 - margins))
        likelier = 1 / (1 + odds)
        losses = fma(weights, log1p(odds) - minimum(0, margins), losses)
        store(tile, (0, i), 0 - signed_weights * likelier * where(margins > 0, odds, 1))
        store(tile, (1, i), weights * odds * likelier * likelier)
    loss: float = total(losses)
    return loss


@compiled_fastmath
def logistic_pass(
    rows: Floats, signed_weights: Floats, theta: Floats, gradient: Floats, curvatures: Floats, tile: Floats
) -> float:
    """The weighted sum of the log loss.

    gradient : (d + 1,), to which the loss's gradient is added
    curvatures : (n,), which is filled with the loss's second derivative by each row's margin
    tile : (2, TILE), scratch space
    """
    loss, width = 0.0, rows.shape[1]
    for start in range(0, len(rows), TILE):
        block = rows[start : start + TILE]
        for i in range(TILE):
            tile[0, i] = tile[1, i] = 0
        for i in range(len(block)):
            margin = theta[width]
            for j in range(width):
                margin += block[i, j] * theta[j]
            tile[0, i], tile[1, i] = margin, signed_weights[start + i]
        loss += logistic_terms(tile)
        for i in range(len(block)):
            slope, curvatures[start + i] = tile[0, i], tile[1, i]
            for j in range(width):
                gradient[j] += slope * block[i, j]
            gradient[width] += slope
    return loss


@compiled
def weigh_rows(rows: Floats, weights: Floats, weighed: Floats) -> None:
    """Fill `weighed` (n, d + 1) with each row and a one, times the root of its entry of `weights` (n,)."""
    for i in range(len(rows)):
        root = weighed[i, rows.shape[1]] = math.sqrt(weights[i])
        for j in range(rows.shape[1]):
            weighed[i, j] = root * rows[i, j]


@compiled_fastmath
def perceptron_pass(rows: Floats, signed_weights: Floats, theta: Floats, delayed: Floats, seen: int) -> int:
    """Add each misclassified row, times its signed weight, to `theta`. Give the number of such rows.

    delayed : (d + 1,), the sum of each update times the rows `seen` before it, which gives the average `theta`
    """
    mistakes, width = 0, rows.shape[1]
    for i in range(len(rows)):
        margin = theta[width]
        for j in range(width):
            margin += rows[i, j] * theta[j]
        if margin == 0 or (margin > 0) != (signed_weights[i] > 0):
            step, late_step = signed_weights[i], (seen + i) * signed_weights[i]
            for j in range(width):
                theta[j] += step * rows[i, j]
                delayed[j] += late_step * rows[i, j]
            theta[width] += step
            delayed[width] += late_step
            mistakes += 1
    return mistakes
