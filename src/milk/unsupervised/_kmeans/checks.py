"""Checks of the arguments that every form of k-means takes."""

from typing import Any

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_count
from milk._runtime.types import Floats


def wanted_results(assignments: bool, centroids: bool) -> Any:
    """The index that picks what the caller wants from (assignments, centroids)."""
    if not (assignments or centroids):
        raise ValueError("return_assignments and return_centroids are both false, which leaves nothing to return.")
    return slice(None) if assignments and centroids else 0 if assignments else 1


def check_k(k: Any, rows: int) -> int:
    """The number of clusters, which must not exceed the number of rows."""
    if (count := check_count("k", k)) > rows:
        raise ValueError(f"k is {k}, but fmatrix has only {rows} rows. Ask for fewer clusters.")
    return count


def read_start(centroids: Any, k: int, matrix: Floats) -> Floats:
    """The starting centroids, in the precision of `matrix`."""
    start, limit = as_matrix(centroids, "centroids", columns=matrix.shape[1]), np.finfo(matrix.dtype).max
    if len(start) != k:
        raise ValueError(f"centroids has {len(start)} rows, but k is {k}: give one for each cluster.")
    return start if start.dtype == matrix.dtype else start.astype(np.float64).clip(-limit, limit).astype(matrix.dtype)
