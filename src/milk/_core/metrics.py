"""What predictions are judged by. Anyone's `measure(labels, predictions)` is wrapped as a `Metric`."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from milk._core.learner import package_of
from milk._core.targets import Classes, Numbers, Target
from milk._runtime.types import Array, Floats, Ints

type Needs = Literal["labels", "scores", "probabilities", "numbers"]
"""The form of a prediction: a class code; a number for each class, which only has to rank the rows; a probability
for each class; or a number."""

type RowLosses = Callable[[Array, Array], Array]
"""From each row's truth and its prediction to its loss, which is never negative. Predictions may be stacked."""

_ALL = slice(None)
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
_SCORE_ARGUMENTS = {"y_score", "y_scores", "scores", "y_prob", "y_proba", "proba", "probas_pred", "probabilities"}


def errors(truth: Array, codes: Array) -> Array:
    wrong: Array = codes != truth
    return wrong


def squared_errors(truth: Array, values: Array) -> Array:
    losses: Array = np.square(values - truth)
    return losses


def absolute_errors(truth: Array, values: Array) -> Array:
    losses: Array = np.abs(values - truth)
    return losses


def log_losses(truth: Array, probabilities: Array) -> Array:
    losses: Array = -np.log(probabilities[..., np.arange(len(truth)), truth].clip(_LEAST_PROBABILITY, 1))
    return losses


def brier_losses(truth: Array, probabilities: Array) -> Array:
    losses: Array = np.square(probabilities - (truth[:, None] == np.arange(probabilities.shape[-1]))).sum(axis=-1)
    return losses


def root_mean_square(values: Floats, weights: Floats | None = None) -> float:
    """It neither overflows nor underflows, whatever the scale of `values`."""
    unit = float(np.abs(values).max()) or 1.0
    return unit * math.sqrt(np.average(np.square(values / unit), weights=weights))


@dataclass(frozen=True)
class Metric:
    """A measure of predictions: what it needs, which way is better and, if it adds up over rows, each row's loss."""

    measure: Callable[..., Any]
    needs: Needs
    higher_is_better: bool = False
    row_losses: RowLosses | None = None
    """If given, the predictions with the least weighted sum of these are also the best by `measure`."""

    def value(self, target: Target, predictions: Array, weights: Floats | None, rows: Ints | slice = _ALL) -> Any:
        """`measure` in some `rows`, of predictions in the form that it `needs`. Of two classes, it gets one column."""
        accepted = _parameters(self.measure)
        keywords: dict[str, Any] = {}
        if weights is not None:
            if not (names := [name for name in accepted if name in ("weights", "sample_weight")]):
                raise ValueError("measure cannot honour weights, or class_weight: give it an argument named weights.")
            keywords[names[0]] = weights[rows]
        if isinstance(target, Classes) and self.needs == "labels":
            predictions = target.classes[predictions]
        elif isinstance(target, Classes) and len(target.classes) == 2:
            names = target.classes.tolist()
            positive = getattr(self.measure, "keywords", {}).get("pos_label", names[1])
            predictions = predictions[:, int(positive != names[0])]
            keywords |= {"pos_label": positive} if "pos_label" in accepted else {}
        if isinstance(target, Classes) and self.needs != "labels" and "labels" in accepted[2:]:
            keywords["labels"] = target.classes  # `rows` may lack some
        return self.measure(target.labels[rows], predictions[rows], **keywords)


def _error_count(labels: Array, predictions: Array, weights: Floats | None = None) -> float:
    wrong = labels != predictions
    return int(wrong.sum()) if weights is None else float(weights[wrong].sum())


def _rmse(truth: Floats, values: Floats, weights: Floats | None = None) -> float:
    return root_mean_square(values - truth, weights)


_KNOWN: dict[str, tuple[Needs, bool, RowLosses | None]] = {
    "accuracy_score": ("labels", True, errors),
    "zero_one_loss": ("labels", False, errors),
    "log_loss": ("probabilities", False, log_losses),
    "brier_score_loss": ("probabilities", False, brier_losses),
    "average_precision": ("scores", True, None),
    "average_precision_score": ("scores", True, None),
    "roc_auc_score": ("scores", True, None),
    "rmse": ("numbers", False, squared_errors),
    "mean_squared_error": ("numbers", False, squared_errors),
    "root_mean_squared_error": ("numbers", False, squared_errors),
    "r2": ("numbers", True, squared_errors),
    "r2_score": ("numbers", True, squared_errors),
    "mae": ("numbers", False, absolute_errors),
    "mean_absolute_error": ("numbers", False, absolute_errors),
}
"""The measures of milk and scikit-learn, by name: the fields of their `Metric`."""


