"""The terms of a calibration."""

import math

from milk._runtime.jit import compiled
from milk._runtime.types import Floats

_LEAST_PROBABILITY = 0.02


@compiled
def fill_calibration_terms(scores: Floats, terms: Floats) -> None:
    """Fill `terms` (2 × rows × outputs) with a line and a log of `scores`, each on about the scale of logits."""
    for i in range(len(scores)):
        for j in range(scores.shape[1]):
            line, log = 2 * scores[i, j], math.log(max(scores[i, j], _LEAST_PROBABILITY))
            if scores.shape[1] == 1:  # less those of the other class
                line, log = 2 * line - 2, log - math.log(max(1 - scores[i, j], _LEAST_PROBABILITY))
            terms[0, i, j], terms[1, i, j] = line, log
