"""A 95% interval for a cross-validated accuracy."""

import numpy as np

from milk._runtime.types import Bools, Floats, Ints

FOLD_OVERLAP = 1.5
"""Folds share training rows, so their errors are correlated, and the variance is larger than for a fresh test set
(Bates, Hastie and Tibshirani, 2024). This allowance is checked by `benchmarks/coverage.py`."""


def accuracy_interval(correct: Bools, groups: Ints | None = None, weights: Floats | None = None) -> list[float]:
    """Wilson's interval for the weighted share of `correct`, at the number of rows that they are worth.

    With groups, that number comes from resampling them: each is left out in turn (the jackknife), and the
    variance found is matched to a binomial's (Korn and Graubard, 1998). If every row is right, there is no
    variance to go by, and each group counts as one row.

    >>> [round(bound, 2) for bound in accuracy_interval(np.arange(100) < 90)]
    [0.8, 0.95]
    """
    from scipy.special import stdtrit

    weights = np.ones(len(correct)) if weights is None else weights
    groups = np.arange(len(correct)) if groups is None else groups
    sizes, hits = np.bincount(groups, weights), np.bincount(groups, weights * correct)
    share = hits.sum() / sizes.sum()
    if correct.all() or not correct.any():
        worth = float(sizes.sum() ** 2 / (sizes**2).sum())
    else:
        variance = (len(sizes) - 1) * np.var((hits.sum() - hits) / (sizes.sum() - sizes))
        worth = float(min(share * (1 - share) / max(variance, 1e-300), weights.sum() ** 2 / (weights**2).sum()))
    spread = stdtrit(len(sizes) - 1, 0.975) ** 2 * FOLD_OVERLAP / worth
    centre, reach = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = (centre - reach) / (1 + spread), (centre + reach) / (1 + spread)
    return [float(np.clip(low, 0, share)), float(np.clip(high, share, 1))]
