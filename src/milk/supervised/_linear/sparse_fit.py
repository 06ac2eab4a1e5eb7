"""Ridge and logistic regression on a sparse matrix, for several weightings of its rows at once.

Each weighting, such as a fold, is a problem of its own. They share the passes over the matrix, and are solved by
nonlinear conjugate gradients with a diagonal preconditioner.
"""

from typing import TYPE_CHECKING

import numpy as np

from milk._runtime.threads import checkpoint, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._linear.sparse_loops import multiply

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_STEPS = 60
_TOLERANCE = 1e-4  # the fall in the loss, as a share of the loss, at which a step is the last
_LONGEST_STEP = 4.0  # in logits. The curvature says little about what lies further off


def sparse_product(starts: Ints, columns: Ints, values: Floats, dense: Floats) -> Floats:
    """Outputs × rows: a float32 matrix in compressed rows, with int32 indices, times `dense` (columns × outputs)."""
    out, rows = np.empty((dense.shape[1], len(starts) - 1), np.float32), len(starts) - 1
    work = (4 + dense.shape[1] / 2) * len(values) / max(rows, 1)
    parallel_spans(lambda start, stop: multiply(starts, columns, values, dense, start, stop, out), rows, work)
    return out


def _times(matrix: "csr_array", vectors: Floats, values: Floats | None = None) -> Floats:
    """The matrix times each vector along the last axis of `vectors`."""
    dense = np.ascontiguousarray(vectors.reshape(-1, vectors.shape[-1]).T, np.float32)
    product = sparse_product(matrix.indptr, matrix.indices, matrix.data if values is None else values, dense)
    return product.reshape(*vectors.shape[:-1], -1)


class SparseFit:
    """Coefficients (problems × outputs × columns), which each call of `solve` improves from where they are.

    design : rows × columns, the first of which is all ones
    targets : outputs × rows. If `logistic`, the indicator of the second of two classes, or of each of more
    weights : problems × rows, with 0 for a row that a problem leaves out
    """

    def __init__(self, design: "csr_array", targets: Floats, weights: Floats, *, logistic: bool) -> None:
        self.design, self.transposed, self.logistic = design, design.T.tocsr(), logistic
        self.targets, self.weights = targets.astype(np.float32), weights[:, None].astype(np.float32)
        self.coefficients = np.zeros((len(weights), len(targets), design.shape[1]), np.float32)
        totals, sums = weights.sum(axis=1, keepdims=True), np.einsum("pr,or->po", weights, targets)
        if logistic:
            self.coefficients[:, :, 0] = np.log((sums + 0.1) / (totals if targets[1:].size else totals - sums + 0.1))
        else:
            self.coefficients[:, :, 0] = sums / totals
        self.scores = _times(design, self.coefficients)
        """Problems × outputs × rows, for the rows that a problem leaves out too."""

    def solve(self, penalties: Floats) -> None:
        """Minimise the summed loss plus half of `penalties` times the squared coefficients."""
        penalties, means = penalties.astype(np.float32), self._means()
        diagonal = self.curvatures() + penalties + 1e-3
        direction = previous = np.zeros_like(self.coefficients)
        previous_size = np.ones((len(self.weights), 1, 1), np.float32)
        for _ in range(_MOST_STEPS):
            checkpoint()
            residuals = (errors := self.targets - means) * self.weights
            descent = _times(self.transposed, residuals) - penalties * self.coefficients
            scaled = descent / diagonal
            size = _dot(scaled, descent)
            direction = (
                scaled + np.maximum(size - _dot(scaled, previous), 0) / previous_size * direction
            )  # Polak-Ribière
            previous, previous_size = descent, size + 1e-20
            change, slope = _times(self.design, direction), _dot(descent, direction)
            step = slope / (self._curvature_along(change, means) + _dot(penalties * direction, direction) + 1e-20)
            if self.logistic:
                step /= np.maximum(abs(step * change).max(axis=(1, 2), keepdims=True) / _LONGEST_STEP, 1)
            self.coefficients += step * direction
            self.scores += step * change
            if (step * slope).sum() <= _TOLERANCE * _dot(residuals, errors).sum():
                return
            means = self._means()

    def curvatures(self) -> Floats:
        """The diagonal of each problem's Hessian, without the penalty."""
        means = self._means()
        variances = means * (1 - means) if self.logistic else 1
        return _times(self.transposed, self.weights * variances, np.square(self.transposed.data))

    def _means(self) -> Floats:
        if not self.logistic:
            return self.scores
        if len(self.targets) == 1:
            return 1 / (1 + np.exp(-self.scores.clip(-30, 30)))
        odds: Floats = np.exp(np.maximum(self.scores - self.scores.max(axis=1, keepdims=True), -30))
        return odds / odds.sum(axis=1, keepdims=True)

    def _curvature_along(self, change: Floats, means: Floats) -> Floats:
        if not self.logistic:
            return _dot(self.weights * change, change)
        expected = (weighted := means * change).sum(axis=1, keepdims=True)
        return np.maximum(_dot(self.weights * weighted, change) - _dot(self.weights * expected, expected), 0)


def _dot(a: Floats, b: Floats) -> Floats:
    """One product for each problem, as problems × 1 × 1."""
    products: Floats = np.einsum("por,por->p", a, b)[:, None, None]
    return products
