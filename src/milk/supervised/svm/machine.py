"""The support vector machine, and its models."""

import copy
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows, take
from milk._core.learner import Learner
from milk._core.metrics import Needs
from milk._core.model import Classifier, check_binary
from milk._core.options import check_number
from milk._core.record import record
from milk._core.soundness import check_array, check_indices, check_runs, require
from milk._core.targets import ClassWeight, check_class_weight
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import DecodedTrial, MarginTrial, Problems, ProblemsModel
from milk.supervised._tuning.trials import Trial
from milk.supervised.svm._examples import Examples, VectorExamples, check_finite
from milk.supervised.svm._margin_loops import row_margins
from milk.supervised.svm._solver import Batch
from milk.supervised.svm._trial import SvmTrial
from milk.supervised.svm.kernels import Kernel, VectorKernel, as_kernel, rbf_kernel

_ROUNDING_SHARE = 0.15  # the share of eps that is set aside for float32 rounding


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

    @cached_property
    def _support(self) -> Examples:
        return self.kernel._examples(self.svs)

    @cached_property
    def _packed(self) -> tuple[Any, ...]:
        """For a kernel on rows of numbers: the arguments of `row_margins`."""
        support = cast(VectorExamples, self._support)
        points, terms = support.points, (self.starts, self.members, self.coefs, self.biases)
        return *support.formula, points.panels, points.norms, support.centre, *terms

    def _read(self, rows: Any) -> Rows:
        return self.kernel._read(rows, self.svs)

    def _problem_count(self) -> int:
        return len(self.biases)

    def _problem_margins(self, rows: Rows) -> Floats:
        support = self._support
        if len(rows) == 1 and isinstance(support, VectorExamples):
            margins = row_margins(rows, *self._packed)
        else:
            margins = support.prepare(rows).margins(support, self.starts, self.members, self.coefs, self.biases)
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
        examples, rounding = as_kernel(self.kernel)._working_examples(rows, self.C * float(weights.max()), self.eps)
        costs, eps = np.array([self.C], float), float(self.eps) * (1 - _ROUNDING_SHARE)
        batch = Batch(examples, problems, weights[None], np.arange(2), costs, eps, max_steps=max_steps).solve()
        self._refine(batch, rows, rounding)
        solution, used = self._support_vectors(batch, rows)
        return Solved(solution, order[used], batch.steps[0, 0])

    def _refine(self, batch: Batch, rows: Rows, rounding: Floats) -> None:
        """Refine in float64 each solution whose float32 rounding could exceed its share of `eps`."""
        terms = batch.coefs[0, 0] * rounding[batch.problems.members]
        errors = 2 * np.sqrt(np.add.reduceat(terms**2, batch.problems.starts[:-1]))
        if inexact := np.flatnonzero(errors > self.eps * _ROUNDING_SHARE).tolist():
            exact = self.kernel._examples(rows)
            parallel_map(lambda problem: batch.refine(exact, 0, 0, problem, self.eps), inexact)

    def _support_vectors(self, batch: Batch, rows: Rows) -> tuple[SupportVectors, Ints]:
        coefs, kernel = batch.coefs[0, 0], copy.copy(as_kernel(self.kernel))
        kept = np.flatnonzero(abs(coefs) > self.tol * min(abs(coefs).max(), 1))
        used, members = np.unique(batch.problems.members[kept], return_inverse=True)
        svs = take(rows, used) if isinstance(kernel, VectorKernel) else copy.deepcopy(take(rows, used))
        starts = np.searchsorted(kept, batch.problems.starts)
        return SupportVectors(kernel, svs, starts, members, coefs[kept], check_finite(batch.biases[0, 0])), used
