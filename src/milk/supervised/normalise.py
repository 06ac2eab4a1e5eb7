"""Pipeline steps that clean and scale features, and labels as codes."""

from typing import Any, ClassVar

import numpy as np

from milk._core.data import TrainingSet
from milk._core.input_loops import has_nonfinite
from milk._core.inputs import Allowed, Rows
from milk._core.labels import encode, encode_sets
from milk._core.learner import Learner
from milk._core.model import MatrixModel
from milk._core.record import record
from milk._core.soundness import check_array
from milk._numeric.statistics import ColumnStatistics, Rescaling
from milk._runtime.types import Array, Floats

__all__ = ["chkfinite", "interval_normalise", "normaliselabels", "zscore_normalise"]


def normaliselabels(labels: Any, multi_label: bool = False) -> tuple[Array, list[Any]]:
    """Number the distinct labels from 0, in sorted order.

    Parameters
    ----------
    labels : iterable
        One label a row or, with `multi_label`, a collection of labels a row.
    multi_label : bool

    Returns
    -------
    normalised : ndarray
        Each row's number or, with `multi_label`, a boolean matrix with a column for each label.
    names : list
        The label for which each number, or column, stands.

    Examples
    --------
    >>> normaliselabels(["dog", "cat", "dog"])
    (array([1, 0, 1]), ['cat', 'dog'])
    >>> normaliselabels([["a", "b"], ["b"]], multi_label=True)[0].tolist()
    [[True, True], [False, True]]
    """
    normalised, classes = encode_sets(labels) if multi_label else encode(labels)
    return normalised, classes.tolist()


@record
class _ColumnStep(Learner):
    def _needs_labels(self) -> bool:
        return False


@record
class chkfinite(_ColumnStep):
    """Replace NaN and infinity with the mean of the column's finite training values, or 0 if it has none.

    Examples
    --------
    >>> chkfinite().train([[1.0, np.nan], [3.0, np.inf]]).apply([np.nan, np.nan])
    array([2., 0.])
    """

    _allow: ClassVar[Allowed] = "anything"

    def _fit(self, data: TrainingSet) -> FillModel:
        statistics = ColumnStatistics.of(data.features, allow="anything")
        return FillModel(np.where(statistics.count, statistics.mean, 0.0), width=data.features.shape[1])


@record
class interval_normalise(_ColumnStep):
    """Map each column's training range to [-1, 1]. A column that was constant becomes 0.

    Examples
    --------
    >>> interval_normalise().train([[0, 5], [10, 5]]).apply([7.5, 6])
    array([0.5, 0. ])
    """

    def _fit(self, data: TrainingSet) -> RescalingModel:
        statistics = ColumnStatistics.of(data.features, allow="anything", moments=False)
        reach = (~statistics.constant).astype(float)
        return RescalingModel(statistics.to_range(-reach, reach), width=len(reach))


@record
class zscore_normalise(_ColumnStep):
    """Subtract each column's training mean, and divide by its standard deviation unless that is 0.

    Examples
    --------
    >>> zscore_normalise().train([[0, 5], [10, 5]]).apply([15, 5])
    array([2., 0.])
    """

    def _fit(self, data: TrainingSet) -> RescalingModel:
        statistics = ColumnStatistics.of(data.features, allow="anything")
        statistics.check_deviation()
        return RescalingModel(statistics.to_zscores(), width=data.features.shape[1])


@record
class FillModel(MatrixModel):
    """Puts each column's entry of `fill` in place of NaN and infinity."""

    _allow: ClassVar[Allowed] = "anything"

    fill: Floats

    def _check(self) -> None:
        super()._check()
        check_array("fill", self.fill, self.width)

    def _outputs(self, rows: Rows) -> Any:
        filled = rows.copy()
        if has_nonfinite(filled.ravel(), True):
            np.copyto(filled, self.fill, where=~np.isfinite(filled))
        return filled


@record
class RescalingModel(MatrixModel):
    """Shifts and stretches each column."""

    rescaling: Rescaling

    def _check(self) -> None:
        super()._check()
        check_array("terms", self.rescaling.terms, 4, self.width)

    def _outputs(self, rows: Rows) -> Any:
        return self.rescaling.apply(rows)
