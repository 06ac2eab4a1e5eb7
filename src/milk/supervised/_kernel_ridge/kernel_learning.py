"""Learning the kernel, by lowering the leave-one-out error of small batches of rows with Adam.

Batches are drawn at random and from one neighbourhood in turn, so that both the broad shape of the target and its fine
detail are seen. The cost does not grow with the number of rows. The marginal likelihood does worse than this error,
since it takes the noise to be Gaussian and the same everywhere.
"""

import numpy as np

from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge.examples import Examples
from milk.supervised._kernel_ridge.kernel_space import KernelSpace
from milk.supervised._kernel_ridge.leave_out import leave_out_error

_BATCH = 256
_RATE = 0.25
_MIXING_RATE = 0.5  # as a share of that
_MOMENTUM, _MEMORY = 0.6, 0.95
_SCALE_PRECISION, _CONSTANT_PRECISION, _MIXING_PRECISION = 2.5, 0.1, 30.0  # of the parameters' Gaussian priors
_SEARCHED_CELLS, _LEAST_SEARCHED_ROWS = 2**18, 2000  # among which a neighbourhood is found


def learn_parameters(space: KernelSpace, examples: Examples, steps: int, random: np.random.Generator) -> Floats:
    """The parameters of a good kernel."""
    examples = examples._replace(responses=examples.responses - examples.responses.mean(axis=0))
    precisions, rates = _precisions(space) / len(examples.rows), _RATE * _rates(space)
    parameters = np.zeros(len(rates))
    adam, typical_error = _Adam(len(rates), space.mixing_part), 0.0
    for step in range(1, steps + 1):
        checkpoint()
        kernel = space.kernel(parameters)
        batch = _batch(examples.rows, kernel.scales, random, local=step % 2 == 0)
        error, gradient = leave_out_error(kernel, examples.take(batch))
        typical_error += max(0.2, 1 / step) * (error - typical_error)
        slope = space.gradient(gradient) / (2 * typical_error + 1e-12) + precisions * parameters
        slowing = min(1, 2 * (steps + 1 - step) / steps)
        parameters -= slowing * rates * adam.direction(slope)
    return parameters


def _precisions(space: KernelSpace) -> Floats:
    return space.vector(_SCALE_PRECISION, _SCALE_PRECISION, _CONSTANT_PRECISION, _CONSTANT_PRECISION, _MIXING_PRECISION)


def _rates(space: KernelSpace) -> Floats:
    """A column has a scale of its own only if its source has several others, as a category's indicators do."""
    has_own_scale = np.bincount(space.sources)[space.sources] > 2
    return space.vector(has_own_scale, 1, 1, 1, _MIXING_RATE / np.sqrt(len(space.sources)))


class _Adam:
    """Kingma and Ba's running means. The parameters in `tied` share one step size, so the weak ones hardly move."""

    def __init__(self, size: int, tied: slice) -> None:
        self.mean, self.square, self.tied, self.steps = np.zeros(size), np.zeros(size), tied, 0

    def direction(self, slope: Floats) -> Floats:
        squares = np.square(slope)
        if squares[self.tied].size:
            squares[self.tied] = squares[self.tied].mean()
        self.steps += 1
        self.mean += (1 - _MOMENTUM) * (slope - self.mean)
        self.square += (1 - _MEMORY) * (squares - self.square)
        mean, square = self.mean / (1 - _MOMENTUM**self.steps), self.square / (1 - _MEMORY**self.steps)
        direction: Floats = mean / np.sqrt(square + 1e-16)
        return direction


def _batch(rows: Floats, scales: Floats, random: np.random.Generator, *, local: bool) -> Ints:
    if len(rows) <= _BATCH:
        return np.arange(len(rows))
    if not local:
        return random.choice(len(rows), _BATCH, replace=False)
    stride = max(min(rows.size // _SEARCHED_CELLS, len(rows) // _LEAST_SEARCHED_ROWS), 1)
    first = random.integers(stride)
    searched = rows[first::stride]
    distances = np.square(searched - random.choice(searched)) @ np.square(scales, dtype=np.float32)
    nearest: Ints = first + stride * np.argpartition(distances, _BATCH)[:_BATCH]
    return nearest
