"""Ridge and logistic regression on a sparse matrix, for several weightings of its rows at once.

Each weighting, such as a fold, is a problem of its own. They share the passes over the matrix, and are solved by
nonlinear conjugate gradients with a diagonal preconditioner.
"""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milk._core.record import Record, record
from milk._runtime.threads import checkpoint, parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._linear.sparse_fit_loops import multiply

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_STEPS = 25  # in one call. Along a path of penalties, each call goes on from the last
_TOLERANCE = 1e-4  # the fall in the loss, as a share of the loss, at which a step is the last
_VECTORS_AT_ONCE = 32  # that are multiplied by the matrix. Many more would not stay in the cache
_LONGEST_STEP = 4.0  # in logits. The curvature says little about what lies further off


class SparseRows(NamedTuple):
    """The arrays of a `csr_array` in float32 and int32. One of those takes longer to make than a row to predict."""

    data: Floats
    indices: Ints
    indptr: Ints

    def times(self, dense: Floats) -> Floats:
        """Outputs × rows, given `dense` as columns × outputs."""
        rows, outputs = len(self.indptr) - 1, dense.shape[1]
        out = np.empty((outputs, rows), np.float32)

        def fill(start: int, stop: int) -> None:
            multiply(self.indptr, self.indices, self.data, dense, start, stop, out)

        parallel_spans(fill, rows, (4 + outputs / 2) * len(self.data) / max(rows, 1))
        return out


@record
class SparseCoefficients(Record):
    """A linear model of a sparse matrix. Its `coefficients` are columns × outputs."""

    coefficients: Floats

    def scores(self, matrix: SparseRows) -> Floats:
        return matrix.times(self.coefficients).T.astype(float)


class SparseFit:
    """Coefficients (problems × outputs × columns), which each call of `solve` improves from where they are.

    design : rows × columns, the first of which is all ones
    targets : outputs × rows. If `logistic`, the indicator of the second of two classes, or of each of more
    weights : problems × rows, with 0 for a row that a problem leaves out
    """

    def __init__(self, design: csr_array, targets: Floats, weights: Floats, *, logistic: bool) -> None:
        self.design, self.transposed, self.logistic = _arrays_of(design), _arrays_of(design.T.tocsr()), logistic
        self.targets, self.weights = targets.astype(np.float32), weights[:, None].astype(np.float32)
        self.coefficients: Floats = np.zeros((len(weights), len(targets), design.shape[1]), np.float32)
        self.coefficients[:, :, 0] = _intercepts(targets, weights, logistic)
        self.scores = _times(self.design, self.coefficients)
        """Problems × outputs × rows, for the rows that a problem leaves out too."""

    def solve(self, penalties: Floats) -> None:
        """Minimise the summed loss plus half of `penalties` times the squared coefficients."""
        penalties = penalties.astype(np.float32)
        directions = _ConjugateDirections(self.curvatures() + penalties + 1e-3)
        for _ in range(_MOST_STEPS):
            checkpoint()
            means = self._means()
            errors = self.targets - means
            residuals = errors * self.weights
            descent = _times(self.transposed, residuals) - penalties * self.coefficients
            fall = self._step(directions.next(descent), descent, means, penalties)
            if fall <= _TOLERANCE * _dot(residuals, errors).sum():
                return

    def curvatures(self) -> Floats:
        """The diagonal of each problem's Hessian, without the penalty."""
        means = self._means()
        variances = means * (1 - means) if self.logistic else 1
        return _times(self.transposed._replace(data=np.square(self.transposed.data)), self.weights * variances)

    def _step(self, direction: Floats, descent: Floats, means: Floats, penalties: Floats) -> float:
        """Take one Newton step along `direction`, and say by about how much the loss falls."""
        change, slope = _times(self.design, direction), _dot(descent, direction)
        length = slope / (self._curvature_along(change, means) + _dot(penalties * direction, direction) + 1e-20)
        change *= length
        if self.logistic and (excess := abs(change).max(axis=(1, 2), keepdims=True) / _LONGEST_STEP).max() > 1:
            length, change = length / np.maximum(excess, 1), change / np.maximum(excess, 1)
        self.coefficients += length * direction
        self.scores += change
        return float((length * slope).sum())

    def _means(self) -> Floats:
        """The probabilities, or the numbers, that the scores predict."""
        if not self.logistic:
            return self.scores
        if len(self.targets) == 1:
            return np.reciprocal(1 + np.exp(-self.scores.clip(-30, 30)), dtype=np.float32)
        odds: Floats = np.exp(np.maximum(self.scores - self.scores.max(axis=1, keepdims=True), -30))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def _curvature_along(self, change: Floats, means: Floats) -> Floats:
        if not self.logistic:
            return _dot(self.weights * change, change)
        weighted = means * change
        expected = weighted.sum(axis=1, keepdims=True)
        return np.maximum(_dot(self.weights * weighted, change) - _dot(self.weights * expected, expected), 0)


class _ConjugateDirections:
    """Polak and Ribière's search directions, preconditioned by the `diagonal` of the Hessian."""

    def __init__(self, diagonal: Floats) -> None:
        self.diagonal = diagonal
        self.direction = self.last_descent = np.zeros_like(diagonal)
        self.last_size: Floats = np.ones((len(diagonal), 1, 1), np.float32)

    def next(self, descent: Floats) -> Floats:
        scaled = descent / self.diagonal
        size = _dot(scaled, descent)
        carried = np.maximum(size - _dot(scaled, self.last_descent), 0) / self.last_size
        self.direction = scaled + carried * self.direction
        self.last_descent, self.last_size = descent, size + 1e-20
        return self.direction


def _intercepts(targets: Floats, weights: Floats, logistic: bool) -> Floats:
    """Problems × outputs: the best constant scores."""
    totals, sums = weights.sum(axis=1, keepdims=True), np.einsum("pr,or->po", weights, targets)
    others = totals - sums + 0.1 if len(targets) == 1 else totals
    intercepts: Floats = np.log((sums + 0.1) / others) if logistic else sums / totals
    return intercepts


def _arrays_of(matrix: csr_array) -> SparseRows:
    return SparseRows(matrix.data, matrix.indices, matrix.indptr)


def _times(matrix: SparseRows, vectors: Floats) -> Floats:
    """The matrix times each vector along the last axis of `vectors`."""
    flat = vectors.reshape(-1, vectors.shape[-1])

    def product(first: int) -> Floats:
        return matrix.times(np.ascontiguousarray(flat[first : first + _VECTORS_AT_ONCE].T, np.float32))

    return np.concatenate(parallel_map(product, range(0, len(flat), _VECTORS_AT_ONCE))).reshape(*vectors.shape[:-1], -1)


def _dot(a: Floats, b: Floats) -> Floats:
    """One product for each problem, as problems × 1 × 1."""
    products: Floats = np.einsum("por,por->p", a, b)[:, None, None]
    return products
