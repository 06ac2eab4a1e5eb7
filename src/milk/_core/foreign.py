"""Other people's code: which keywords to hand it, and how to read what it gives."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_matrix, as_sequence, as_vector
from milk._core.labels import find_codes, positions
from milk._core.model import Classifier, Model, Regressor
from milk._core.record import record
from milk._core.targets import Numbers, Target
from milk._runtime.types import Array, Floats, Ints


class _PredictsNumbers(ValueError):
    """What was taken for a classifier gave a number that is not among its labels."""


@record
class ForeignOutputs(Model):
    """Someone else's model, to which `apply` hands the rows as they are."""

    model: Any

    def _public(self) -> Any:
        return self.model

    def _read(self, rows: Any) -> Rows:
        return as_sequence(rows, "features")

    def _outputs(self, rows: Rows) -> Any:
        if len(rows) and hasattr(self.model, "apply_many"):
            return self.model.apply_many(rows)
        return stacked([self.model.apply(row) for row in rows])


@record
class ForeignRegressor(ForeignOutputs, Regressor):
    """The model of a `Foreign` learner of numbers."""

    def _values(self, rows: Rows) -> Floats:
        return as_vector(self._outputs(rows), f"The output of {type(self.model).__name__}", length=len(rows))


@record
class ForeignModel(ForeignOutputs, Classifier):
    """The model of a `Foreign` learner of classes, or of one that is a step of a pipeline."""

    def _has_probabilities(self) -> bool:
        return hasattr(self.model, "probabilities")

    def _probabilities(self, rows: Rows) -> Floats:
        name = f"The probabilities of {type(self.model).__name__}"
        return as_matrix(self.model.probabilities(rows), name, columns=len(self.classes)).astype(np.float64)

    def _codes(self, rows: Rows) -> Ints:
        return self._codes_among(self.classes, rows)

    def _codes_among(self, classes: Array, rows: Any) -> Ints:
        if isinstance(self.model, Model):  # it passed the work on to one of ours
            codes = positions(self.model._classes(), classes)
            if (codes >= 0).all():
                return codes[self.model._codes(self.model._read(rows))]
        predictions, name = self._outputs(self._read(rows)), type(self.model).__name__
        codes = find_codes(predictions, classes, f"The output of {name}")
        if len(codes) != len(rows):
            raise ValueError(f"{name} made {len(codes)} predictions for {len(rows)} rows.")
        if (codes < 0).any():
            stray = (predictions.tolist() if isinstance(predictions, np.ndarray) else list(predictions))[codes.argmin()]
            raise _stray_error(name, stray, classes)
        return codes

    def _margins(self, rows: Rows) -> Floats:
        if isinstance(self.model, Model) and np.array_equal(self.model._classes(), self.classes):
            return self.model._margins(self.model._read(rows))
        return super()._margins(rows)


def _stray_error(name: str, stray: Any, classes: Array) -> ValueError:
    """Between two labels, a float is more likely to be a margin or a probability than a regressor's answer."""
    message = f"{name} predicted {stray!r}, which is not among the labels {classes.tolist()}."
    if not isinstance(stray, float | np.floating) or classes.dtype.kind not in "iuf":
        return ValueError(message)
    kind = _PredictsNumbers if len(classes) > 2 else ValueError
    return kind(f"{message} If it is a regressor, give its learner `predicts_numbers = True`.")


def retried_as_numbers[Result](
    task: Callable[[TrainingSet], Result], data: TrainingSet, declared: type[Target] | None
) -> Result:
    """`task(data)`, and once more with a target of numbers if a learner that `declared` none proves a regressor.

    Counts and grades look like classes, so only the learner's predictions can tell.
    """
    try:
        return task(data)
    except _PredictsNumbers:
        if declared:
            raise
    return task(replace(data, target=Numbers.read(data.labels)))


def keywords_for(function: Callable[..., Any], data: TrainingSet, name: str) -> dict[str, Any]:
    """The weights, origins and times to hand to someone else's function. It may refuse all but the weights."""
    offered = {"weights": data.weights, "origins": data.origins, "times": data.times}
    keywords = {keyword: value for keyword, value in offered.items() if value is not None}
    if keywords:
        parameters = inspect.signature(function).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            keywords = {keyword: value for keyword, value in keywords.items() if keyword in parameters}
    if data.weights is not None and "weights" not in keywords:
        raise ValueError(f"{name} cannot honour weights: it takes no argument of that name.")
    return keywords


def stacked(outputs: list[Any]) -> Array:
    """Outputs in one array: of numbers or text where that keeps them as they are, else of objects."""
    kinds = {(isinstance(each, str), getattr(each, "shape", ())) for each in outputs}
    if len(kinds) <= 1 and all(np.isscalar(each) or isinstance(each, np.ndarray) for each in outputs):
        return np.array(outputs)
    return np.fromiter(outputs, object, len(outputs))
