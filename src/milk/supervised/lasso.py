"""The lasso: least squares with a penalty that sets coefficients to zero. Here, samples are columns.

For features X (p×n) and outputs Y (q×n), it finds the B (q×p) that minimises ‖Y - BX‖² / 2n + λ‖B‖₁.
"""

import sys
from dataclasses import KW_ONLY, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_floats, as_matrix
from milk._core.learner import Learner
from milk._core.model import Regressor
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._core.soundness import check_array, require
from milk._core.targets import Numbers
from milk._runtime.types import Floats
from milk.supervised._linear.lasso_path import Stopping
from milk.supervised._linear.lasso_problem import Problem
from milk.supervised._linear.linear_model import linear_outputs

__all__ = ["lasso", "lasso_learner", "lasso_model_walk", "lasso_walk"]

MAX_ITER = 1024
TOL = 1e-5


def lasso(
    X: Any, Y: Any, B: Any = None, lam: float = 1.0, max_iter: int | None = MAX_ITER, tol: float | None = TOL
) -> Floats:
    """The B that minimises ‖Y - BX‖² / 2n + λ‖B‖₁. There is no intercept; `lasso_learner` has one.

    Parameters
    ----------
    X : array-like, p × n
        A feature a row, and **a sample a column**.
    Y : array-like, q × n, or flat for one output
        NaN is a missing value: it adds nothing to the loss, and n still counts its sample.
    B : array-like, optional
        A guess to start from. It is not changed.
    lam : float
        λ. A larger one leaves fewer features in use.
    max_iter : int
        The most sweeps over the coefficients, for λ and for each larger one by way of which it is reached.
    tol : float
        How far the optimality conditions may be broken, as a share of λ.

    Returns
    -------
    B : ndarray, q × p, or flat if Y is

    Examples
    --------
    >>> X = [[1, -1, 1, -1], [1, 1, -1, -1]]
    >>> lasso(X, [3.1, -2.9, 2.9, -3.1], lam=0.5).round(6)
    array([2.5, 0. ])
    """
    lams, stopping = np.array([check_number("lam", lam, least=0)]), _stopping(tol, max_iter)
    problem = Problem(X, Y)
    betas: Floats = problem.solve(lams, B, stopping)[0][0].astype(problem.dtype, copy=False)
    return betas


def lasso_walk(
    X: Any,
    Y: Any,
    B: Any = None,
    nr_steps: int = 64,
    start: float | None = None,
    step: float = 0.9,
    tol: float | None = None,
    return_lams: bool = False,
    *,
    max_iter: int = MAX_ITER,
) -> Any:
    """`lasso` for each λ of a falling sequence, which costs little more than its last λ alone.

    Parameters
    ----------
    X, Y, B, tol, max_iter
        As for `lasso`. Samples are columns.
    nr_steps : int
        How many values of λ.
    start : float, optional
        The first λ. By default, the smallest that gives B = 0.
    step : float
        Each λ as a share of the one before.
    return_lams : bool
        Whether to give the values of λ too.

    Returns
    -------
    Bs : ndarray
        Each λ's B, along a new first axis.
    lams : ndarray
        If asked for.

    Examples
    --------
    >>> X = [[1, -1, 1, -1], [1, 1, -1, -1]]
    >>> Bs, lams = lasso_walk(X, [5, -3, 3, -5], nr_steps=3, step=0.25, return_lams=True)
    >>> Bs.round(6).tolist(), lams.tolist()
    ([[0.0, 0.0], [3.0, 0.0], [3.75, 0.75]], [4.0, 1.0, 0.25])
    """
    problem = Problem(X, Y)
    lams = _lams(problem, nr_steps, start, step)
    betas = problem.solve(lams, B, _stopping(tol, max_iter))[0].astype(problem.dtype, copy=False)
    return (betas, lams) if return_lams else betas


def lasso_model_walk(
    X: Any,
    Y: Any,
    B: Any = None,
    nr_steps: int = 64,
    start: float | None = None,
    step: float = 0.9,
    tol: float | None = None,
    return_lams: bool = False,
    *,
    max_iter: int = MAX_ITER,
) -> Any:
    """`lasso_walk`, giving a list of the models that `lasso_learner` would, each with its intercept.

    >>> models = lasso_model_walk([[0, 1, 2, 3]], [10, 12, 14, 16], nr_steps=2, step=0.5)
    >>> [round(model.apply([3]), 6) for model in models]
    [13.0, 14.5]
    """
    problem = Problem(X, Y, intercept=True)
    lams = _lams(problem, nr_steps, start, step)
    models = list(map(LassoModel, *problem.solve(lams, B, _stopping(tol, max_iter)), strict=True))
    return (models, lams) if return_lams else models