def known_metric(measure: Any) -> Metric | None:
    name = getattr(measure, "__name__", "") if package_of(measure) in ("milk", "sklearn") else ""
    if name == "auc" and package_of(measure) == "milk":  # its arguments are in the other order
        return Metric(lambda labels, scores: measure(scores, labels), "scores", higher_is_better=True)
    return Metric(measure, *_KNOWN[name]) if name in _KNOWN else None


def as_metric(measure: Callable[..., Any] | None, target: Target, weights: Floats | None) -> Metric:
    """By default the count of errors, or the RMSE. An unknown measure is tried on made-up predictions."""
    numbers = isinstance(target, Numbers)
    if measure is None:
        return (
            Metric(_rmse, "numbers", False, squared_errors)
            if numbers
            else Metric(_error_count, "labels", False, errors)
        )
    metric = known_metric(measure)
    if metric and numbers and metric.needs != "numbers":
        raise TypeError(f"measure {measure.__name__} judges classes, but the learner predicts numbers. Try rmse.")
    if metric and numbers == (metric.needs == "numbers"):
        return metric
    needs = "numbers" if isinstance(target, Numbers) else _needs_of(measure, target, weights)
    return _with_direction(Metric(measure, needs), target, weights)


def _needs_of(measure: Callable[..., Any], target: Classes, weights: Floats | None) -> Needs:
    """Labels, unless the measure's arguments or its behaviour show that it was written for something finer."""
    on_labels, on_scores = Metric(measure, "labels"), Metric(measure, "scores")

    def tried(metric: Metric, predictions: Array) -> float:
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(metric.value(target, predictions, weights))
        except Exception:  # it refuses this form. If it refuses every form, its own error comes when it is used
            return math.nan

    def with_own_class_at(probability: float) -> float:
        return tried(on_scores, _made_up_probabilities(target, probability))

    nearly_wrong, more_so = with_own_class_at(1e-4), with_own_class_at(1e-8)
    if math.isnan(nearly_wrong):
        return "labels"
    if abs(more_so - nearly_wrong) > 0.1 * abs(nearly_wrong) and abs(more_so) > abs(nearly_wrong):  # a logarithm
        return "probabilities"
    ranked = _made_up_probabilities(target, 0.9)
    by_rank_alone = tried(on_scores, ranked / 5) == with_own_class_at(1.0) != nearly_wrong
    if by_rank_alone and tried(on_scores, 0.4 + ranked / 50) == with_own_class_at(1.0):
        return "scores"
    named = not _SCORE_ARGUMENTS.isdisjoint(_parameters(measure)[1:2])
    checks_range = math.isnan(with_own_class_at(1.5))
    return "probabilities" if named or checks_range or math.isnan(tried(on_labels, target.codes)) else "labels"


def _made_up_probabilities(target: Classes, own: float) -> Floats:
    others = (1 - own) / (len(target.classes) - 1)
    return np.where(target.codes[:, None] == np.arange(len(target.classes)), own, others)


def _with_direction(metric: Metric, target: Target, weights: Floats | None) -> Metric:
    """See how the measure moves from perfect predictions to wrong ones."""
    perfect, *spoilt = _perfect_then_wrong(target, metric.needs)
    best = metric.value(target, perfect, weights)
    if np.ndim(best) or not isinstance(np.asarray(best).item(), int | float):
        raise TypeError(f"measure must give a number, not {best!r:.60}.")
    for predictions in spoilt:
        if not math.isnan(worse := float(metric.value(target, predictions, weights))) and not math.isclose(worse, best):
            return replace(metric, higher_is_better=bool(worse < best))
    return metric


def _perfect_then_wrong(target: Target, needs: Needs) -> list[Array]:
    """Half wrong comes before all wrong, since with no row right a score such as F1 may divide by zero."""
    order = np.argsort(target.values, kind="stable")
    wrong: Array
    if isinstance(target, Numbers):
        wrong = target.values[order[::-1]][np.argsort(order)]
    else:
        wrong = (target.codes + 1) % len(target.classes)
    half_wrong = target.values.copy()
    half_wrong[order[1::2]] = wrong[order[1::2]]
    predictions: list[Array] = [target.values, half_wrong, wrong]
    if isinstance(target, Numbers) or needs == "labels":
        return predictions
    return [_made_up_probabilities(replace(target, codes=codes), 0.99) for codes in predictions]


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a compiled function need not have a signature
        return []
