"""Probabilities for the binary SVMs of a multi-class problem, fitted to their held-out margins (Platt, 1999).

Each problem's own sigmoid turns its margins into log odds, since a margin means more in some problems than in others.
These give each class a strength, and one `Calibration` turns the strengths into probabilities.
"""

from typing import NamedTuple, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.record import Record, record
from milk._core.soundness import check_array
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._calibration import Calibration
from milk.supervised._multiclass.problems import MarginTrial, Problems, unseen_classes

_PRIOR_PRECISION = 2.0  # which is worth a few rows
_USUAL_SLOPE, _LEAST_SLOPE = 3.0, 0.05  # in log odds for each unit of an SVM's margin
_SIGMOID_PRECISION = 1.0  # of a Gaussian prior around the usual slope and no offset
_NEWTON_STEPS = 20
_MOST_MARGINS = 2**24  # that are kept. With more problems × rows than this, the problems get no sigmoids


@record
class Sigmoids(Record):
    """For each binary problem, the log odds of side +1 are slope · margin + offset."""

    slopes: Floats
    offsets: Floats

    def _check(self) -> None:
        check_array("slopes", self.slopes, None)
        check_array("offsets", self.offsets, len(self.slopes))

    @classmethod
    def fit(cls, problem: Ints, margins: Floats, sides: Floats, weights: Floats, count: int) -> Self:
        """Newton's method, on `count` problems at once. The arrays have an entry for each row of each problem."""

        def sums(terms: Floats) -> Floats:
            return np.bincount(problem, terms, count)

        slopes, offsets, prior = np.zeros(count), np.zeros(count), _SIGMOID_PRECISION
        for _ in range(_NEWTON_STEPS):
            expected = np.tanh((slopes[problem] * margins + offsets[problem]) / 2)  # the side, on average
            residuals, variances = weights * (sides - expected) / 2, weights * (1 - expected**2) / 4
            slope_gradient = sums(residuals * margins) - prior * (slopes - _USUAL_SLOPE)
            offset_gradient = sums(residuals) - prior * offsets
            offset_curvature = sums(variances) + prior
            centres = sums(variances * margins) / offset_curvature
            slope_curvature = sums(variances * (margins - centres[problem]) ** 2) + prior * (1 + centres**2)
            steps = np.maximum((slope_gradient - centres * offset_gradient) / slope_curvature, _LEAST_SLOPE - slopes)
            slopes, offsets = slopes + steps, offsets + offset_gradient / offset_curvature - centres * steps
            if abs(steps).max() < 0.01:
                break
        return cls(slopes, offsets)

    def log_odds(self, margins: Floats) -> Floats:
        """From margins of problems × rows."""
        return self.slopes[:, None] * margins + self.offsets[:, None]


class PlattFit(NamedTuple):
    """The two stages of a calibration, and the held-out probabilities that they give to some `rows`."""

    sigmoids: Sigmoids | None
    calibration: Calibration
    rows: Ints
    probabilities: Floats


def calibrate(trial: MarginTrial, variant: int, data: TrainingSet, folds: Folds, problems: Problems) -> PlattFit:
    """Cross-validate one of the trial's variants, and calibrate its margins."""
    rows, classes = np.flatnonzero(predictable_rows(data, folds)), len(data.classes)
    if not len(rows):
        return PlattFit(None, Calibration(1.0, np.zeros(classes)), rows, np.empty((0, classes)))
    keeps_margins = 1 < len(problems) <= _MOST_MARGINS / len(data)
    kept = np.empty((len(problems) if keeps_margins else classes, len(data)))

    def keep(_: Ints, tested: Ints, margins: Floats) -> None:
        kept[:, tested] = margins if keeps_margins else problems.strengths(margins, classes).T

    trial(np.array([variant]), np.arange(len(folds)), keep)
    held_out, codes = kept[:, rows], data.codes[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows] / data.weights[rows].mean()
    sigmoids = _fit_sigmoids(held_out, codes, weights, problems, classes) if keeps_margins else None
    strengths = problems.strengths(sigmoids.log_odds(held_out), classes) if sigmoids else held_out.T
    calibration = Calibration.of_held_out(strengths, codes, weights, precision=_PRIOR_PRECISION)
    return PlattFit(sigmoids, calibration, rows, calibration.probabilities(strengths))


def predictable_rows(data: TrainingSet, folds: Folds) -> Bools:
    """Which rows are tested by a fold that trains on their class. Any other is wrong whatever the model."""
    return ~unseen_classes(data, folds)[np.arange(len(data)), data.codes]


def _fit_sigmoids(margins: Floats, codes: Ints, weights: Floats, problems: Problems, classes: int) -> Sigmoids:
    """Each problem is judged on the rows of its own classes."""
    of_rows = problems.of_rows(np.bincount(codes, minlength=classes))
    problem, rows = (
        np.arange(len(problems)).repeat(np.diff(of_rows.starts)),
        codes.argsort(kind="stable")[of_rows.members],
    )
    return Sigmoids.fit(problem, margins[problem, rows], of_rows.sides, weights[rows], len(problems))
