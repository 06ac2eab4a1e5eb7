"""A scikit-learn estimator as a learner."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_sequence, take
from milk._core.learner import Learner, UnknownOption
from milk._core.model import Classifier, Model, ProbabilisticClassifier
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._runtime.types import Array, Floats, Ints


def as_learner(estimator: Any, *, R: RandomSource = None) -> Learner:
    """A learner that trains clones of a scikit-learn classifier or, as a step of `ctransforms`, a transformer.

    Its options are the estimator's parameters, and its model keeps the fitted clone as `estimator`. A pandas
    frame reaches the estimator as a frame. The estimator's own inner splits know nothing of `origins`.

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

    def __repr__(self) -> str:
        return f"as_learner({self.estimator!r})"

    def _check(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "get_params"):
            raise TypeError(
                f"estimator must be a scikit-learn estimator, such as GaussianNB(), not {self.estimator!r}."
            )
        if not (is_classifier(self.estimator) or hasattr(self.estimator, "transform")):
            raise TypeError(f"estimator must be a classifier or a transformer, and {self.estimator!r} is neither.")

    def _pass_on(self, name: Any, value: Any) -> None:
        if name not in self.estimator.get_params():
            raise UnknownOption(f"{type(self.estimator).__name__} has no parameter {name!r}.")
        self.estimator = clone(self.estimator).set_params(**{name: value})

    def _read(self, features: Any) -> Rows:
        return _read_rows(features)

    def _needs_labels(self) -> bool:
        return isinstance(self.estimator, Pipeline) or bool(get_tags(self.estimator).target_tags.required)

    def _fit(self, data: TrainingSet) -> Model:
        estimator, targets = self._seeded_clone(), _targets(data.classes)
        weighted = data.weights is not None and self._needs_labels()
        weights = {_weight_parameter(estimator): data.weights} if weighted else {}
        features = take(data.features, np.arange(len(data)))  # its own copy, to keep or to change
        estimator.fit(features, targets[data.codes], **weights)
        if not is_classifier(estimator):
            return EstimatorStep(estimator)
        kind = ProbabilisticEstimatorModel if hasattr(estimator, "predict_proba") else EstimatorModel
        return kind(data.classes, estimator)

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
    """A pandas frame, with the columns that `fitted` was trained on if those had names, or else an array."""
    names = getattr(fitted, "feature_names_in_", None)
    if hasattr(rows, "iloc") and (fitted is None or names is not None):
        return rows
    if names is not None:
        import pandas

        return pandas.DataFrame(as_sequence(rows, "features"), columns=names)
    return as_sequence(rows, "features")


def _targets(classes: Array) -> Array:
    """The labels themselves, which `class_weight` may name, unless scikit-learn would refuse them."""
    usable = classes.dtype.kind in "biuU" or (classes.dtype.kind == "f" and not (classes % 1).any())
    return classes if usable else np.arange(len(classes))


def _weight_parameter(estimator: Any) -> str:
    """The keyword under which `fit` takes weights: in a pipeline, that of the last step."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_weight_parameter(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"{type(estimator).__name__} cannot honour weights: its fit takes no sample_weight.")
    return "sample_weight"
