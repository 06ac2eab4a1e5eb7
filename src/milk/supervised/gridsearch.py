"""Choosing a learner's options by cross-validation."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import field, replace
from functools import partial
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.foreign import retried_as_numbers
from milk._core.inputs import Rows, as_examples
from milk._core.learner import Learner, Wrapper, as_learner, copied
from milk._core.metrics import Metric, as_metric, known_metric
from milk._core.model import Model
from milk._core.options import check_count
from milk._core.record import record
from milk._core.targets import Numbers, Target
from milk._runtime.executors import check_executor
from milk._runtime.progress import progress_bar
from milk._runtime.types import Array, Floats
from milk.supervised._tuning.race import Race
from milk.supervised._tuning.trials import ExecutorTrial, trial_of
from milk.supervised.classifier import PipelineModel

__all__ = ["gridminimise", "gridsearch"]

type Setting = list[tuple[Any, Any]]


@record
class TunedModel(PipelineModel):
    """A model with the `arguments` that tuning chose for it, and their cross-validated `value`."""

    arguments: list[tuple[Any, Any]]
    value: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "steps":
            raise AttributeError(name)
        return getattr(self.models[-1], name)


@record
class gridsearch(Wrapper):
    """Cross-validate `base` with every combination of `params`, then train the best on all the rows.

    Parameters
    ----------
    base : learner
    measure : callable, optional
        `measure(labels, predictions)`, taken once on all held-out predictions. By default, the count of errors, or
        a regressor's RMSE. It may be a loss or a score, and gets labels, probabilities or numbers, as it needs.
        If there are weights or class weights, it must take their product as `weights` or `sample_weight`.
    nfolds : int
        The number of `foldgenerator`'s folds, or one for each row or origin if those are fewer.
    params : mapping
        From each option's name, as for `set_option`, to the values to try. Ties go to the first in grid order.
    annotate : bool
        Whether the model gets `arguments`, a list of `(name, value)`, and `value`, the winner's measure.
    executor : concurrent.futures.Executor, optional
        Where to run the folds, instead of on milk's threads. A pickle or a deep copy of the learner leaves it out.

    Examples
    --------
    >>> import milk
    >>> from milk.supervised import svm, svm_simple
    >>> search = gridsearch(svm_simple(1, svm.rbf_kernel(4)), params={"C": [0.01, 1, 100]}, annotate=True)
    >>> search.train(*milk.datasets.load("iris")).arguments
    [('C', 1)]
    """

    measure: Callable[..., Any] | None = None
    nfolds: int = 10
    params: Any = None
    annotate: bool = False
    executor: Executor | None = field(default=None, kw_only=True, repr=False)
    _seed: int | None = field(default=None, init=False, repr=False)
    """For what `params` leaves without an `R`. Variants are made in any thread, so they must not draw their own."""

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"executor": None}

    def _check(self) -> None:
        super()._check()
        check_count("nfolds", self.nfolds, least=2)
        check_executor(self.executor)
        if self.measure is not None and (not callable(self.measure) or hasattr(self.measure, "_score_func")):
            raise TypeError(f"measure must be a function of labels and predictions, not {self.measure!r}.")
        if self.params is not None:
            self.params = _listed(self.params)

    def _reseed(self, change: Callable[[Any], Any]) -> None:
        if self.params is not None and _may_lack_seed(self.params):
            self._seed = change(self._seed)

    def _settings(self) -> list[Setting]:
        params = self.params or {}
        return [list(zip(params, values, strict=True)) for values in itertools.product(*params.values())]

    def _variant(self, setting: Setting) -> Learner:
        variant: Learner = self.base._copy()
        for name, value in setting:
            variant.set_option(name, copied(value))
        return variant._settled(self._seed)

    def _readers(self) -> list[Learner]:
        """The first variant, and one for each value that may change how the features are read."""
        params = {} if self.params is None else _listed(self.params)
        first = {name: values[0] for name, values in params.items()}
        others = [
            first | {name: value}
            for name, values in params.items()
            for value in values[1:]
            if _changes_reading(name, value, values[0])
        ]
        return [self._variant(list(setting.items())) for setting in (first, *others)]

    def _read(self, features: Any) -> Rows:
        """In a form that suits every setting, if there is one: another kind of kernel may ask for more."""
        if _disagree(readers := self._readers()):
            return as_examples(features)
        for reader in readers:
            features = reader._read(features)
        return features

    @property
    def _target(self) -> type[Target] | None:
        metric = known_metric(self.measure)
        return as_learner(self.base)._target or (Numbers if metric and metric.needs == "numbers" else None)

    def _fit(self, data: TrainingSet) -> Model:
        setting, value = self._search(data)
        model = _ReadsFirst(self._variant(setting))._fit(data)
        return TunedModel((model,), setting, value) if self.annotate else model

    def _search(self, data: TrainingSet) -> tuple[Setting, Any]:
        settings, folds = self._settings(), data.folds(self.nfolds)
        if not folds.can_hold_out:
            raise ValueError("gridsearch cannot hold any rows out, because they all have the same origin.")
        variants, weights = [self._variant(setting) for setting in settings], self.base._weights(data)
        if _disagree(self._readers()):
            variants = [_ReadsFirst(variant) for variant in variants]
        metric = as_metric(self.measure, data.target, weights)
        new_trial = trial_of if self.executor is None else partial(ExecutorTrial, self.executor)
        trial = new_trial(variants, data, folds, metric.needs)
        tested = np.flatnonzero(folds.tested)

        def measured(predictions: Array) -> Any:
            return metric.value(data.target, predictions, weights, tested)

        if metric.row_losses:
            prune = self.executor is None and replace(self, measure=None)._threadable()
            best, predictions = Race(trial, metric.row_losses, weights).winner(prune)
            return settings[best], measured(predictions)
        with progress_bar("Tuning", None):
            values = list(map(measured, trial(np.arange(len(variants)), np.arange(len(folds)))))
        best = _best_of(np.array(values, float), metric)
        return settings[best], values[best]


@record
class _ReadsFirst(Learner):
    """A variant that is given features which are not yet in its own form."""

    variant: Learner

    def _fit(self, data: TrainingSet) -> Model:
        return self.variant._fit(data.with_features(self.variant._read(data.features)))


def gridminimise(
    learner: Any,
    features: Any,
    labels: Any,
    params: Mapping[Any, Iterable[Any]],
    measure: Callable[..., Any] | None = None,
    nfolds: int = 10,
    return_value: bool = False,
    *,
    origins: Any = None,
    times: Any = None,
    weights: Any = None,
) -> Any:
    """The best of `params` as a list of `(name, value)` and, if `return_value`, its measure. See `gridsearch`."""
    search = gridsearch(as_learner(learner), measure, nfolds, params)._prepared()
    data = search._training_set(search._read(features), labels, weights, origins, times)
    setting, value = retried_as_numbers(search._search, data, search._target)
    return (setting, value) if return_value else setting


def _listed(params: Any) -> dict[Any, list[Any]]:
    if not isinstance(params, Mapping):
        raise TypeError(f"params must map each option's name to a list of values, not be {params!r}.")
    for name, values in params.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"params[{name!r}] must be a list of values to try, not {values!r}.")
    listed = {
        name: list(values.tolist() if isinstance(values, np.ndarray) else values) for name, values in params.items()
    }
    if empty := [name for name, values in listed.items() if not values]:
        raise ValueError(f"params[{empty[0]!r}] is empty: give at least one value to try.")
    return listed


def _changes_reading(name: Any, value: Any, first: Any) -> bool:
    """Whether an option's `value` is a learner, another kind of kernel than the `first`, or a choice of categories."""
    while isinstance(name, tuple) and name:
        name = name[-1]
    return name == "categorical" or hasattr(value, "train") or (callable(value) and type(value) is not type(first))


def _disagree(readers: list[Learner]) -> bool:
    """Whether one form cannot serve them all. Reading a `RawTable` settles which columns are categories."""
    return len(readers) > 1 and any(reader._wants == "raw" for reader in readers)


def _may_lack_seed(value: Any) -> bool:
    """Whether this holds a learner, or a `None` that may be meant for an `R`."""
    if isinstance(value, dict | list | tuple):
        return any(map(_may_lack_seed, value.values() if isinstance(value, dict) else value))
    return value is None or hasattr(value, "train")


def _best_of(values: Floats, metric: Metric) -> int:
    if np.isnan(values).all():
        raise ValueError("measure gave NaN for every setting, so there is no best one.")
    return int(np.nanargmin(-values if metric.higher_is_better else values))
