"""Paired tests of held-out losses: a model against the baseline, and learners against each other."""

from collections.abc import Mapping

import numpy as np

from milk._core.answers import Answers
from milk._core.metrics import errors, log_losses, root_mean_square, squared_errors
from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.intervals import Sample
from milk.tables.report.evidence import Comparison, Standing

_LEAST_RATE = 1e-6  # of a class that training never saw
_MOST_INFLATION = 1.5
_FENCE = 3.0  # times the span of the middle 80% of the target's different values


def beats_base_rates(codes: Ints, probabilities: Floats, rates: Floats, sample: Sample) -> bool:
    """Whether the probabilities, averaged with the base rates, have less log loss than the rates alone, beyond luck.

    Without the averaging, a few rows to which a tree or a vote gave no chance would hide all that it knows.
    """
    rates = rates.clip(_LEAST_RATE)
    return _is_gain(log_losses(codes, rates) - log_losses(codes, (probabilities + rates) / 2), sample)


def beats_mean(truth: Floats, predictions: Floats, means: Floats, sample: Sample) -> bool:
    """Whether the predictions have less squared error than the mean, beyond luck.

    One wild value would drown every other row, so values far outside the rest are first brought in to a fence.
    """
    low, high = np.quantile(np.unique(truth), [0.1, 0.9], method="inverted_cdf")
    if low < high:
        fences = low - _FENCE * (high - low), high + _FENCE * (high - low)
        fenced, predictions = truth.clip(*fences), predictions.clip(*fences)
        if (fenced != truth).any():  # they moved the mean too
            truth, means = fenced, np.full(len(truth), fenced.mean())
    unit = root_mean_square(truth - means) or 1.0
    return _is_gain(np.square((truth - means) / unit) - np.square((truth - predictions) / unit), sample)


def compare(truth: Array, rivals: Mapping[str, Answers], sample: Sample, of_members: bool = False) -> Comparison:
    """Rank learners by RMSE, by log loss, or by error rate if one has no probabilities, on rows that all answered."""
    rows = np.flatnonzero(np.logical_and.reduce([answers.known for answers in rivals.values()]))
    sample, truth = Sample.of(sample.units[rows], sample.inflation), truth[rows]
    loss, losses = _row_losses(truth, {name: answers.take(rows) for name, answers in rivals.items()})
    scores = {name: float(each.mean() ** (0.5 if loss == "RMSE" else 1)) for name, each in losses.items()}
    names = sorted(scores, key=scores.__getitem__)
    best, standings = names[0], {}
    for name in names:
        # A difference of two roots is the difference of the squares over the sum of the roots.
        divisor = (scores[name] + scores[best] or 1.0) if loss == "RMSE" else 1.0
        interval = sample.mean_interval((losses[name] - losses[best]) / divisor)
        standings[name] = Standing(scores[name], scores[name] - scores[best], interval)
    return Comparison(standings, loss, of_members)


def _row_losses(truth: Array, rivals: Mapping[str, Answers]) -> tuple[str, dict[str, Floats]]:
    if truth.dtype.kind == "f":
        return "RMSE", {name: squared_errors(truth, each.values) for name, each in rivals.items()}
    given = {name: each.probabilities for name, each in rivals.items() if each.probabilities is not None}
    if len(given) == len(rivals):
        return "log loss", {name: log_losses(truth, each) for name, each in given.items()}
    return "error rate", {name: 1.0 * errors(truth, each.values) for name, each in rivals.items()}


def _is_gain(gains: Floats, sample: Sample) -> bool:
    """The question is about the tested rows, so the wider allowance that intervals make for drift is not needed."""
    sample = Sample(sample.units, min(sample.inflation, _MOST_INFLATION))
    return len(gains) > 1 and sample.mean_interval(gains)[0] > 1e-12
