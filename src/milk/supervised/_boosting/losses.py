"""What boosting minimises. Each loss brings its target to a scale that float32 holds well."""

import numpy as np

from milk._numeric.statistics import power_of_two_unit
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.loss_loops import LOGISTIC, QUANTILE, SOFTMAX, SQUARED


class Loss:
    """A loss with its rows. The loops work on `targets`, and a score of theirs means `centre + unit * score`."""

    code: int
    targets: Floats
    outputs = 1
    trees_per_round = 1
    penalty_share = 1.0
    quantile = 0.5
    longest_step = np.inf
    centre, unit = 0.0, 1.0

    def __init__(self, rows: int, weights: Floats | None) -> None:
        relative = np.ones(rows) if weights is None else weights / weights.max()
        self.weights: Floats = relative / relative.mean()

    def best_constant(self, rows: Ints) -> Floats:
        """The score (outputs) with the least loss on `rows`."""
        raise NotImplementedError

    def each(self, scores: Floats, rows: Ints) -> Floats:
        """The loss of each of `rows`, given their `scores` (rows, outputs)."""
        raise NotImplementedError

    def correction(self, held_out: Floats) -> float:
        """What to add to all scores, given held-out ones (rows, outputs) in the target's units, NaN if untested."""
        return 0.0


class Squared(Loss):
    """The squared error, which the mean minimises."""

    code = SQUARED

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        super().__init__(len(values), weights)
        size = power_of_two_unit(values)
        scaled = values / size  # whose sums cannot overflow
        centre, spread = self._centre_and_spread(scaled) if np.ptp(scaled) else (scaled[0], 0.0)
        self.centre, self.unit = centre * size, spread * size
        self.targets = np.clip((scaled - centre) / (spread or 1), -1e8, 1e8)

    def _centre_and_spread(self, values: Floats) -> tuple[float, float]:
        mean = float(np.average(values, weights=self.weights))
        return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=self.weights)))

    def best_constant(self, rows: Ints) -> Floats:
        return np.array([np.average(self.targets[rows], weights=self.weights[rows])])

    def each(self, scores: Floats, rows: Ints) -> Floats:
        return (self.targets[rows] - scores[:, 0]) ** 2


class Quantile(Squared):
    """The pinball loss, which a quantile minimises. For the median, it is half the absolute error."""

    code = QUANTILE

    def __init__(self, values: Floats, weights: Floats | None = None, quantile: float = 0.5) -> None:
        self.quantile, self.penalty_share = quantile, 2 * quantile * (1 - quantile)  # about a row's hessian
        super().__init__(values, weights)

    def _centre_and_spread(self, values: Floats) -> tuple[float, float]:
        median = float(np.median(values))
        return median, float(np.median(abs(values[values != median] - median)))

    def best_constant(self, rows: Ints) -> Floats:
        return np.quantile(self.targets[rows], [self.quantile], weights=self.weights[rows], method="inverted_cdf")

    def each(self, scores: Floats, rows: Ints) -> Floats:
        errors = self.targets[rows] - scores[:, 0]
        return np.maximum(self.quantile * errors, (self.quantile - 1) * errors)

    def correction(self, held_out: Floats) -> float:
        """Trees fit their own rows too closely, so on new rows their quantiles lie too near the median."""
        rows = np.flatnonzero(~np.isnan(held_out[:, 0]))
        errors = self.unit * self.targets[rows] - (held_out[rows, 0] - self.centre)
        return float(np.quantile(errors, self.quantile, weights=self.weights[rows], method="inverted_cdf"))


class LogLoss(Loss):
    """The negative log-likelihood of class `codes`. Two classes have one score, the log odds of the second."""

    longest_step = 30.0  # Newton's method overshoots where a probability is near 0 or 1

    def __init__(self, codes: Ints, classes: int, weights: Floats | None = None) -> None:
        super().__init__(len(codes), weights)
        self.codes, self.targets, self.classes = codes, codes.astype(np.float32), max(classes, 2)
        self.code, self.outputs = (SOFTMAX, classes) if classes > 2 else (LOGISTIC, 1)
        self.trees_per_round = 1 if classes < 4 else 2  # each tree's splits serve only one division of the classes
        self.penalty_share = max(2 / self.classes, 0.2)  # since the more classes, the smaller each one's hessian

    def best_constant(self, rows: Ints) -> Floats:
        totals = np.bincount(self.codes[rows], self.weights[rows], self.classes)
        logs = np.log(np.where(totals > 0, totals, 0.1))  # a fold may lack a rare class
        return np.diff(logs) if self.outputs == 1 else logs - logs.mean()

    def each(self, scores: Floats, rows: Ints) -> Floats:
        return -np.log(np.maximum(probabilities(scores)[np.arange(len(rows)), self.codes[rows]], 1e-15))


def probabilities(scores: Floats) -> Floats:
    """Each class's probability, (rows, classes), given the `scores` (rows, outputs) of a `LogLoss`."""
    odds: Floats
    if scores.shape[1] == 1:
        odds = 1 / (1 + np.exp(np.minimum(scores * [1.0, -1.0], 700)))
    else:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
    return odds
