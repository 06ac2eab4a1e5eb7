"""Scalers that learn each column's statistics from one table, and apply them to others."""

from typing import Any, ClassVar

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_count, check_number, check_pair
from milk._core.record import record
from milk._numeric.statistics import ColumnStatistics, Rescaling
from milk._runtime.types import Floats
from milk.preprocessing._containers import as_frame, frame_library
from milk.preprocessing._scaler_base import Scaler

__all__ = ["MinMaxScaler", "StandardScaler", "scale"]


@record
class StandardScaler(Scaler):
    """Shift and stretch each column to mean 0 and standard deviation 1. A constant column is only shifted.

    NaN is skipped and kept. A frame comes back as a frame, its columns matched by name.

    Parameters
    ----------
    with_mean, with_std : bool
        Whether to subtract the mean, and whether to divide by the standard deviation.
    copy : bool
        If false, a writeable NumPy array of floats is scaled in place.

    Attributes
    ----------
    mean_, var_ : ndarray
        Each column's mean and population variance.
    scale_ : ndarray
        What each column is divided by.

    Examples
    --------
    >>> StandardScaler().fit([[0, 10], [2, 30]]).transform([[3, 20]])
    array([[2., 0.]])
    """

    _moments: ClassVar[bool] = True

    with_mean: bool = True
    with_std: bool = True

    @property
    def mean_(self) -> Floats:
        return self._fitted.statistics.mean

    @property
    def var_(self) -> Floats:
        return np.square(self._fitted.statistics.deviation)

    @property
    def scale_(self) -> Floats:
        return self._fitted.rescaling.unit

    def _rescaling(self, statistics: ColumnStatistics) -> Rescaling:
        if self.with_std:
            statistics.check_deviation("X")
        return statistics.to_zscores(with_mean=self.with_mean, with_std=self.with_std)


@record
class MinMaxScaler(Scaler):
    """Map each column's range to `feature_range`. A constant column goes to its lower end.

    NaN is skipped and kept. A frame comes back as a frame, its columns matched by name.

    Parameters
    ----------
    feature_range : (float, float)
    clip : bool
        Whether to keep new values that lie outside the fitted range inside `feature_range`.
    copy : bool
        If false, a writeable NumPy array of floats is scaled in place.

    Attributes
    ----------
    data_min_, data_max_ : ndarray
        Each column's least and greatest value. `min_` and `max_` are other names for them.
    scale_ : ndarray
        What each column is multiplied by.

    Examples
    --------
    >>> MinMaxScaler().fit([[0, 10], [2, 30]]).transform([[3, 20]])
    array([[1.5, 0.5]])
    """

    _moments: ClassVar[bool] = False

    feature_range: tuple[float, float] = (0, 1)
    clip: bool = False

    @property
    def data_min_(self) -> Floats:
        return self._fitted.statistics.low

    @property
    def data_max_(self) -> Floats:
        return self._fitted.statistics.high

    @property
    def data_range_(self) -> Floats:
        return self.data_max_ - self.data_min_

    @property
    def scale_(self) -> Floats:
        _, unit, new_unit, _ = self._fitted.rescaling.terms
        factors: Floats = new_unit / unit
        return factors

    min_, max_ = data_min_, data_max_

    def _rescaling(self, statistics: ColumnStatistics) -> Rescaling:
        return statistics.to_range(*self._ends(), "X")

    def _clip(self, scaled: Floats) -> None:
        if self.clip:
            scaled.clip(*self._ends(), out=scaled)

    def _ends(self) -> tuple[float, float]:
        ends = check_pair("feature_range", self.feature_range, "(0, 1)")
        low, high = (check_number("Each end of feature_range", end) for end in ends)
        if not 0 < high - low < np.inf:
            raise ValueError(f"feature_range must be (low, high) with low below high, not {self.feature_range!r}.")
        return low, high


def scale(X: Any, *, axis: int = 0, with_mean: bool = True, with_std: bool = True, copy: bool = True) -> Any:
    """Shift and stretch each column to mean 0 and standard deviation 1, as `StandardScaler` does.

    Parameters
    ----------
    X : array-like
    axis : int
        0 for each column, 1 for each row.
    with_mean, with_std, copy : bool
        As for `StandardScaler`.

    Examples
    --------
    >>> scale([[1, 5], [3, 5]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """
    scaler = StandardScaler(with_mean, with_std, copy=copy).set_output(transform="default")
    if check_count("axis", axis, most=1, least=0) == 0:
        return scaler.fit_transform(X)
    rows = as_matrix(X, "X", allow="nan", keep_order=True)
    if np.ndim(X) == 1:
        raise ValueError("axis=1 scales each row of a table, but X is a flat list. Leave axis=0 to scale it.")
    scaler.copy = not scaler._may_overwrite(rows, X)
    scaled, library = scaler.fit_transform(rows.T).T, frame_library(X)
    return scaled if library is None else as_frame(scaled, library, X.columns, X)
