"""The support vector machine as a scikit-learn classifier."""

import math
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from milk._core.inputs import Rows, as_matrix, check_values
from milk._core.learner import Learner
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._runtime.types import Array, Floats, Ints
from milk.ext.sklearn._base import LearnerClassifier
from milk.supervised.multi import one_against_one
from milk.supervised.svm import dot_kernel, polynomial_kernel, precomputed_kernel, rbf_kernel, svm_raw


@record
class SVC(LearnerClassifier):
    """`one_against_one(svm_raw(...))`. Margins break a tied vote, as with scikit-learn's `break_ties=True`.

    Parameters
    ----------
    C, degree, gamma, coef0, tol, class_weight, decision_function_shape
        As in scikit-learn.
    kernel : {'rbf', 'linear', 'poly', 'precomputed'}
    probability : bool
        It must be false. `CalibratedClassifierCV(SVC(), ensemble=False)` gives probabilities, as does `Classifier()`.
    random_state : optional
        Training draws no random numbers, so any seed repeats.

    Examples
    --------
    >>> SVC(kernel="linear", C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).decision_function([[4]])
    array([2.])
    """

    _: KW_ONLY
    C: float = 1.0
    kernel: str = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    probability: bool = False
    tol: float = 1e-3
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    random_state: Any = None

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        if self.kernel != "precomputed":
            return super().predict(X)
        codes = self._scores(self._margins(X)).argmax(axis=1)
        labels: Array = self.classes_[codes]
        return labels

    def decision_function(self, X: Any) -> Floats:
        """For two classes, each row's margin. For more, a score for each class or, with 'ovo', a margin a pair."""
        margins = self._margins(X)
        if len(margins) == 1:
            return margins.ravel()
        return -margins.T if self.decision_function_shape == "ovo" else self._scores(margins)

    @property
    def support_vectors_(self) -> Floats:
        vectors: Floats = np.empty((0, 0)) if self.kernel == "precomputed" else self.model_.solution.svs / self._stretch
        return vectors

    @property
    def n_support_(self) -> Ints:
        return np.bincount(self._support_classes(), minlength=len(self.classes_))

    @property
    def dual_coef_(self) -> Floats:
        solution, (own, other) = self.model_.solution, self._member_classes()
        coefs = np.zeros((len(self.classes_) - 1, len(solution.svs)))
        coefs[other - (other > own), solution.members] = self._sign * solution.coefs
        return coefs

    @property
    def intercept_(self) -> Floats:
        intercepts: Floats = self._sign * self.model_.solution.biases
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
        self._require("probability", False, cure="Use CalibratedClassifierCV(SVC(), ensemble=False), or Classifier().")
        learner = one_against_one(svm_raw(C=self.C, eps=check_number("tol", self.tol, above=0)))
        learner.set_option("class_weight", self.class_weight)
        self._stretch = math.sqrt(self._gamma(X)) if self.kernel == "poly" else 1.0  # our polynomial has no gamma
        learner.set_option("kernel", self._kernel(X))
        return learner, np.arange(len(X)) if self.kernel == "precomputed" else self._stretched(X)

    def _kernel(self, X: Floats) -> Any:
        if self.kernel == "rbf":
            return rbf_kernel(1 / self._gamma(X))
        if self.kernel == "poly":
            return polynomial_kernel(check_count("degree", self.degree), check_number("coef0", self.coef0))
        return dot_kernel() if self.kernel == "linear" else precomputed_kernel(X)

    def _gamma(self, X: Floats) -> float:
        if not isinstance(self.gamma, str):
            return check_number("gamma", self.gamma, above=0)
        self._require("gamma", "scale", "auto", cure="It may also be a number.")
        check_values(X, "X")
        spread = X.shape[1] * (float(X.var(dtype=float)) if self.gamma == "scale" else 1)
        return float(1 / (spread or 1))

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
        firsts = np.unique(self.model_.solution.members, return_index=True)[1]
        return self._member_classes()[0][firsts]
