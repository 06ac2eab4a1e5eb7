"""The support vector machine as a scikit-learn classifier."""

import math
import sys
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_matrix
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.types import Array, Floats, Ints
from milk.ext.sklearn._base import Probabilities
from milk.supervised._default.default_model import CalibratedModel
from milk.supervised._default.platt import calibrate
from milk.supervised._multiclass.problems import Problems
from milk.supervised.multi import MultiClassModel
from milk.supervised.svm import dot_kernel, polynomial_kernel, precomputed_kernel, rbf_kernel, svm_raw

_CALIBRATION_FOLDS = 5


@record
class SVC(Probabilities):
    """`one_against_one(svm_raw(...))`. Margins break a tied vote, as with scikit-learn's `break_ties=True`.

    Parameters
    ----------
    C, degree, gamma, coef0, tol, max_iter, class_weight, decision_function_shape
        As in scikit-learn.
    kernel : {'rbf', 'linear', 'poly', 'precomputed'}
    probability : bool
        Whether to offer `predict_proba`, which is calibrated on the held-out margins of five folds. Near a
        boundary, the most probable class need not be the one that `predict` gives.
    shrinking, cache_size, verbose, break_ties, random_state
        They have no effect. Training draws no random numbers.

    Examples
    --------
    >>> SVC(kernel="linear", C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).decision_function([[4]])
    array([2.])
    """

    _calibrated = None

    _: KW_ONLY
    C: float = 1.0
    kernel: str = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    probability: bool = False
    tol: float = 1e-3
    cache_size: float = 200
    class_weight: Any = None
    verbose: bool = False
    max_iter: int = -1
    decision_function_shape: str = "ovr"
    break_ties: bool = True
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. The model that milk made is kept as `model_`."""
        super().fit(X, y, sample_weight)
        if sample_weight is not None:  # rows of weight zero were left out
            self.support_: Ints = np.flatnonzero(np.asarray(sample_weight))[self.support_]
        return self

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        if self.kernel != "precomputed":
            return super().predict(X)
        codes = self._scores(self._margins(X)).argmax(axis=1)
        labels: Array = self.classes_[codes]
        return labels

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        margins = self._margins(X)
        if self._calibrated is None:
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        return self._calibrated.calibration.probabilities(self._calibrated._strengths_of(margins))

    predict_log_proba = available_if(lambda self: self.probability)(Probabilities.predict_log_proba)

    def decision_function(self, X: Any) -> Floats:
        """For two classes, each row's margin. For more, a score for each class or, with 'ovo', a margin a pair."""
        margins = self._margins(X)
        if len(margins) == 1:
            return margins.ravel()
        return -margins.T if self.decision_function_shape == "ovo" else self._scores(margins)

    @property
    def support_vectors_(self) -> Floats:
        svs = self._model.solution.svs
        vectors: Floats = np.empty((0, 0)) if self.kernel == "precomputed" else svs / self._stretch
        return vectors

    @property
    def n_support_(self) -> Ints:
        return np.bincount(self._support_classes(), minlength=len(self.classes_))

    @property
    def dual_coef_(self) -> Floats:
        solution, (own, other) = self._model.solution, self._member_classes()
        coefs = np.zeros((len(self.classes_) - 1, len(solution.svs)))
        coefs[other - (other > own), solution.members] = self._sign * solution.coefs
        return coefs

    @property
    def intercept_(self) -> Floats:
        intercepts: Floats = self._sign * self._model.solution.biases
        return intercepts

    @property
    def coef_(self) -> Floats:
        if self.kernel != "linear":
            raise AttributeError("coef_ needs kernel='linear'.")
        coefs: Floats = self._sign * (self._expansion() @ self.support_vectors_)
        return coefs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        self._require("kernel", "rbf", "linear", "poly", "precomputed")
        self._require("decision_function_shape", "ovr", "ovo")
        self._require("probability", False, True)
        kernel, self._stretch = self._kernel(X)
        learner = svm_raw(kernel, self.C, check_number("tol", self.tol, above=0), class_weight=self.class_weight)
        return learner, np.arange(len(X)) if self.kernel == "precomputed" else self._stretched(X)

    def _fit(self, learner: Any, data: TrainingSet) -> Model:
        limit = sys.maxsize if self.max_iter == -1 else check_count("max_iter", self.max_iter, most=sys.maxsize)
        problems = Problems.pairs(len(data.classes))
        solution, self.support_, self.n_iter_ = learner._solve(data, problems, limit)
        self._calibrated = None
        if self.probability:
            folds = data.folds(_CALIBRATION_FOLDS)
            platt = calibrate(svm_raw._margin_trial([learner], data, folds, problems), 0, data, folds, problems)
            self._calibrated = CalibratedModel(data.classes, problems, solution, platt.calibration, platt.sigmoids)
        return MultiClassModel(data.classes, problems, solution)

    def _kernel(self, X: Floats) -> tuple[Any, float]:
        """The kernel, and what to multiply the rows by. That stands in for gamma where the kernel cannot hold it."""
        if self.kernel in ("linear", "precomputed"):
            return dot_kernel() if self.kernel == "linear" else precomputed_kernel(X), 1.0
        length = self._length_scale(X)
        if self.kernel == "poly":
            return polynomial_kernel(check_count("degree", self.degree), check_number("coef0", self.coef0)), 1 / length
        return (rbf_kernel(length**2), 1.0) if 1e-100 < length < 1e100 else (rbf_kernel(1.0), 1 / length)

    def _length_scale(self, X: Floats) -> float:
        """1 / √gamma, which unlike gamma fits a float whatever the size of `X`."""
        if not isinstance(self.gamma, str):
            return float(check_number("gamma", self.gamma, above=0) ** -0.5)
        self._require("gamma", "scale", "auto", cure="It may also be a number.")
        if self.gamma == "auto":
            return math.sqrt(X.shape[1])
        cells = ColumnStatistics.of(as_matrix(X, "X", keep_order=True).reshape(-1, 1, order="A"), "X")
        cells.check_deviation("X")
        return math.sqrt(X.shape[1]) * float(cells.deviation[0]) or 1.0

    def _stretched(self, X: Floats) -> Floats:
        return X if self._stretch == 1 else np.multiply(X, self._stretch, dtype=float)

    def _rows(self, X: Any) -> Rows:
        matrix = self._matrix(X)
        return self.model_._read(self._stretched(matrix))

    def _margins(self, X: Any) -> Floats:
        """Pairs × rows, positive for the later class of a pair."""
        if self.kernel == "precomputed":
            values, solution = as_matrix(self._matrix(X), "X"), self.model_.solution
            return np.asarray(self._expansion() @ values[:, solution.svs].T + solution.biases[:, None])
        with self._threads():
            rows = self._rows(X)
            margins: Floats = self.model_.solution._problem_margins(rows)
            return margins

    def _scores(self, margins: Floats) -> Floats:
        """Each class's votes, with its margins squashed into less than half a vote."""
        scores: Floats = self.model_.problems.scores(margins, len(self.classes_)) + (len(self.classes_) - 1)
        return scores

    @property
    def _sign(self) -> int:
        """scikit-learn's margins favour the later of two classes, but the earlier of each pair among more."""
        return 1 if len(self.classes_) == 2 else -1

    def _expansion(self) -> Any:
        solution = self.model_.solution
        return csr_array((solution.coefs, solution.members, solution.starts), (len(solution.biases), len(solution.svs)))

    def _member_classes(self) -> tuple[Ints, Ints]:
        """For each coefficient: the class of its support vector, and the other class of its pair."""
        solution = self.model_.solution
        earlier, later = self.model_.problems.members.reshape(-1, 2).repeat(np.diff(solution.starts), axis=0).T
        return np.where(solution.coefs > 0, later, earlier), np.where(solution.coefs > 0, earlier, later)

    def _support_classes(self) -> Ints:
        firsts = np.unique(self._model.solution.members, return_index=True)[1]
        return self._member_classes()[0][firsts]
