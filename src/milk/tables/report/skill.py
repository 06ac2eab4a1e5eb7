"""Paired tests of held-out losses: a model against the baseline, and learners against each other."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.metrics import errors, log_losses, root_mean_square, squared_errors
from milk._runtime.types import Array, Bools, Floats, Ints
from milk.tables.fit.intervals import Sample
from milk.tables.report.evidence import Comparison, Standing

_LEAST_RATE = 1e-6  # of a class that training never saw
_FEW_UNITS = 30
_ENOUGH_UNITS = 7  # for the rank test to be able to pass
_RANK_TEST_LEVEL = 0.01  # about what the t-test's 2.5% comes to, with its variance inflated
_FENCE = 3.0  # times the span of the middle 80% of the target's different values


def beats_base_rates(codes: Ints, probabilities: Floats, rates: Floats, sample: Sample) -> bool:
    """Whether the probabilities, averaged with the base rates, have less log loss than the rates alone, beyond luck.

    Without the averaging, a few rows to which a tree or a vote gave no chance would hide all that it knows.
    """

    def gains(rates: Floats) -> Floats:
        rates = rates.clip(_LEAST_RATE)
        return log_losses(codes, rates) - log_losses(codes, (probabilities + rates) / 2)

    def rates_among(rows: Bools) -> Floats:
        return np.bincount(codes[rows], minlength=rates.shape[1]) / rows.sum()

    return _is_gain(gains(rates), sample) or _gains_within_units(gains, rates_among, sample)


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

    def gains(means: Floats) -> Floats:
        return np.square((truth - means) / unit) - np.square((truth - predictions) / unit)

    return _is_gain(gains(means), sample) or _gains_within_units(gains, lambda rows: truth[rows].mean(), sample)


def compare(truth: Array, rivals: Mapping[str, Answers], sample: Sample) -> Comparison:
    """Rank learners by RMSE, by log loss, or by error rate if one has no probabilities."""
    loss, losses = _row_losses(truth, rivals)
    return Comparison(standings(losses, sample, root=loss == "RMSE"), loss)


def standings(losses: Mapping[str, Floats], sample: Sample, *, root: bool) -> dict[str, Standing]:
    """From each learner's losses on the same rows. Its score is their mean, or the `root` of that."""
    scores = {name: float(each.mean() ** (0.5 if root else 1)) for name, each in losses.items()}
    names = sorted(scores, key=scores.__getitem__)
    best, found = names[0], {}
    for name in names:
        # A difference of two roots is the difference of the squares over the sum of the roots.
        divisor = (scores[name] + scores[best] or 1.0) if root else 1.0
        interval = sample.mean_interval((losses[name] - losses[best]) / divisor)
        found[name] = Standing(scores[name], scores[name] - scores[best], interval)
    return found


def _row_losses(truth: Array, rivals: Mapping[str, Answers]) -> tuple[str, dict[str, Floats]]:
    if truth.dtype.kind == "f":
        return "RMSE", {name: squared_errors(truth, each.values) for name, each in rivals.items()}
    given = {name: each.probabilities for name, each in rivals.items() if each.probabilities is not None}
    if len(given) == len(rivals):
        return "log loss", {name: log_losses(truth, each) for name, each in given.items()}
    return "error rate", {name: 1.0 * errors(truth, each.values) for name, each in rivals.items()}


def _is_gain(gains: Floats, sample: Sample) -> bool:
    """Whether the mean gain is above 0, by a t-test or, if the units are few, by Wilcoxon's signed-rank test.

    A t-test of ten blocks of time can fail though every block gains, if one or two gain far more than the others.
    The question is about the tested rows, so the wider allowance that intervals make for drift is not needed.
    """
    if len(gains) < 2 or gains.mean() <= 1e-12:
        return False
    if gains.mean() > sample.without_drift().margin(gains):
        return True
    if not 1 < sample.count <= _FEW_UNITS:
        return False
    from scipy.stats import wilcoxon

    return bool(wilcoxon(np.bincount(sample.units, gains), alternative="greater").pvalue <= _RANK_TEST_LEVEL)


def _gains_within_units(
    gains: Callable[[Floats], Floats], baseline_among: Callable[[Bools], Any], sample: Sample
) -> bool:
    """Two or three hospitals or years are too few for either test, however good the model is.

    It may then be tested row by row against a harder baseline, which is told each unit's own base rates or mean.
    Knowing which unit a row is from is no help against that.
    """
    if not 1 < sample.count < _ENOUGH_UNITS:
        return False
    baselines = np.array([baseline_among(sample.units == unit) for unit in range(sample.count)])
    return _is_gain(gains(baselines[sample.units]), Sample(np.arange(len(sample.units)), sample.inflation))
