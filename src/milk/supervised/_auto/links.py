"""From a member's scores to what a blend averages: a logit for each class, or a number."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats
from milk.supervised._auto.pool import Pool

_LEAST_PROBABILITY = 0.02
_MOST_CORRECTION = 3.0


@record
class ClassLink(Record):
    """Scores are logits already, unless there is a `calibration`: then they are rough probabilities.

    Two classes have one score, that of the second.
    """

    calibration: Pool | None = None

    def check(self, outputs: int) -> None:
        if self.calibration:
            self.calibration.check(2, outputs)

    def outputs(self, scores: Floats) -> Floats:
        return self.calibration.combine(calibration_terms(scores)) if self.calibration else scores


def calibration_terms(scores: Floats) -> Floats:
    """2 × rows × outputs: rough probabilities and their logs, of which a calibration finds the best sum."""
    logs = np.log(np.maximum(scores, _LEAST_PROBABILITY))
    if scores.shape[1] == 1:
        return np.array([4 * scores - 2, logs - np.log(np.maximum(1 - scores, _LEAST_PROBABILITY))])
    return np.array([2 * scores, logs])


@record
class NumberLink(Record):
    """A score stands for `centre + unit * score`.

    That is the number itself; or its `root`; or, if there is a `shift`, the log of the number plus `shift`. A log is
    held below `highest`, since an exponential cannot be trusted beyond the training rows.
    """

    centre: float
    unit: float
    shift: float | None
    highest: float
    root: bool = False

    def check(self, outputs: int) -> None:
        require(outputs == 1, "a regressor has one output")
        check_array("the link", np.array([self.centre, self.unit, self.shift or 0, self.highest], float), 4)

    def outputs(self, scores: Floats) -> Floats:
        values = self.centre + self.unit * scores
        if self.root:
            return np.square(np.maximum(values, 0))
        return values if self.shift is None else np.exp(np.minimum(values, self.highest)) - self.shift

    def unbiased(self, scores: Floats, truth: Floats, weights: Floats) -> Self:
        """A link under which held-out `scores` have the mean of the `truth`. Undoing a root or a log leaves it low."""
        from scipy.special import logsumexp

        both = truth[:, 0].astype(float), scores[:, 0]
        if self.root:
            wanted, found = (np.maximum(self.centre / self.unit + each, 0) ** 2 @ weights + 1e-9 for each in both)
            factor = min(math.sqrt(wanted / found), _MOST_CORRECTION)
            return replace(self, centre=factor * self.centre, unit=factor * self.unit)
        if self.shift is None:
            return self
        wanted, found = (logsumexp(self.unit * each, b=weights) for each in both)
        return replace(self, centre=self.centre + float(wanted - found))
