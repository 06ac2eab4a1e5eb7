"""Logistic regression.

It minimises Σ weight·log(1 + exp(-side·margin)) + alpha/2·‖coefficients‖².

The solver is L-BFGS (Nocedal, 1980), preconditioned by the exact Hessian, which makes training about twice as fast as
with SciPy's L-BFGS-B. The Hessian is computed again when progress slows and the steps since the last one have cost
as much as a new one. On a small table that is every step, which is Newton's method; on a very wide one it is never.

A table with few rows and many columns is first solved in the span of its rows, where the optimum lies. A very long
table starts from the optimum of a sample.
"""

import collections
import functools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows
from milk._core.learner import Learner
from milk._core.model import ProbabilisticClassifier
from milk._core.options import check_number
from milk._core.record import record
from milk._numeric.linalg.products import gram, times
from milk._runtime.errors import ConvergenceWarning, held_warnings, warn
from milk._runtime.threads import checkpoint, parallel_spans, serial_blas
from milk._runtime.types import Array, Floats
from milk.supervised._linear.linear_model import LinearClassifier, Standardised
from milk.supervised._linear.linear_model_loops import TILE, logistic_pass, weigh_rows

__all__ = ["logistic_learner"]

_TOLERANCE = 1e-7  # the fall in the mean loss that is not worth another step
_MAX_STEPS = 1000
_MEMORY = 12
_DAMPING = 0.003  # times the gradient's length, added to a Hessian to limit steps in flat directions
_FEW_ROWS = 400  # up to which their Gram matrix costs less than the steps that it saves
_MANY_ROWS = 30_000  # from which a sample's optimum saves more steps than it costs
_STRIDE = 17  # between the rows of that sample: a prime, which few patterns in a table share
_FAST_ENOUGH = 0.3  # a step that shrinks the gradient to this share shows that no new Hessian is needed

type _Solve = Callable[[Floats], Floats]
type _History = collections.deque[tuple[Floats, Floats]]


@record
class logistic_learner(Learner):
    """Logistic regression for two classes. The model's `apply` gives the probability of the larger label.

    The model also has `coefficients`, `intercept` and `probabilities(rows)`.

    Parameters
    ----------
    alpha : float
        The L2 penalty: alpha/2 times the squared coefficients, but not the intercept, is added to the summed
        log loss. scikit-learn's `C` is 1/alpha. With no penalty, classes that a theta can part have no best
        fit, and training stops once the loss is negligible.

    Examples
    --------
    >>> model = logistic_learner().train([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1])
    >>> model.apply_many([0, 1]).round(3)
    array([0.25, 0.75])
    """

    alpha: float = 0.0

    def _check(self) -> None:
        check_number("alpha", self.alpha, least=0)

    def _fit(self, data: TrainingSet) -> LogisticModel:
        data.require_two_classes(self)
        problem = Standardised(data)
        rows, scale = problem.rows, problem.statistics.scale
        with np.errstate(over="ignore"):
            loss = _Loss(rows, problem.signed_weights, self.alpha / problem.total / scale / scale)
        with serial_blas():
            coefficients, intercept = problem.in_callers_units(_minimise(loss, _warm_start(loss)))
        return LogisticModel(data.classes, coefficients, intercept, width=len(coefficients))


@record
class LogisticModel(LinearClassifier, ProbabilisticClassifier):
    """Its margin is the log odds of the larger label."""

    def _outputs(self, rows: Rows) -> Any:
        return _expit()(self._margins(rows))

    def _probabilities(self, rows: Rows) -> Floats:
        return _expit()(self._margins(rows)[:, None] * [-1, 1])


@functools.cache
def _expit() -> Callable[[Floats], Floats]:
    from scipy.special import expit

    return expit


