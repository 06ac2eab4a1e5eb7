"""What the scalers share: fitting, transforming, data frames, and the methods that scikit-learn's pipelines call."""

import sys
from dataclasses import field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from milk._core.inputs import as_floats, as_matrix, check_values, column_names, is_own_copy, match_columns
from milk._core.options import check_choice
from milk._core.record import Record, record
from milk._numeric.statistics import ColumnStatistics, Rescaling, require_room_to_rescale
from milk._runtime.errors import warn
from milk._runtime.types import Array, Floats, Ints
from milk.preprocessing._containers import as_frame, frame_library


class NotFittedError(ValueError, AttributeError):
    """A scaler was used, or asked what it had learnt, before `fit`.

    If the program has imported scikit-learn, its `NotFittedError` is raised instead. That has the same bases.
    """


@record
class ScalerFit(Record):
    """What a scaler has learnt."""

    table: Floats
    rescaling: Rescaling
    names: tuple[str, ...] | None

    @cached_property
    def statistics(self) -> ColumnStatistics:
        return ColumnStatistics(self.table)

    def _check(self) -> None:
        if self.table.shape != (6, len(self.rescaling.unit)):
            raise ValueError("table does not have six statistics for each column")


@record
class Scaler(Record):
    """A subclass turns column statistics into a `_rescaling`. A fit that fails leaves the scaler as it was."""

    _moments: ClassVar[bool]

    copy: bool = field(default=True, kw_only=True, repr=False)
    _fit: ScalerFit | None = field(default=None, init=False, repr=False)
    _output: str | None = field(default=None, init=False, repr=False)

    def _check(self) -> None:
        self.set_output(transform=self._output)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`, and forget what came before. A flat list is one column, and `y` is ignored."""
        return self._learn(as_matrix(X, "X", allow="anything", keep_order=True), column_names(X))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X` as well as from all earlier ones."""
        if self._fit is None:
            return self.fit(X)
        matrix = self._as_rows(as_floats(self._matched(X), "X", keep_order=True))
        return self._learn(matrix, self._fit.names, self._fit.statistics) if len(matrix) else self

    def transform(self, X: Any) -> Any:
        """Scale `X`. A flat list is one row, unless the scaler has only one column."""
        X = self._matched(X)
        return self._rescaled(as_floats(X, "X", keep_order=True), X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, and then `transform`."""
        array = as_floats(X, "X", keep_order=True)
        if not self._may_overwrite(array, X):
            require_room_to_rescale(array, "X")
        self._learn(as_matrix(array, "X", allow="anything", keep_order=True), column_names(X))
        return self._rescaled(array, X)

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`."""
        X = self._matched(X)
        return self._rescaled(as_floats(X, "X", keep_order=True), X, inverse=True)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.statistics.low)

    @property
    def n_samples_seen_(self) -> int | Ints:
        """How many rows were learnt from or, where NaN makes that differ, how many in each column."""
        counts = self._fitted.statistics.count.astype(np.int64)
        return int(counts[0]) if (counts == counts[0]).all() else counts

    @property
    def feature_names_in_(self) -> Array:
        if self._fitted.names is None:
            raise AttributeError("feature_names_in_ needs a fit on a frame with named columns.")
        return np.array(self._fitted.names, object)

    # The methods that scikit-learn's pipelines call.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    def set_params(self, **params: Any) -> Self:
        """Set some of the constructor's arguments, for the next `fit`."""
        for name in params:
            check_choice(f"A parameter of {type(self).__name__}", name, self.get_params())
        vars(self).update(params)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns, which are x0, x1, ... if they have none."""
        known, width = self._fitted.names, self.n_features_in_
        if input_features is None:
            return np.array(known or [f"x{column}" for column in range(width)], object)
        if len(input_features) != width or known not in (None, tuple(input_features)):
            raise ValueError(f"input_features must name the {width} columns that were fitted, in their order.")
        return np.array(input_features, object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` always give a 'pandas' or a 'polars' frame or, with 'default', what it was given."""
        if transform is not None:
            self._output = check_choice("transform", transform, ("default", "pandas", "polars"))
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params()).set_output(transform=self._output)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=InputTags(allow_nan=True),
        )

    def _rescaling(self, statistics: ColumnStatistics) -> Rescaling:
        raise NotImplementedError

    def _clip(self, scaled: Floats) -> None:
        """Keep scaled values within bounds, if there are any."""

    @property
    def _fitted(self) -> ScalerFit:
        if self._fit is None:
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fit

    def _learn(self, matrix: Floats, names: tuple[str, ...] | None, earlier: ColumnStatistics | None = None) -> Self:
        statistics = ColumnStatistics.of(matrix, "X", moments=self._moments)
        statistics = earlier.merged(statistics) if earlier else statistics
        self._fit = ScalerFit(statistics.table, self._rescaling(statistics), names)
        return self

    def _matched(self, X: Any) -> Any:
        names = self._fitted.names
        matched = match_columns(X, names, "X")
        if matched is not X and (extra := set(column_names(X) or ()).difference(names or ())):
            raise ValueError(f"X has columns that were not there in training: {sorted(extra)}. Drop them first.")
        return matched

    def _as_rows(self, array: Floats) -> Floats:
        width = self.n_features_in_
        rows = array[None] if array.ndim == 1 and array.size and width > 1 else array
        return as_matrix(rows, "X", allow="anything", columns=width, keep_order=True)

    def _rescaled(self, array: Floats, X: Any, *, inverse: bool = False) -> Any:
        """`array`, which was read from `X`, rescaled and put in the right container."""
        rescaling, matrix = self._fitted.rescaling, self._as_rows(array)
        blank = (self._fitted.statistics.count == 0).nonzero()[0]
        if len(blank) and not np.isnan(matrix[:, blank]).all():
            warn(f"X has values in columns {blank.tolist()}, which had none in training, so they become NaN.")
        if not self.copy:
            check_values(matrix, "X", "nan")  # before anything is overwritten
        rescaling = rescaling.inverse() if inverse else rescaling
        scaled = rescaling.apply(matrix, "X", inplace=self._may_overwrite(array, X))
        if not inverse:
            self._clip(scaled)
        asked = "default" if inverse else self._output or _output_asked_of_scikit_learn()
        return self._in_container(scaled.reshape(array.shape) if array.size else scaled, X, asked)

    def _may_overwrite(self, array: Floats, X: Any) -> bool:
        return is_own_copy(array, X) or (not self.copy and isinstance(X, np.ndarray) and X.flags.writeable)

    def _in_container(self, scaled: Floats, X: Any, asked: str) -> Any:
        given = frame_library(X)
        if (library := given if asked == "default" else asked) is None:
            return scaled
        own_labels = given == library == "pandas"  # which need not be strings
        columns = X.columns if own_labels else column_names(X) or self.get_feature_names_out()
        return as_frame(self._as_rows(scaled), library, columns, X)


def _output_asked_of_scikit_learn() -> str:
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return str(get_config()["transform_output"]) if get_config else "default"
