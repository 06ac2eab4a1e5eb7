"""A scikit-learn estimator as a learner."""

import contextlib
import inspect
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_examples, as_sequence, take
from milk._core.learner import Learner, UnknownOption
from milk._core.model import Classifier, Model, ProbabilisticClassifier, Regressor
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._core.targets import Classes, Numbers, Target
from milk._runtime.types import Array, Floats, Ints

_DEFAULT_SPLITS = 5  # of scikit-learn's cv=None


def as_learner(estimator: Any, *, R: RandomSource = None) -> Learner:
    """A learner that trains clones of a scikit-learn classifier, regressor or (for `ctransforms`) transformer.

    Its options are the estimator's parameters, and its model keeps the fitted clone as `estimator`. A frame reaches
    the estimator as a frame. Given `origins` or `times`, an estimator such as `GridSearchCV` or `LassoCV`, alone or
    as a step of a `Pipeline`, gets as many of milk's folds as its `cv` asks for. Other inner splits ignore them.

    Parameters
    ----------
    estimator : scikit-learn estimator
    R : int, random generator or None
        Seeds each `random_state` that the estimator leaves unset.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> as_learner(GaussianNB()).train([[0], [1], [8], [9]], ["a", "a", "b", "b"]).apply([7])
    'b'
    """
    return EstimatorLearner(estimator, R)


class _PickledByClass:
    """Other records are pickled by name, which a process knows only once it has imported their module."""

    __reduce_ex__ = object.__reduce_ex__


@record
class EstimatorLearner(_PickledByClass, Learner):
    """What `as_learner` gives."""

    _allow = "anything"

    estimator: Any
    R: RandomSource = None
    _given_labels: bool | None = None  # unknown inside another learner

    def train(self, features: Any, labels: Any = None, **options: Any) -> Any:
        """As `Learner.train`. Any `labels` reach the estimator, since a transformer need not say that it uses them."""
        return Learner.train(replace(self, _given_labels=labels is not None), features, labels, **options)

    def __repr__(self) -> str:
        return f"as_learner({self.estimator!r})"

    def _check(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "get_params"):
            raise TypeError(
                f"estimator must be a scikit-learn estimator, such as GaussianNB(), not {self.estimator!r}."
            )
        if not (_target_of(self.estimator) or hasattr(self.estimator, "transform")):
            raise TypeError(f"estimator must be a classifier, a regressor or a transformer, not {self.estimator!r}.")

    def _pass_on(self, name: Any, value: Any) -> None:
        if name not in self.estimator.get_params():
            raise UnknownOption(f"{type(self.estimator).__name__} has no parameter {name!r}.")
        self.estimator = clone(self.estimator).set_params(**{name: value})

    def _read(self, features: Any) -> Rows:
        return _read_rows(features)

    @property
    def _target(self) -> type[Target] | None:
        """The estimator's own or, for a transformer such as `SelectFromModel`, that of the estimator inside it."""
        return next(filter(None, map(_target_of, _parts(self.estimator))), None)

    def _needs_labels(self) -> bool:
        if self._given_labels is None or _target_of(self.estimator):
            return _is_supervised(self.estimator)
        return self._given_labels

    def _fit(self, data: TrainingSet) -> Model:
        estimator, target = self._seeded_clone(), _target_of(self.estimator)
        features = take(data.features, np.arange(len(data)))  # its own copy, to keep or to change
        if data.origins is not None or data.times is not None:
            _impose_folds(estimator, data)
        if data.weights is not None and _is_supervised(estimator):
            _fit_weighted(estimator, features, _labels(data, target), data.weights)
        else:
            estimator.fit(features, _labels(data, target))
        if target is Classes:
            kind = ProbabilisticEstimatorModel if hasattr(estimator, "predict_proba") else EstimatorModel
            return kind(data.classes, estimator)
        return EstimatorRegressor(estimator) if target else EstimatorStep(estimator)

    def _seeded_clone(self) -> Any:
        parameters, seed = self.estimator.get_params(), draw_seed(self.R) % 2**32
        unset = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
        return clone(self.estimator).set_params(**dict.fromkeys(unset, seed))


@record
class EstimatorStep(_PickledByClass, Model):
    """A fitted transformer."""

    estimator: Any

    def _read(self, rows: Any) -> Rows:
        return _read_rows(rows, self.estimator)

    def _outputs(self, rows: Rows) -> Any:
        features = self.estimator.transform(rows) if len(rows) else np.empty(0)
        return features.toarray() if hasattr(features, "toarray") else np.asarray(features)


@record
class EstimatorRegressor(_PickledByClass, Regressor):
    """A fitted regressor."""

    estimator: Any

    def _read(self, rows: Any) -> Rows:
        return _read_rows(rows, self.estimator)

    def _values(self, rows: Rows) -> Floats:
        return np.asarray(self.estimator.predict(rows), float).reshape(len(rows)) if len(rows) else np.empty(0)


