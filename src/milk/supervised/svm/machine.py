"""The support vector machine, and its models."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, NamedTuple, Self, cast

import numpy as np

from milk._core.data import ClassWeight, TrainingSet, check_class_weight
from milk._core.folds import Folds
from milk._core.inputs import Rows, take
from milk._core.learner import Learner
from milk._core.metrics import Needs
from milk._core.model import Classifier, check_binary
from milk._core.options import check_number
from milk._core.record import derived, record
from milk._core.soundness import check_array, check_indices, check_runs, require
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import DecodedTrial, MarginTrial, Problems, ProblemsModel
from milk.supervised._tuning.trials import Trial
from milk.supervised.svm.examples import Examples, VectorExamples, check_finite
from milk.supervised.svm.gram import Machine, row_margins
from milk.supervised.svm.kernels import SINGLE_ROUNDING, Kernel, VectorKernel, as_kernel, rbf_kernel
from milk.supervised.svm.solver import Batch
from milk.supervised.svm.tuning import SvmTrial

_ROUNDING_SHARE = 0.15  # of eps, which single precision may use up unchecked


@record
class SupportVectors(ProblemsModel):
    """The solutions of several problems, which store each support vector once.

    Problem p's margin is `biases[p]` + Σ coefs[m]·kernel(svs[members[m]], row), over `starts[p]` ≤ m < `starts[p + 1]`.
    """

    kernel: Kernel
    svs: Rows
    starts: Ints
    members: Ints
    coefs: Floats
    biases: Floats

    def _check(self) -> None:
        self.kernel._check_rows(self.svs)
        check_runs(self.starts, self.members)
        check_indices("members", self.members, len(self.svs))
        check_array("coefs", self.coefs, len(self.members))
        check_array("biases", self.biases, len(self.starts) - 1)

    @derived
    def _support(self) -> Examples:
        return self.kernel._examples(self.svs)

    @derived
    def _compiled(self) -> Machine:
        """For a kernel on rows of numbers: all that compiled code needs."""
        support = cast(VectorExamples, self._support)
        layout = support.points.panels, support.points.norms
        return support.formula, layout, support.centre, (self.starts, self.members), self.coefs, self.biases

    def _read(self, rows: Any) -> Rows:
        return self.kernel._read(rows, self.svs)

    def _problem_count(self) -> int:
        return len(self.biases)

    def _problem_margins(self, rows: Rows) -> Floats:
        support = self._support
        if len(rows) == 1 and isinstance(support, VectorExamples):
            margins = row_margins(self._compiled, rows)
        else:
            margins = support.alike(rows).margins(support, (self.starts, self.members), self.coefs, self.biases)
        return margins if type(self.kernel) is rbf_kernel else check_finite(margins)


@record
class SVMModel(Classifier):
    """A trained binary SVM. `apply` gives the margin, K(row, svs)·Yw − b, which is positive for the larger label."""

    solution: SupportVectors

    def _check(self) -> None:
        super()._check()
        check_binary(self)
        require(self.solution._problem_count() == 1, "there must be one solution")

    @property
    def svs(self) -> Rows:
        """The support vectors."""
        return self.solution.svs

    @property
    def Yw(self) -> Floats:
        """Each support vector's coefficient, signed by its class."""
        return self.solution.coefs

    @property
    def b(self) -> float:
        """The threshold."""
        return -float(self.solution.biases[0])

    @property
    def kernel(self) -> Kernel:
        return self.solution.kernel

    def _read(self, rows: Any) -> Rows:
        return self.solution._read(rows)

    def _margins(self, rows: Rows) -> Floats:
        margins: Floats = self.solution._problem_margins(rows)[0]
        return margins

    def _outputs(self, rows: Rows) -> Floats:
        return self._margins(rows)

    def _codes(self, rows: Rows) -> Ints:
        return (self._margins(rows) > 0).astype(np.intp)


class Solved(NamedTuple):
    """A solution, each support vector's row in the training data, and each problem's steps of SMO."""

    solution: SupportVectors
    support: Ints
    steps: Ints


