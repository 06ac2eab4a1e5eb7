"""Choosing columns: by stepwise discriminant analysis, by linear independence, or by any score."""

from collections.abc import Callable
from dataclasses import KW_ONLY, field
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.foreign import keywords_for
from milk._core.inputs import Rows, as_matrix, as_vector
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._core.soundness import check_array
from milk._runtime.errors import warn
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._selection.independence import independent_rows
from milk.supervised._selection.stepwise import discriminating_columns
from milk.supervised._trees.rank_loops import correlate_ranks
from milk.supervised._trees.ranks import rank_columns

__all__ = [
    "featureselector",
    "filterfeatures",
    "linear_independent_features",
    "linearly_independent_subset",
    "rank_corr",
    "sda",
    "sda_filter",
    "select_n_best",
]


def sda(
    features: Any,
    labels: Any,
    tolerance: float = 0.01,
    significance_in: float = 0.05,
    significance_out: float = 0.05,
    *,
    weights: Any = None,
) -> Ints:
    """Stepwise discriminant analysis (Jennrich, 1977): the columns whose means tell the classes apart.

    Parameters
    ----------
    features : array-like
        One example a row.
    labels : sequence
        One label a row.
    tolerance : float
        A column cannot enter if those chosen leave less than this share of its within-class variance unexplained.
    significance_in, significance_out : float
        The best column enters if its F test has a p-value within both; the worst leaves if its p-value is above
        the second. Neither allows for the number of columns tried, so on a wide table noise gets in.
    weights : sequence of float, optional
        How much each row counts. Only their proportions matter.

    Returns
    -------
    ndarray of int
        The columns that remain, in order of entry. There may be none.

    Examples
    --------
    >>> import milk
    >>> sda(*milk.datasets.load("iris"))
    array([2, 1, 3, 0])
    """
    learner = sda_filter(tolerance=tolerance, significance_in=significance_in, significance_out=significance_out)
    return learner._select(TrainingSet.read(learner._read(features), labels, weights))


def linearly_independent_subset(V: Any, threshold: float = 1e-8) -> Ints:
    """The rows of `V` that are not combinations of those before them.

    A row counts as new if more than `threshold` of its length lies outside the span of the earlier ones.

    >>> linearly_independent_subset([[1, 2], [2, 4], [0, 1], [5, 5]])
    array([0, 2])
    """
    vectors = as_matrix(V, "V", keep_order=True)
    return independent_rows(vectors, check_number("threshold", threshold, least=0, most=1))


def linear_independent_features(features: Any, labels: Any = None) -> Ints:
    """The columns that are not combinations of those before them. `labels` is ignored.

    >>> linear_independent_features([[1, 2, 0], [2, 4, 1], [3, 6, 5]])
    array([0, 2])
    """
    return linearly_independent_subset(as_matrix(features, "features").T)


def rank_corr(features: Any, labels: Any) -> Floats:
    """For each column, the largest squared correlation of its ranks with being in one class. Higher is better.

    >>> rank_corr([[1, 7, 1], [1, 7, 2], [5, 7, 1], [5, 7, 2]], ["a", "a", "b", "b"])
    array([1., 0., 0.])
    """
    data = TrainingSet.read(as_matrix(features, "features"), labels)
    (ranked, orders), sizes = rank_columns(data, exact=True), np.bincount(data.codes)
    spreads, scores = sizes * (1 - sizes / len(data)), np.empty(len(orders))

    def score(start: int, stop: int) -> None:
        correlate_ranks(ranked.ranks[start:stop], orders[start:stop], ranked.codes, spreads, scores[start:stop])

    parallel_spans(score, len(scores), 40 * len(data))
    return scores


