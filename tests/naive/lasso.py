"""The lasso's objective and optimality conditions, as the textbook gives them."""

import numpy as np


def residuals(X, Y, B):
    return np.nan_to_num(Y - B @ X)


def objective(X, Y, B, lam):
    return np.square(residuals(X, Y, B)).sum() / (2 * X.shape[1]) + lam * abs(B).sum()


def breach(X, Y, B, lam):
    """How far B is from optimal, as a share of λ."""
    pulls = residuals(X, Y, B) @ X.T / X.shape[1]
    return np.where(B != 0, abs(pulls - lam * np.sign(B)), abs(pulls) - lam).max() / lam