@record
class lasso_learner(Learner):
    """`lasso` with an intercept, as a regressor.

    Its own `train` takes **samples as columns**, as `lasso` does. Anything that holds it, such as `ctransforms`,
    `gridsearch` or `held_out`, takes samples as rows, and one output.

    >>> model = lasso_learner(lam=0.25).train([[0, 1, 2, 3]], [10, 12, 14, 16])
    >>> model.betas.round(6), round(model.apply([4]), 6)
    (array([1.8]), 17.5)
    >>> from milk.supervised.classifier import ctransforms
    >>> round(ctransforms(lasso_learner(lam=0.25)).train([[0], [1], [2], [3]], [10, 12, 14, 16]).apply([4]), 6)
    17.5
    """

    _target = Numbers

    lam: float = 1.0
    _: KW_ONLY
    max_iter: int = MAX_ITER
    tol: float = TOL

    def train(
        self,
        features: Any,
        labels: Any = None,
        *,
        weights: Any = None,
        origins: Any = None,
        times: Any = None,
        normalisedlabels: bool = False,
    ) -> LassoModel:
        """Learn from `lasso`'s X and Y. `weights` has one entry a sample; `origins` and `times` have no effect."""
        self._check()
        if labels is None:
            raise ValueError("labels is None, but lasso_learner needs the outputs Y.")
        return self._solve(features, labels, weights)

    def _check(self) -> None:
        check_number("lam", self.lam, least=0)
        _stopping(self.tol, self.max_iter)

    def _fit(self, data: TrainingSet) -> LassoModel:
        return replace(self._solve(data.features.T, data.values, data.weights), takes_columns=False)

    def _solve(self, X: Any, Y: Any, weights: Any) -> LassoModel:
        problem = Problem(X, Y, intercept=True, weights=weights)
        betas, intercepts = problem.solve(np.array([float(self.lam)]), None, _stopping(self.tol, self.max_iter))
        return LassoModel(betas[0], intercepts[0])


@record
class LassoModel(Regressor):
    """Predicts `betas @ x + mean`, so `mean` is the intercept. Like any model's, `apply_many` takes rows."""

    betas: Floats
    mean: Any
    takes_columns: bool = field(default=True, kw_only=True, repr=False)
    """Whether it was trained on samples as columns, which `apply` then takes too."""

    def _check(self) -> None:
        check_array("betas", self._terms[0], None, None)
        check_array("mean", self._terms[1], len(self._terms[0]))
        require(self.betas.ndim, "betas must have an entry for each feature")

    def apply(self, row: Any) -> Any:
        """The outputs for one sample, or for a matrix whose samples are columns, in the layout of Y."""
        if not self.takes_columns:
            return super().apply(row)
        samples = as_floats(row, "features")
        return self.apply_many(samples.T).T if samples.ndim == 2 else super().apply(samples)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        return np.atleast_2d(self.betas), np.atleast_1d(self.mean)

    def _read(self, rows: Any) -> Rows:
        return as_matrix(rows, "features", columns=self.betas.shape[-1])

    def _values(self, rows: Rows) -> Floats:
        return linear_outputs(rows, *self._terms)[:, 0]

    def _outputs(self, rows: Rows) -> Any:
        outputs = linear_outputs(rows, *self._terms).astype(rows.dtype, copy=False)
        return outputs[:, 0] if self.betas.ndim == 1 else outputs


def _stopping(tol: float | None, max_iter: int | None) -> Stopping:
    return Stopping(
        TOL if tol is None else check_number("tol", tol, least=0),
        MAX_ITER if max_iter is None else check_count("max_iter", max_iter),
    )


def _lams(problem: Problem, nr_steps: int, start: float | None, step: float) -> Floats:
    problem.require_room(check_count("nr_steps", nr_steps, most=sys.maxsize))
    shares = check_number("step", step, above=0, most=1) ** np.arange(nr_steps)
    return shares * (problem.largest_lam() if start is None else check_number("start", start, least=0))