@record
class filterfeatures(Model):
    """The model that keeps the columns `idxs`, in that order. They may also be given as a mask.

    >>> filterfeatures([2, 0]).apply([10, 11, 12])
    array([12., 10.])
    """

    idxs: Any
    width: int | None = field(default=None, kw_only=True, repr=False)

    def _check(self) -> None:
        check_array("idxs", self.idxs, None, dtype=np.intp)
        if self.width is not None:
            self._check_reach(self.width)

    def __post_init__(self) -> None:
        idxs = np.asarray(self.idxs)
        if idxs.ndim != 1 or (idxs.size and idxs.dtype.kind not in "biu"):
            raise ValueError(f"idxs must be a flat list of column numbers, or a mask, not {self.idxs!r:.60}.")
        if idxs.dtype == bool:
            self.width = self.width or len(idxs)
            if len(idxs) != self.width:
                raise ValueError(f"idxs is a mask of length {len(idxs)}, but features has {self.width} columns.")
            idxs = np.flatnonzero(idxs)
        self.idxs = idxs.astype(np.intp)
        self._check()

    def _check_reach(self, width: int) -> None:
        if len(beyond := self.idxs[(self.idxs >= width) | (self.idxs < -width)]):
            raise ValueError(f"idxs names column {beyond[0]}, but features has only {width} columns.")

    def _read(self, rows: Any) -> Rows:
        if self.width is not None:
            return as_matrix(rows, "features", allow="anything", columns=self.width)
        if not len(rows):
            return np.empty((0, abs(self.idxs).max(initial=0) + 1))
        matrix = as_matrix(rows, "features", allow="anything")
        self._check_reach(matrix.shape[1])
        return matrix

    def _outputs(self, rows: Rows) -> Any:
        return rows.take(self.idxs, axis=1)


@record
class _Selector(Learner):
    """A step that keeps some of the columns. Subclasses define `_select`."""

    def _select(self, data: TrainingSet) -> Array:
        raise NotImplementedError

    def _fit(self, data: TrainingSet) -> Model:
        width = data.features.shape[1]
        model = filterfeatures(self._select(data), width=width)
        if len(model.idxs):
            return model
        warn(f"{self!r} chose no columns, so all of them are kept.")
        return filterfeatures(np.arange(width), width=width)


@record
class sda_filter(_Selector):
    """The step that keeps the columns that `sda` chooses, or all of them, with a warning, if it chooses none.

    >>> import milk
    >>> sda_filter(significance_in=0.001).train(*milk.datasets.load("iris"))
    filterfeatures(idxs=[2, 1, 3])
    """

    _: KW_ONLY
    tolerance: float = 0.01
    significance_in: float = 0.05
    significance_out: float = 0.05

    def _check(self) -> None:
        for name in self._fields():
            check_number(name, getattr(self, name), least=0, most=1)

    def _select(self, data: TrainingSet) -> Ints:
        return discriminating_columns(data, self.tolerance, self.significance_in, self.significance_out)


@record
class featureselector(_Selector):
    """The step that keeps the columns that `function(features, labels)` gives, as numbers or as a mask.

    If it gives none, all are kept, with a warning.

    >>> featureselector(linear_independent_features).train([[1, 2, 0], [2, 4, 1], [3, 6, 5]])
    filterfeatures(idxs=[0, 2])
    """

    _allow = "anything"

    function: Callable[..., Any]

    def _check(self) -> None:
        _check_function("function", self.function)

    def _needs_labels(self) -> bool:
        return self.function is not linear_independent_features

    def _select(self, data: TrainingSet) -> Any:
        if not self._needs_labels():
            return self.function(data.features)
        chosen = _call(self.function, data)
        return sorted(chosen) if isinstance(chosen, set | frozenset) else chosen


@record
class select_n_best(_Selector):
    """The step that keeps the `n` columns to which `measure(features, labels)` gives the highest scores, best first.

    A tie goes to the earlier column, and a score of NaN comes last.

    >>> import milk
    >>> select_n_best(2, rank_corr).train(*milk.datasets.load("iris")).idxs
    array([3, 2])
    """

    _allow = "anything"

    n: int
    measure: Callable[..., Any]

    def _check(self) -> None:
        check_count("n", self.n)
        _check_function("measure", self.measure)

    def _select(self, data: TrainingSet) -> Ints:
        scores = as_vector(_call(self.measure, data), "measure's result", allow="anything")
        if len(scores) != (width := data.features.shape[1]):
            raise ValueError(f"measure must give a score for each of the {width} columns, but gave {len(scores)}.")
        return np.argsort(-scores, kind="stable")[: self.n]


def _check_function(name: str, function: Any) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function of features and labels, not {function!r}.")


def _call(function: Callable[..., Any], data: TrainingSet) -> Any:
    """Call someone's function on a copy of the features, which it is free to change."""
    keywords = keywords_for(function, data, getattr(function, "__name__", repr(function)))
    return function(data.features.copy(), data.labels, **keywords)
