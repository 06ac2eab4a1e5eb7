"""Learning the kernel, by lowering the leave-one-out error of small batches of rows with Adam.

Batches are drawn at random and from one neighbourhood in turn, so that both the broad shape of the target and its fine
detail are seen. The cost does not grow with the number of rows. The marginal likelihood does worse than this error,
since it takes the noise to be Gaussian and the same everywhere.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance import Covariance, as_points, squared_distances
from milk.supervised._kernel_ridge.covariance_loops import chain_rule

_BATCH = 256
_RATE, _FINE_RATE, _MIXING_RATE = 0.25, 0.12, 0.5
_MOMENTUM, _MEMORY = 0.6, 0.95
_COLUMN_PRECISION = 2.0  # of the Gaussian priors on the log scale of a table's column, and of one of its indicators
_INDICATOR_PRECISION = 2.0
_MIXING_PRECISION = 30.0
_MOST_MIXED = 64  # columns
_ROWS_TO_MIX = 20  # for each column
_NEIGHBOURHOOD_POOL = 20_000
_START = np.log([0.5, 0.5, 1.0, 0.2])


class Examples(NamedTuple):
    """Rows × columns, rows × responses, and a weight for each row."""

    rows: Floats
    responses: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class KernelFamily:
    """The kernels among which training chooses, each given by a flat vector of parameters that starts at 0.

    In order: the log of a scale for each of the matrix's columns, of one for each of the table's columns, and of one
    for all; the logs of the kernel's four constants; and perhaps the matrix that mixes the columns.
    """

    groups: Ints
    """For each of the matrix's columns, the number of the table's column from which it comes."""
    unit: float
    mixed: bool

    @classmethod
    def of(cls, rows: Floats, sources: Ints) -> "KernelFamily":
        unit = 0.6 / np.sqrt(2 * rows[:_NEIGHBOURHOOD_POOL].var(axis=0, dtype=float).sum() + 1e-3)
        mixed = 1 < rows.shape[1] <= min(_MOST_MIXED, len(rows) / _ROWS_TO_MIX)
        return cls(np.unique(sources, return_inverse=True)[1], unit, mixed)

    def _each(self, columns: object, groups: object, constants: float, mixing: float) -> Floats:
        """A vector with one value for each kind of parameter."""
        sizes = len(self.groups), self.groups.max() + 1, 5, self.mixed * len(self.groups) ** 2
        values = columns, groups, constants, mixing
        return np.concatenate([np.full(size, value, float) for size, value in zip(sizes, values, strict=True)])

    def kernel(self, parameters: Floats) -> Covariance:
        width = len(self.groups)
        shared = width + self.groups.max() + 1
        scales = self.unit * np.exp(parameters[:width] + parameters[width + self.groups] + parameters[shared])
        mixing = parameters[shared + 5 :].reshape(width, width) if self.mixed else None
        return Covariance(scales, mixing, *np.exp(_START + parameters[shared + 1 : shared + 5]).tolist())

    def tune(self, examples: Examples, steps: int, random: np.random.Generator, start: Floats | None = None) -> Floats:
        """The parameters of a good kernel. From a given `start`, the steps are shorter."""
        rows, responses, weights = examples
        responses = responses - responses.mean(axis=0)
        precisions = self._each(_INDICATOR_PRECISION, _COLUMN_PRECISION, 0.1, _MIXING_PRECISION) / len(rows)
        has_siblings = np.bincount(self.groups)[self.groups] > 2
        rates = self._each(has_siblings, 1, 1, _MIXING_RATE / np.sqrt(len(self.groups)))
        rates *= _RATE if start is None else _FINE_RATE
        parameters = np.zeros(len(rates)) if start is None else start.copy()
        mean, square, typical_error = np.zeros(len(rates)), np.zeros(len(rates)), 0.0
        for step in range(1, steps + 1):
            checkpoint()
            kernel = self.kernel(parameters)
            batch = _batch(rows, kernel.scales, random, local=step % 2 == 0)
            error, gradient = self._error(kernel, rows[batch], responses[batch], weights[batch])
            typical_error += max(0.2, 1 / step) * (error - typical_error)
            descent = -gradient / (2 * typical_error + 1e-12) - precisions * parameters
            squares = descent**2
            if self.mixed:  # one step size for the whole matrix, so that its weak entries hardly move
                squares[-(len(self.groups) ** 2) :] = squares[-(len(self.groups) ** 2) :].mean()
            mean += (1 - _MOMENTUM) * (descent - mean)
            square += (1 - _MEMORY) * (squares - square)
            move = mean / (1 - _MOMENTUM**step) / np.sqrt(square / (1 - _MEMORY**step) + 1e-16)
            parameters += min(1, 2 * (steps + 1 - step) / steps) * rates * move
        return parameters

    def _error(self, kernel: Covariance, rows: Floats, responses: Floats, weights: Floats) -> tuple[float, Floats]:
        """The mean squared leave-one-out error of a batch, and its gradient with respect to the parameters."""
        rows = rows - rows.mean(axis=0)
        points = as_points(kernel.transform(rows))
        inverse = cholesky.solve(kernel.factorised(points, weights), np.eye(len(rows), dtype=np.float32).T).T
        dual, diagonal = inverse @ responses, inverse.diagonal()[:, None]
        errors = dual / diagonal
        pulls = errors / diagonal * (weights[:, None] / responses.size).astype(np.float32)
        spread = inverse * np.sqrt(2 * (pulls * errors).sum(axis=1))
        left, right = np.hstack([dual, moved := inverse @ pulls]), np.hstack([moved, dual])
        squares = squared_distances(points, points)
        padded = np.zeros_like(squares)
        by_pair = np.subtract(spread @ spread.T, left @ right.T, out=padded[:, : len(rows)])
        by_noise = kernel.noise * (by_pair.diagonal() / weights).sum()
        by_shape = chain_rule(squares, padded, *kernel.shape)
        by_point = 4 * (points.rows * by_pair.sum(axis=1, keepdims=True) - by_pair @ points.rows)
        scaled, by_mixing = rows * kernel.scales, np.empty(0)
        if kernel.mixing is not None:
            by_mixing, by_point = (scaled.T @ by_point).ravel(), by_point + by_point @ kernel.mixing.T
        by_scale = (scaled * by_point).sum(axis=0)
        constants = by_scale.sum(), *by_shape, by_noise
        gradient = np.concatenate([by_scale, np.bincount(self.groups, by_scale), constants, by_mixing])
        return float((pulls * dual).sum()), gradient


def _batch(rows: Floats, scales: Floats, random: np.random.Generator, *, local: bool) -> Ints:
    if len(rows) <= _BATCH:
        return np.arange(len(rows))
    if not local:
        return random.choice(len(rows), _BATCH, replace=False)
    pool = np.arange(random.integers(stride := len(rows) // _NEIGHBOURHOOD_POOL + 1), len(rows), stride)
    distances = np.square(rows[pool[0] :: stride] - rows[random.choice(pool)]) @ np.square(scales, dtype=np.float32)
    return pool[np.argpartition(distances, _BATCH)[:_BATCH]]
