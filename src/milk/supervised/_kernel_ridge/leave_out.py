"""The error of kernel ridge regression on rows that it leaves out, and the gradient of that error.

With A the inverse of the covariances and y the responses, leaving out the rows of a group g gives them the errors
e[g] = A[g, g]⁻¹ (A y)[g], so one inverse serves all the groups. Without groups, each row is left out alone.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.pairwise_loops import fill_distances
from milk._runtime.types import Floats
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance import Covariance
from milk.supervised._kernel_ridge.covariance_loops import chain_rule
from milk.supervised._kernel_ridge.examples import Examples


class KernelGradient(NamedTuple):
    """With respect to the logs of a kernel's scales, the logs of its four constants, and its mixing matrix if any."""

    scales: Floats
    constants: Floats
    mixing: Floats


def leave_out_error(kernel: Covariance, batch: Examples) -> tuple[float, KernelGradient]:
    """The mean squared error, and its gradient."""
    rows = batch.rows - batch.rows.mean(axis=0)
    points = kernel.transform(rows)
    error, by_covariance = _error(cholesky.invert(kernel.factorised(points, batch.weights)), batch)
    by_noise = kernel.noise * (by_covariance.diagonal() / batch.weights).sum()

    squares = np.empty((len(rows), len(points.norms)), np.float32)
    fill_distances(points.rows, points.norms, points.panels, points.norms, False, squares)
    padded = np.zeros_like(squares)
    padded[:, : len(rows)] = by_covariance
    by_shape = chain_rule(squares, padded, *kernel.shape)
    by_square = padded[:, : len(rows)]
    by_point = 4 * (points.rows * by_square.sum(axis=1, keepdims=True) - by_square @ points.rows)

    scaled, by_mixing = rows * kernel.scales, np.empty(0)
    if kernel.mixing is not None:
        by_mixing = scaled.T @ by_point
        by_point = by_point + by_point @ kernel.mixing.T
    return error, KernelGradient((scaled * by_point).sum(axis=0), np.array([*by_shape, by_noise]), by_mixing)


def _error(inverse: Floats, batch: Examples) -> tuple[float, Floats]:
    """The mean squared error, and its gradient with respect to the covariances.

    The error depends on them through A y, with the gradient 2 `slopes`, and through the blocks A[g, g].
    """
    dual = inverse @ batch.responses
    shares = (batch.weights[:, None] / batch.responses.size).astype(np.float32)
    if batch.groups is None:
        diagonal = inverse.diagonal()[:, None]
        errors = dual / diagonal
        slopes = shares * errors / diagonal
        root = inverse * np.sqrt(2 * (slopes * errors).sum(axis=1))
        through_blocks = root @ root.T
    else:
        together = batch.groups[:, None] == batch.groups
        blocks = np.where(together, inverse, 0)
        errors = np.linalg.solve(blocks, dual)
        slopes = np.linalg.solve(blocks, shares * errors)
        through_blocks = inverse @ np.where(together, _symmetric_product(slopes, errors), 0) @ inverse
    return float((slopes * dual).sum()), through_blocks - _symmetric_product(inverse @ slopes, dual)


def _symmetric_product(a: Floats, b: Floats) -> Floats:
    """`a @ b.T + b @ a.T`, in one product."""
    return np.hstack([a, b]) @ np.hstack([b, a]).T