@record
class EstimatorModel(_PickledByClass, Classifier):
    """A fitted classifier."""

    estimator: Any

    def _read(self, rows: Any) -> Rows:
        return _read_rows(rows, self.estimator)

    def _codes(self, rows: Rows) -> Ints:
        if not len(rows):
            return np.empty(0, np.intp)
        return _targets(self.classes).searchsorted(np.ravel(self.estimator.predict(rows)))

    def _margins(self, rows: Rows) -> Floats:
        if len(rows) and hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(rows), float)
        return super()._margins(rows)


@record
class ProbabilisticEstimatorModel(EstimatorModel, ProbabilisticClassifier):
    """A fitted classifier that has `predict_proba`."""

    def _probabilities(self, rows: Rows) -> Floats:
        return np.asarray(self.estimator.predict_proba(rows), float) if len(rows) else np.empty((0, len(self.classes)))


def _read_rows(rows: Any, fitted: Any = None) -> Rows:
    """A frame, with the columns that `fitted` was trained on if those had names, or else an array."""
    names = getattr(fitted, "feature_names_in_", None)
    if fitted is None or (names is not None and hasattr(rows, "columns")):
        return as_examples(rows)
    if names is not None:
        import pandas

        return pandas.DataFrame(as_sequence(rows, "features"), columns=names)
    return as_sequence(rows, "features")


def _impose_folds(estimator: Any, data: TrainingSet) -> None:
    """Have the estimator cross-validate on folds that respect origins and times, unless its `cv` lists its own."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _impose_folds(step, data)
    elif type(estimator).__name__.endswith("CV") and not isinstance(cv := getattr(estimator, "cv", ()), Iterable):
        if getattr(estimator, "ensemble", None) is False:  # this calibration needs a held-out answer for every row
            data = replace(data, times=None)
        folds = data.folds(int(cv) if isinstance(cv, Integral) else getattr(cv, "n_splits", _DEFAULT_SPLITS))
        if not folds.can_hold_out:
            raise ValueError(f"{type(estimator).__name__} cannot hold any rows out: they all have the same origin.")
        estimator.cv = [(folds.train(fold), folds.test(fold)) for fold in range(len(folds))]


def _targets(classes: Array) -> Array:
    """The labels themselves, which `class_weight` may name, unless scikit-learn would refuse them."""
    usable = classes.dtype.kind in "biuU" or (classes.dtype.kind == "f" and not (classes % 1).any())
    return classes if usable else np.arange(len(classes))


def _labels(data: TrainingSet, target: type[Target] | None) -> Array | None:
    """The `y` for an estimator of this `target`. Unlabelled data has a single class."""
    if target is Numbers or (target is None and isinstance(data.target, Numbers)):
        return data.values.copy()
    return _targets(data.classes)[data.codes] if target or len(data.classes) > 1 else None


def _target_of(estimator: Any) -> type[Target] | None:
    return Classes if is_classifier(estimator) else Numbers if is_regressor(estimator) else None


def _parts(estimator: Any) -> list[Any]:
    """An estimator and all those inside it."""
    inner = [value for value in estimator.get_params().values() if not isinstance(value, type)]
    return [estimator, *(value for value in inner if hasattr(value, "__sklearn_tags__"))]


def _is_supervised(estimator: Any) -> bool:
    """Whether any part needs `y`. The tags of one that only passes it on, as a search does, do not say so."""
    y = inspect.signature(estimator.fit).parameters.get("y")
    required = y is not None and y.default is y.empty
    return required or any(_target_of(part) or get_tags(part).target_tags.required for part in _parts(estimator))


def _fit_weighted(estimator: Any, X: Any, y: Any, weights: Floats) -> None:
    """Route the weights as the estimator's parts have requested, if all have said. If not, to its final estimator."""
    if _requests_weights(estimator, weights):
        estimator.fit(X, y, sample_weight=weights)
        return
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **{_weight_parameter(estimator): weights})


def _requests_weights(estimator: Any, weights: Floats) -> bool:
    if get_config()["enable_metadata_routing"] and get_routing_for_object(estimator).consumes("fit", ["sample_weight"]):
        with contextlib.suppress(UnsetMetadataPassedError):
            process_routing(estimator, "fit", sample_weight=weights)
            return True
    return False


def _weight_parameter(estimator: Any) -> str:
    """The keyword under which `fit` takes weights, or passes them on to a last step or an inner estimator."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_weight_parameter(last)}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    passes_on = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(estimator.fit).parameters.values())
    if passes_on and (inner := getattr(estimator, "estimator", None)) is not None:
        return _weight_parameter(inner)
    raise ValueError(f"{type(estimator).__name__} cannot honour weights: its fit takes no sample_weight.")
