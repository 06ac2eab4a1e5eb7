"""What the default classifier learns."""

from typing import Any

import numpy as np

from milk._core.inputs import Rows, as_floats
from milk._core.model import ProbabilisticClassifier
from milk._core.record import derived, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats, Ints
from milk.supervised._calibration import Calibration
from milk.supervised._default.one_row import default_class
from milk.supervised._multiclass.problems import Problems
from milk.supervised.featureselection import filterfeatures
from milk.supervised.gridsearch import TunedModel
from milk.supervised.normalise import FillModel, RescalingModel
from milk.supervised.svm import rbf_kernel
from milk.supervised.svm.machine import SupportVectors


@record
class CalibratedModel(ProbabilisticClassifier):
    """Binary problems whose margins are turned into the probability of each class."""

    problems: Problems
    solution: SupportVectors
    calibration: Calibration

    def _check(self) -> None:
        super()._check()
        self.solution._check_solves(self.problems, len(self.classes))
        check_array("offsets", self.calibration.offsets, len(self.classes))

    def _read(self, rows: Any) -> Rows:
        return self.solution._read(rows)

    def _strengths(self, rows: Rows) -> Floats:
        problems, classes = self.problems, len(self.classes)
        return self.solution._decoded(rows, len(problems), lambda margins: problems.strengths(margins, classes))

    def _probabilities(self, rows: Rows) -> Floats:
        return self.calibration.probabilities(self._strengths(rows))

    def _codes(self, rows: Rows) -> Ints:
        codes: Ints = self.calibration.logits(self._strengths(rows)).argmax(axis=1)
        return codes


@record
class DefaultModel(TunedModel):
    """Fills, rescales and selects columns, then applies calibrated SVMs."""

    def _check(self) -> None:
        super()._check()
        kinds = [FillModel, RescalingModel, filterfeatures, CalibratedModel]
        require(list(map(type, self.steps)) == kinds, "the steps must be those of the default classifier")
        filling, scaling, selection, machines = self.models
        require(filling.width == scaling.width == selection.width, "the steps must take rows of one length")
        require(type(machines.solution.kernel) is rbf_kernel, "the kernel must be an rbf_kernel")
        check_array("svs", machines.solution.svs, None, len(selection.idxs))

    def apply(self, row: Any) -> Any:
        """The label of one example."""
        labels, shape, parts = self._one_row
        plain = type(row) is np.ndarray and row.shape == shape and row.dtype.kind == "f"
        code = default_class(as_floats(row, "features") if plain else self._read_row(row)[0], *parts)
        return labels[code] if code >= 0 else super().apply(row)  # which explains the overflow

    @derived
    def _one_row(self) -> tuple[list[Any], tuple[int], tuple[Any, ...]]:
        filling, scaling, selection, machines = self.models
        cleaning, calibration = (filling.fill, scaling.rescaling.terms, selection.idxs), machines.calibration
        problems = machines.problems.matrix
        parts = cleaning, machines.solution._compiled, problems, float(calibration.slope), calibration.offsets
        return machines.classes.tolist(), (filling.width,), parts
