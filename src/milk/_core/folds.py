"""Dealing rows into cross-validation folds."""

import numpy as np

from milk._kernels.types import Ints


def assign_folds(codes: Ints, nfolds: int, origins: Ints | None = None) -> Ints:
    """Each row's fold: stratified, deterministic, and never parting an origin.

    There are `nfolds` folds, or one for each row or origin if those are fewer. None is empty.
    """
    if origins is not None:
        return np.unique(origins, return_inverse=True)[1] % nfolds
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % nfolds
    return folds
