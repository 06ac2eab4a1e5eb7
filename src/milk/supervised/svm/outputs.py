"""Turning an SVM's margins into labels or probabilities."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows, take
from milk._core.learner import Learner, Wrapper
from milk._core.metrics import Needs
from milk._core.model import Classifier, Model, ProbabilisticClassifier, check_binary
from milk._core.record import record
from milk._core.soundness import check_array
from milk._core.validation import fit_fold
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._calibration import Calibration
from milk.supervised._multiclass.problems import ProblemSolver, solver_of
from milk.supervised._tuning.trials import Trial, trial_of
from milk.supervised.classifier import MarginReader, PipelineModel

_FOLDS = 5


def _both_sides(margins: Floats) -> Floats:
    return np.concatenate([-margins, margins], axis=1)


@record
class SignModel(MarginReader, Classifier):
    """Gives the larger label to a positive margin, and the smaller to any other."""

    def _check(self) -> None:
        super()._check()
        check_binary(self)

    def _margins(self, rows: Rows) -> Floats:
        margins: Floats = rows[:, 0]
        return margins

    def _codes(self, rows: Rows) -> Ints:
        return (self._margins(rows) > 0).astype(np.intp)


@record
class svm_binary(MarginReader, Learner):
    """A pipeline step that turns margins into labels.

    >>> svm_binary().train([-1.5, 2.0], ["no", "yes"]).apply(0.3)
    'yes'
    """

    _only_takes_signs = True

    def _fit(self, data: TrainingSet) -> SignModel:
        data.require_two_classes(self)
        return SignModel(data.classes)


@record
class svm_to_binary(Wrapper):
    """Makes a learner of margins, such as `svm_raw`, into a learner of labels.

    >>> from milk.supervised.svm import dot_kernel, svm_raw
    >>> svm_to_binary(svm_raw(dot_kernel())).train([[0], [1], [3], [4]], ["a", "a", "b", "b"]).apply([2.5])
    'b'
    """

    def _fit(self, data: TrainingSet) -> Model:
        data.require_two_classes(self)
        return PipelineModel((self.base._fit(data), SignModel(data.classes)))

    def _problem_solver(self) -> ProblemSolver | None:
        return solver_of(self.base)

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        if all(variant._problem_solver() for variant in variants):
            return trial_of([variant.base for variant in variants], data, folds, needs)
        return Trial(variants, data, folds, needs)


@record
class SigmoidModel(MarginReader, ProbabilisticClassifier):
    """Gives the probability of the larger label for a margin."""

    calibration: Calibration

    def _check(self) -> None:
        super()._check()
        check_binary(self)
        check_array("offsets", self.calibration.offsets, 2)

    def _probabilities(self, rows: Rows) -> Floats:
        return self.calibration.probabilities(_both_sides(rows))

    def _outputs(self, rows: Rows) -> Floats:
        return self._probabilities(rows)[:, 1]


@record
class svm_sigmoidal_correction(MarginReader, Learner):
    """A pipeline step that turns margins into the probability of the larger label (Platt, 1999).

    An SVM's margins on its own training rows are too confident. So in a pipeline, if each class has ten rows or
    origins, this step learns from the held-out margins of five folds.

    >>> model = svm_sigmoidal_correction().train([-2, -1, 1, 2], [0, 0, 1, 1])
    >>> round(model.apply(1.5), 2)
    0.73
    """

    def _fit(self, data: TrainingSet) -> SigmoidModel:
        data.require_two_classes(self)
        return SigmoidModel(data.classes, Calibration.fit(_both_sides(data.features), data.codes, data.weights))

    def _fit_after(self, before: Learner, given: TrainingSet, margins: TrainingSet) -> SigmoidModel:
        """In a pipeline, whose step `before` learnt from `given`, and gave its rows `margins`."""
        given.require_two_classes(self)
        units = np.arange(len(given)) if given.origins is None else given.origins
        if min(len(np.unique(units[given.codes == code])) for code in (0, 1)) < 2 * _FOLDS:
            return self._fit(margins)
        folds = given.folds(_FOLDS)
        if not folds.can_hold_out:
            return self._fit(margins)
        rows = np.flatnonzero(folds.tested)
        scores = _held_out_margins(before, given, folds)[rows]
        weights = None if given.weights is None else given.weights[rows]
        return SigmoidModel(given.classes, Calibration.of_held_out(_both_sides(scores), given.codes[rows], weights))


def _held_out_margins(learner: Learner, data: TrainingSet, folds: Folds) -> Floats:
    """Rows × 1. They are zero in a fold that has only one class to train on."""
    margins = np.zeros((len(data), 1))

    def run(fold: int) -> None:
        model, rows = fit_fold(learner, data.take(folds.train(fold))), folds.test(fold)
        if len(model._classes()) == 2:
            margins[rows, 0] = model._margins(model._read(take(data.features, rows)))

    parallel_map(run, range(len(folds)), parallel=learner._threadable())
    return margins
