"""Learning the kernel, by climbing the marginal likelihood of small batches of rows with Adam.

Batches are drawn at random and from one neighbourhood in turn, so that both the broad shape of the target and its fine
detail are seen. The cost does not grow with the number of rows.
"""

from dataclasses import dataclass

import numpy as np

from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge import cholesky
from milk.supervised._kernel_ridge.covariance import Covariance, as_points, squared_distances
from milk.supervised._kernel_ridge.covariance_loops import chain_rule

BATCH = 256
STEPS = 30
RATE = 0.25
LOCAL = 2
MIXING_RATE = 0.5
_MOMENTUM, _MEMORY = 0.6, 0.95
_COLUMN_PRECISION = 0.5  # of the Gaussian priors on the log scale of a table's column, and of one of its indicators
_INDICATOR_PRECISION = 2.0
_MIXING_PRECISION = 30.0
_MOST_MIXED = 64  # columns
_ROWS_TO_MIX = 20  # for each column
_NEIGHBOURHOOD_POOL = 20_000
_START = np.log([0.5, 0.5, 1.0, 0.2])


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

    def per_parameter(self, columns: object, groups: object, constants: float, mixing: float) -> Floats:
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

    def learn(self, rows: Floats, responses: Floats, weights: Floats, random: np.random.Generator) -> Floats:
        """The parameters of a likely kernel for standardised `responses`."""
        precisions = self.per_parameter(_INDICATOR_PRECISION, _COLUMN_PRECISION, 0.1, _MIXING_PRECISION)
        has_siblings = np.bincount(self.groups)[self.groups] > 2
        rates = RATE * self.per_parameter(has_siblings, 1, 1, MIXING_RATE / np.sqrt(len(self.groups)))
        parameters, mean, square = np.zeros((3, len(rates)))
        for step in range(1, STEPS + 1):
            checkpoint()
            kernel = self.kernel(parameters)
            batch = _batch(rows, kernel.scales, random, local=step % LOCAL == 0)
            gradient = self._gradient(kernel, rows[batch], responses[batch], weights[batch]) * (len(rows) / len(batch))
            gradient -= precisions * parameters
            squares = gradient**2
            if self.mixed:  # one step size for the whole matrix, so that its weak entries hardly move
                squares[-(len(self.groups) ** 2) :] = squares[-(len(self.groups) ** 2) :].mean()
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (squares - square)
            move = mean / (1 - _MOMENTUM**step) / np.sqrt(square / (1 - _MEMORY**step) + 1e-8)
            parameters += min(1, 2 * (STEPS + 1 - step) / STEPS) * rates * move
        return parameters

    def _gradient(self, kernel: Covariance, rows: Floats, responses: Floats, weights: Floats) -> Floats:
        """Of the log marginal likelihood of a batch, averaged over the responses."""
        rows = rows - rows.mean(axis=0)
        points = as_points(kernel.transform(rows))
        inverse = cholesky.inverse(kernel.factorised(points, weights))
        dual, squares = inverse @ responses, squared_distances(points, points)
        padded = np.zeros_like(squares)
        by_pair = np.subtract(np.dot(dual, dual.T / dual.shape[1]), inverse, out=padded[:, : len(rows)])
        by_noise = kernel.noise * (by_pair.diagonal() / weights).sum()
        by_shape = chain_rule(squares, padded, *kernel.shape)
        by_point = 4 * (points.rows * by_pair.sum(axis=1, keepdims=True) - by_pair @ points.rows)
        scaled, by_mixing = rows * kernel.scales, np.empty(0)
        if kernel.mixing is not None:
            by_mixing, by_point = (scaled.T @ by_point).ravel(), by_point + by_point @ kernel.mixing.T
        by_scale = (scaled * by_point).sum(axis=0)
        constants = by_scale.sum(), *by_shape, by_noise
        return np.concatenate([by_scale, np.bincount(self.groups, by_scale), constants, by_mixing]) / 2


def _batch(rows: Floats, scales: Floats, random: np.random.Generator, *, local: bool) -> Ints:
    if len(rows) <= BATCH:
        return np.arange(len(rows))
    if not local:
        return random.choice(len(rows), BATCH, replace=False)
    pool = np.arange(random.integers(stride := len(rows) // _NEIGHBOURHOOD_POOL + 1), len(rows), stride)
    distances = np.square(rows[pool[0] :: stride] - rows[random.choice(pool)]) @ np.square(scales, dtype=np.float32)
    return pool[np.argpartition(distances, BATCH)[:BATCH]]
