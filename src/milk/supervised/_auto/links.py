"""From a member's scores to what a blend averages: a logit for each class, or a number."""

import math
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats
from milk.supervised._auto.link_loops import fill_calibration_terms
from milk.supervised._auto.pool import Pool, logits_of

type Form = Literal["plain", "root", "log"]

_CALIBRATION_CAUTION = 0.3
_MOST_CORRECTION = 3.0


@record
class ClassLink(Record):
    """Scores are logits already, unless there is a `calibration`: then they are rough probabilities.

    Two classes have one score, that of the second.
    """

    calibration: Pool | None = None

    @classmethod
    def calibrated(cls, scores: Floats, truth: Floats, evidence: Floats, kept_rates: Floats | None) -> Self:
        """From the held-out `scores` of a regression on the classes' indicators. It leaves `kept_rates` as they are."""
        pool = Pool.of_logits(_calibration_terms(scores), truth, evidence, _CALIBRATION_CAUTION)
        if kept_rates is not None:
            pool = pool.anchored(_calibration_terms(kept_rates[None]), logits_of(kept_rates))
        return cls(pool)

    def check(self, outputs: int) -> None:
        if self.calibration:
            self.calibration.check(2, outputs)

    def outputs(self, scores: Floats) -> Floats:
        return self.calibration.combine(_calibration_terms(scores)) if self.calibration else scores


def _calibration_terms(scores: Floats) -> Floats:
    """2 × rows × outputs: rough probabilities and their logs, of which a calibration finds the best sum."""
    terms = np.empty((2, *scores.shape))
    fill_calibration_terms(scores, terms)
    return terms


@record
class NumberLink(Record):
    """A score stands for `centre + unit * score`: the number itself, its root, or the log of the number plus `shift`.

    A log is held below `highest`, since an exponential cannot be trusted beyond the training rows.
    """

    form: Form
    centre: float
    unit: float
    shift: float
    highest: float

    def check(self, outputs: int) -> None:
        require(outputs == 1, "a regressor has one output")
        check_array("the link", np.array([self.centre, self.unit, self.shift, self.highest], float), 4)

    def outputs(self, scores: Floats) -> Floats:
        values = self.centre + self.unit * scores
        if self.form == "root":
            return np.square(np.maximum(values, 0))
        if self.form == "log":
            return np.exp(np.minimum(values, self.highest)) - self.shift
        return values

    def unbiased(self, scores: Floats, truth: Floats, weights: Floats) -> Self:
        """A link that makes up for the shortfall of the mean when a root or a log is undone, given held-out `scores`.

        A shift of all the scores is no part of that. Over time it is one season's, which the refit will have learnt.
        """
        scores = scores + np.average(truth - scores, axis=0, weights=weights)
        if self.form == "root":
            factor = math.sqrt(self._sum_of_squares(truth, weights) / self._sum_of_squares(scores, weights))
            factor = min(factor, _MOST_CORRECTION)
            return replace(self, centre=factor * self.centre, unit=factor * self.unit)
        if self.form == "log":
            shortfall = self._log_of_sum(truth, weights) - self._log_of_sum(scores, weights)
            return replace(self, centre=self.centre + shortfall)
        return self

    def _sum_of_squares(self, scores: Floats, weights: Floats) -> float:
        roots = np.maximum(self.centre / self.unit + scores[:, 0].astype(float), 0)
        return float(weights @ np.square(roots)) + 1e-9

    def _log_of_sum(self, scores: Floats, weights: Floats) -> float:
        from scipy.special import logsumexp

        return float(logsumexp(self.unit * scores[:, 0].astype(float), b=weights))
