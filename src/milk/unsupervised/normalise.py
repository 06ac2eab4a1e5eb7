"""Centring and standardising a matrix."""

from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_matrix, check_values, is_own_copy
from milk._core.options import check_count
from milk._numeric.statistics import ColumnStatistics, require_room_to_rescale
from milk._runtime.types import Floats

__all__ = ["center", "zscore"]


def zscore(features: Any, axis: int = 0, can_have_nans: bool = True, inplace: bool = False) -> Floats:
    """Shift and stretch each column to mean 0 and (population) standard deviation 1.

    Parameters
    ----------
    features : array-like
        A matrix, or a flat list.
    axis : int
        0 for each column, 1 for each row.
    can_have_nans : bool
        Whether NaN is skipped and kept, or refused.
    inplace : bool
        Whether to overwrite `features`, which must then be a writeable array of floats.

    Returns
    -------
    ndarray
        Of the same shape. A constant column becomes 0.

    Examples
    --------
    >>> zscore([2, np.nan, 6])
    array([-1., nan,  1.])
    """
    return _normalise(features, axis, can_have_nans, inplace, with_std=True)[0]


def center(features: Any, axis: int = 0, *, can_have_nans: bool = True, inplace: bool = False) -> tuple[Floats, Floats]:
    """Subtract each column's mean. The arguments are those of `zscore`.

    Returns
    -------
    centred : ndarray
    mean : ndarray

    Examples
    --------
    >>> centred, mean = center([[1, 10], [3, 30]])
    >>> centred.tolist(), mean.tolist()
    ([[-1.0, -10.0], [1.0, 10.0]], [2.0, 20.0])
    """
    return _normalise(features, axis, can_have_nans, inplace, with_std=False)


def _normalise(features: Any, axis: int, can_have_nans: bool, inplace: bool, with_std: bool) -> tuple[Floats, Floats]:
    if inplace:
        _check_writeable(features)
    array = as_floats(features, "features", keep_order=True)
    matrix = as_matrix(array, "features", allow="anything", keep_order=True)
    by_row = check_count("axis", axis, least=-array.ndim, most=array.ndim - 1) % array.ndim == 1
    if not (overwrite := inplace or is_own_copy(array, features)):
        require_room_to_rescale(matrix, "features")
    statistics = ColumnStatistics.of(matrix.T if by_row else matrix, allow="anything")
    if statistics.count.sum() < matrix.size:
        check_values(matrix, "features", "nan" if can_have_nans else "finite")
    if with_std:
        statistics.check_deviation("features, transposed," if by_row else "features")
    rescaling = statistics.to_zscores(with_std=with_std)
    if inplace:  # an overflow must be found before anything is overwritten
        statistics.span(dtype=np.float64 if with_std else features.dtype)
    result = rescaling.apply(matrix.T if by_row else matrix, inplace=overwrite)
    result = (result.T if by_row else result).reshape(array.shape)
    if inplace and array is not features:
        features[...] = result
    return features if inplace else result, statistics.mean


def _check_writeable(features: Any) -> None:
    cure = "Leave inplace=False to get a new array."
    if not isinstance(features, np.ndarray) or features.dtype.kind != "f":
        given = f"an array of {features.dtype}" if isinstance(features, np.ndarray) else type(features).__name__
        raise TypeError(f"inplace=True needs features to be a NumPy array of floats, not {given}. {cure}")
    if not features.flags.writeable:
        raise ValueError(f"inplace=True cannot change features, which is read-only. {cure}")
