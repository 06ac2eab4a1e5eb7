"""What the default classifier learns."""

from typing import Any

from milk._core.inputs import Rows
from milk._core.model import ProbabilisticClassifier
from milk._core.record import record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats, Ints
from milk.supervised._calibration import Calibration
from milk.supervised._default.platt import Sigmoids
from milk.supervised._default.scaling import RobustScaling
from milk.supervised._multiclass.problems import Problems
from milk.supervised.gridsearch import TunedModel
from milk.supervised.svm import rbf_kernel
from milk.supervised.svm.machine import SupportVectors


@record
class CalibratedModel(ProbabilisticClassifier):
    """Binary problems whose margins are turned into the probability of each class."""

    problems: Problems
    solution: SupportVectors
    calibration: Calibration
    sigmoids: Sigmoids | None = None

    def _check(self) -> None:
        super()._check()
        self.solution._check_solves(self.problems, len(self.classes))
        check_array("offsets", self.calibration.offsets, len(self.classes))
        if self.sigmoids:
            check_array("slopes", self.sigmoids.slopes, len(self.problems))

    def _read(self, rows: Any) -> Rows:
        return self.solution._read(rows)

    def _strengths(self, rows: Rows) -> Floats:
        return self.solution._decoded(rows, len(self.problems), self._strengths_of)

    def _strengths_of(self, margins: Floats) -> Floats:
        return self.problems.strengths(self.sigmoids.log_odds(margins) if self.sigmoids else margins, len(self.classes))

    def _probabilities(self, rows: Rows) -> Floats:
        return self.calibration.probabilities(self._strengths(rows))

    def _codes(self, rows: Rows) -> Ints:
        codes: Ints = self.calibration.logits(self._strengths(rows)).argmax(axis=1)
        return codes


@record
class DefaultModel(TunedModel):
    """A `RobustScaling` and a `CalibratedModel`. Models saved by version 1.0 scale in three steps instead."""

    def _check(self) -> None:
        super()._check()
        scaling, machines = self.models[0], self.models[-1]
        require(type(machines) is CalibratedModel, "the last step must be a CalibratedModel")
        require(type(machines.solution.kernel) is rbf_kernel, "the kernel must be an rbf_kernel")
        if type(scaling) is RobustScaling:
            require(len(self.steps) == 2, "there must be two steps")
            check_array("svs", machines.solution.svs, None, len(scaling.columns))

    def _last_input(self, rows: Rows) -> Rows:
        scaling = self.steps[0]  # whose outputs are always finite, and need no second check
        return scaling._outputs(rows) if type(scaling) is RobustScaling else super()._last_input(rows)