@record
class svm_raw(Learner):
    """A binary support vector machine, whose model gives margins.

    Parameters
    ----------
    kernel : callable
        One of this module's kernels, or any function of two examples. It must be set before training.
    C : float
        The cost of a unit of violated margin. Larger values fit the training rows more closely.
    eps : float
        Training stops once the optimality conditions hold to within this gap.
    tol : float
        A coefficient below this counts as zero. Where all are below 1, it is relative to the largest.
    class_weight : 'balanced' or mapping, optional
        Multiplies C, class by class.

    Examples
    --------
    >>> from milk.supervised.svm import dot_kernel
    >>> model = svm_raw(dot_kernel(), C=10).train([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.svs.tolist(), model.apply([4])
    ([[1.0], [3.0]], 2.0)
    """

    kernel: Any = None
    C: float = 1.0
    eps: float = 1e-3
    tol: float = 1e-8
    _: KW_ONLY
    class_weight: ClassWeight = None

    def _check(self) -> None:
        check_number("C", self.C, above=0)
        check_number("eps", self.eps, above=0)
        check_number("tol", self.tol, least=0)
        check_class_weight(self.class_weight)
        if self.kernel is not None:
            as_kernel(self.kernel)

    def _read(self, features: Any) -> Rows:
        return as_kernel(self.kernel)._read(features)

    def _fit(self, data: TrainingSet) -> SVMModel:
        data.require_two_classes(self)
        return SVMModel(data.classes, self._fit_problems(data, Problems.pairs(2)))

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        data.require_two_classes(variants[0])
        if DecodedTrial.serves(data, needs):
            return DecodedTrial(variants, data, folds, needs, Problems.pairs(2))
        return Trial(variants, data, folds, needs)

    def _problem_solver(self) -> Self:
        return self

    @classmethod
    def _margin_trial(
        cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, problems: Problems
    ) -> MarginTrial:
        return SvmTrial(variants, data, folds, problems)

    def _fit_problems(self, data: TrainingSet, problems: Problems) -> SupportVectors:
        return self._solve(data, problems).solution

    def _solve(self, data: TrainingSet, problems: Problems, max_steps: int = sys.maxsize) -> Solved:
        order, weights = np.argsort(data.codes, kind="stable"), self._weights(data)
        rows, problems = take(data.features, order), problems.of_rows(np.bincount(data.codes))
        weights = np.ones(len(data)) if weights is None else weights[order]
        examples, rounding = self._working_examples(rows, self.C * float(weights.max()))
        costs, eps = np.array([self.C], float), float(self.eps) * (1 - _ROUNDING_SHARE)
        batch = Batch(examples, problems, weights[None], np.arange(2), costs, eps, max_steps=max_steps).solve()
        self._verify(batch, rows, rounding)
        solution, used = self._support_vectors(batch, rows)
        return Solved(solution, order[used], batch.steps[0, 0])

    def _working_examples(self, rows: Rows, bound: float) -> tuple[Examples, Floats]:
        """`rows` in the precision that coefficients up to `bound` need, and the error to expect in their values."""
        kernel = as_kernel(self.kernel)
        if self.eps >= 1e-4 and SINGLE_ROUNDING * bound * len(rows) ** 0.5 < 10 * self.eps:
            return kernel._rough_examples(rows)
        return kernel._examples(rows), np.zeros(len(rows))

    def _verify(self, batch: Batch, rows: Rows, rounding: Floats) -> None:
        """Finish in double precision those problems whose residuals may have been rounded too far."""
        terms = batch.coefs[0, 0] * rounding[batch.problems.members]
        errors = 2 * np.sqrt(np.add.reduceat(terms**2, batch.problems.starts[:-1]))
        if doubtful := np.flatnonzero(errors > self.eps * _ROUNDING_SHARE).tolist():
            exact = self.kernel._examples(rows)
            parallel_map(lambda problem: batch.refine(exact, 0, 0, problem, self.eps), doubtful)

    def _support_vectors(self, batch: Batch, rows: Rows) -> tuple[SupportVectors, Ints]:
        coefs, kernel = batch.coefs[0, 0], copy.copy(as_kernel(self.kernel))
        kept = np.flatnonzero(abs(coefs) > self.tol * min(abs(coefs).max(), 1))
        used, members = np.unique(batch.problems.members[kept], return_inverse=True)
        svs = take(rows, used) if isinstance(kernel, VectorKernel) else copy.deepcopy(take(rows, used))
        starts = np.searchsorted(kept, batch.problems.starts)
        return SupportVectors(kernel, svs, starts, members, coefs[kept], check_finite(batch.biases[0, 0])), used
