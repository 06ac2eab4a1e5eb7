"""From a member's scores to what a blend averages: a logit for each class, or a number."""

from dataclasses import replace
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats
from milk.supervised._auto.pool import Pool

_LEAST_PROBABILITY = 0.02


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

    If there is a `shift`, that is the log of the number plus `shift`. It is held below `highest`, since an exponential
    cannot be trusted beyond the training rows.
    """

    centre: float
    unit: float
    shift: float | None
    highest: float

    def check(self, outputs: int) -> None:
        require(outputs == 1, "a regressor has one output")
        check_array("the link", np.array([self.centre, self.unit, self.shift or 0, self.highest], float), 4)

    def outputs(self, scores: Floats) -> Floats:
        values = self.centre + self.unit * scores
        return values if self.shift is None else np.exp(np.minimum(values, self.highest)) - self.shift

    def unbiased(self, scores: Floats, truth: Floats, weights: Floats) -> Self:
        """A link under which held-out `scores` have the mean of the `truth`. Undoing a log leaves the mean too low."""
        if self.shift is None:
            return self
        from scipy.special import logsumexp

        wanted, found = (logsumexp(self.unit * each[:, 0].astype(float), b=weights) for each in (truth, scores))
        return replace(self, centre=self.centre + float(wanted - found))