class _Loss:
    """The objective on z-scores, divided by the total weight."""

    def __init__(self, rows: Floats, signed_weights: Floats, penalties: Floats) -> None:
        self.rows, self.signed_weights, self.curvatures = rows, signed_weights, np.empty(len(rows))
        self.penalties = np.append(np.minimum(penalties, 1e100), 0)

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""

        def part(start: int, stop: int) -> tuple[float, Floats]:
            rows, signed_weights, curvatures = (
                each[start:stop] for each in (self.rows, self.signed_weights, self.curvatures)
            )
            gradient = np.zeros(len(theta))
            return logistic_pass(rows, signed_weights, theta, gradient, curvatures, np.empty((2, TILE))), gradient

        values, gradients = zip(*parallel_spans(part, len(self.rows), 12 * len(theta) + 150), strict=True)
        penalty_gradient = self.penalties * theta
        return sum(values) + penalty_gradient @ theta / 2, sum(gradients, penalty_gradient)

    def hessian_cost(self) -> int:
        """About how many gradients take as long as one Hessian, by their nanoseconds on one machine."""
        rows, columns = len(self.rows), len(self.penalties)
        hessian = rows * columns * (2.5 + columns / 45) + columns**3 / 50
        return math.ceil(hessian / (rows * (0.7 * columns + 10) + 1e5))

    def inverse_diagonal(self, history: _History) -> _Solve:
        """Division by a guess at the Hessian, in which every column has the curvature met in the last step."""
        if history:
            step, change = history[-1]
            unpenalised = change - self.penalties * step
            diagonal = self.penalties + (unpenalised @ unpenalised + 1e-300) / (abs(unpenalised @ step) + 1e-300)
            diagonal[-1] = self.curvatures.sum() + 1e-30
        else:  # at the start, the mean of the eigenvalues that are not zero
            diagonal = self.penalties + max(len(self.penalties) / len(self.rows), 1) / 4
        return lambda vector: vector / diagonal

    @cached_property
    def _weighed(self) -> Floats:
        return np.empty((len(self.rows), len(self.penalties)))

    def inverse_hessian(self, damping: float) -> _Solve:
        """Division by the Hessian at the last `theta`. A slight ridge copes with dependent columns."""
        from scipy.linalg.lapack import dpotrf, dpotrs

        weighed = self._weighed
        parallel_spans(
            lambda start, stop: weigh_rows(self.rows[start:stop], self.curvatures[start:stop], weighed[start:stop]),
            len(weighed),
            12 * weighed.shape[1],
        )
        hessian: Array = gram(weighed.T)
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-10) + self.penalties + damping + 1e-30)
        factor = dpotrf(hessian.T, overwrite_a=True)[0]
        return lambda vector: dpotrs(factor, np.asarray(vector, np.float64))[0]


def _warm_start(loss: _Loss) -> Floats | None:
    """Parameters near the optimum, if the table's shape offers a cheap way to one."""
    rows, columns = loss.rows.shape
    if rows <= min(_FEW_ROWS, columns / 8):
        return _solved_in_span(loss)
    return _solved_on_sample(loss) if rows >= max(_MANY_ROWS, 50 * _STRIDE * columns) else None


def _solved_on_sample(loss: _Loss) -> Floats | None:
    """The optimum for some of the rows, unless it fits as many others far worse, as when a rare class misleads it."""
    sample, others = (
        _Loss(loss.rows[first::_STRIDE].copy(), _STRIDE * loss.signed_weights[first::_STRIDE], loss.penalties[:-1])
        for first in (0, _STRIDE // 2)
    )
    with held_warnings():
        theta = _minimise(sample)
    return theta if others(theta)[0] < 1.5 * sample(theta)[0] else None


def _solved_in_span(loss: _Loss) -> Floats:
    """The optimum, but for rounding, from the principal components of the columns scaled to equal penalties."""
    penalties, count = loss.penalties[:-1] + 1e-200, len(loss.rows)
    factors = np.sqrt(penalties.min() / penalties)
    rows = loss.rows * factors
    squares, components = np.linalg.eigh(gram(rows))
    kept = squares > max(1e-10 * squares[-1], 1e-100)
    squares, components = squares[kept], components.compress(kept, axis=1) * math.sqrt(count)
    theta = _minimise(_Loss(components, loss.signed_weights, penalties.min() * count / squares))
    return np.append(factors * times(rows.T, components @ (theta[:-1] / squares)), theta[-1])


def _minimise(loss: _Loss, start: Floats | None = None) -> Floats:
    theta = np.zeros(len(loss.penalties)) if start is None else start
    history, cost = collections.deque[tuple[Floats, Floats]](maxlen=_MEMORY), loss.hessian_cost()
    value, gradient = loss(theta)
    solve, age, norm = None, 0, math.inf
    for _ in range(_MAX_STEPS):
        checkpoint()
        age, last_norm, norm = age + 1, norm, math.sqrt(gradient @ gradient)
        if cost == 1 or (age > cost and norm > _FAST_ENOUGH * last_norm):
            solve, age = loss.inverse_hessian(_DAMPING * norm * cost), 1  # a costly one is reused for longer
            history.clear()
        step = -_quasi_newton(gradient, history, solve or loss.inverse_diagonal(history))
        if -(gradient @ step) <= _TOLERANCE:
            return theta + step
        while not (trial := loss(theta + step))[0] <= value + 1e-4 * (gradient @ step):
            step /= 3
            if not -(gradient @ step) > 1e-6 * _TOLERANCE:
                return theta
        if step @ (change := trial[1] - gradient) > 0:
            history.append((step, change))
        theta, (value, gradient) = theta + step, trial
    warn(f"logistic_learner did not converge in {_MAX_STEPS} steps. Raise alpha.", ConvergenceWarning)
    return theta


def _quasi_newton(gradient: Floats, history: _History, solve: _Solve) -> Floats:
    """The two-loop recursion: `gradient` over a Hessian corrected to fit each past step and change of gradient."""
    direction, amounts = gradient, []
    for step, change in reversed(history):
        amounts.append(step @ direction / (step @ change))
        direction = direction - amounts[-1] * change
    direction = solve(direction)
    for step, change in history:
        direction += (amounts.pop() - change @ direction / (step @ change)) * step
    return direction
