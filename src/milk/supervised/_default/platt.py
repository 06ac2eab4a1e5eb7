"""Probabilities for the binary SVMs of a multi-class problem, fitted to their held-out margins (Platt, 1999)."""

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._calibration import Calibration
from milk.supervised._multiclass.problems import MarginTrial, Problems, unseen_classes
from milk.supervised.svm import svm_raw

_PRIOR_PRECISION = 2.0  # which is worth a few rows
_FOLDS = 5


def calibrate_svm(learner: svm_raw, data: TrainingSet, problems: Problems) -> Calibration:
    """Cross-validate one SVM, and calibrate its margins."""
    folds = data.folds(_FOLDS)
    rows = np.flatnonzero(predictable_rows(data, folds))
    trial = svm_raw._margin_trial([learner], data, folds, problems)
    return calibrate(held_out_strengths(trial, 0, data, folds, problems)[rows], data, rows)


def predictable_rows(data: TrainingSet, folds: Folds) -> Bools:
    """Which rows are tested by a fold that trains on their class. Any other is wrong whatever the model."""
    return ~unseen_classes(data, folds)[np.arange(len(data)), data.codes]


def held_out_strengths(trial: MarginTrial, variant: int, data: TrainingSet, folds: Folds, problems: Problems) -> Floats:
    """Rows × classes, for one of the trial's variants. Rows that no fold tests hold NaN."""
    strengths = np.full((len(data), len(data.classes)), np.nan)

    def keep(_: Ints, rows: Ints, margins: Floats) -> None:
        strengths[rows] = problems.strengths(margins, len(data.classes))

    trial(np.array([variant]), np.arange(len(folds)), keep)
    return strengths


def calibrate(strengths: Floats, data: TrainingSet, rows: Ints) -> Calibration:
    """From the held-out `strengths` of some `rows` of the data, of which there may be none."""
    if not len(rows):
        return Calibration(1.0, np.zeros(len(data.classes)))
    weights = None if data.weights is None else data.weights[rows]
    return Calibration.of_held_out(strengths, data.codes[rows], weights, caution=_PRIOR_PRECISION)
