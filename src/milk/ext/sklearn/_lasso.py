"""The lasso as a scikit-learn regressor."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from milk._core.inputs import as_floats, check_length, check_values
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._runtime.types import Floats
from milk.ext.sklearn._base import Estimator
from milk.supervised._linear.lasso_path import Stopping
from milk.supervised._linear.lasso_problem import Problem
from milk.supervised.lasso import LassoModel


@record
class Lasso(MultiOutputMixin, RegressorMixin, Estimator):
    """`lasso`, with samples as rows.

    Parameters
    ----------
    alpha, fit_intercept, warm_start
        As in scikit-learn.
    max_iter : int
        The most sweeps over the coefficients.
    tol : float
        How far the optimality conditions may be broken, as a share of `alpha`.
    precompute, copy_X, selection, random_state
        They have no effect. `X` is never changed.
    positive : bool
        It must be false.

    Examples
    --------
    >>> Lasso(0.25).fit([[0], [1], [2], [3]], [10, 12, 14, 16]).coef_.round(6)
    array([1.8])
    """

    _only_default = ("positive",)

    alpha: float = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    precompute: Any = False
    copy_X: bool = True
    max_iter: int = 1000
    tol: float = 1e-4
    warm_start: bool = False
    positive: bool = False
    random_state: Any = None
    selection: str = "cyclic"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find `coef_` and `intercept_`. `y` may have a column for each of several outputs."""
        self._require("fit_intercept", True, False)
        self._require("warm_start", False, True)
        self._require_target(y)
        start = self.__dict__.pop("coef_", None)
        X, y = self._training_matrix(X), as_floats(y, "y")
        check_length("y", y, len(X))
        check_values(y, "y")
        alphas = np.array([check_number("alpha", self.alpha, least=0)])
        max_iter = check_count("max_iter", self.max_iter)
        stopping = Stopping(check_number("tol", self.tol, least=0), max_iter, total_sweeps=max_iter)
        with self._fitting():
            outputs = y.ravel() if y.size == len(y) else y.T
            problem = Problem(X.T, outputs, intercept=self.fit_intercept, weights=sample_weight)
            coefs, intercepts = problem.solve(alphas, start if self.warm_start else None, stopping)
        self.n_iter_ = max(*problem.sweeps_made, 1)
        self.coef_, self.intercept_ = coefs[0].astype(X.dtype, copy=False), intercepts.astype(X.dtype, copy=False)[0]
        return self

    def predict(self, X: Any) -> Floats:
        """The outputs for each row."""
        matrix = self._matrix(X)
        model = LassoModel(self.coef_.astype(float, copy=False), np.float64(self.intercept_))
        with self._threads():
            return np.asarray(model.apply_many(matrix))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")
