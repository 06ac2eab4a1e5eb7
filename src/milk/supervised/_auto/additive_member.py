"""The blend's additive model: penalised and linear in a curve for each number, in every level, and in every word."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._auto.candidate import Candidate, new_candidate
from milk.supervised._auto.pool import log_loss
from milk.supervised._auto.responses import Response
from milk.supervised._auto.shared_data import SharedData
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._linear.sparse_fit import SparseCoefficients, SparseFit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_KNOTS = 7
_PENALTIES = 100 / 4.0 ** np.arange(7)
_ADAPTED_PENALTIES = 1.5 / 3.0 ** np.arange(3)  # as multiples of the best of those
_ADAPTATION = 0.75  # from 0, for one penalty everywhere, to 1, for each block's own estimate
_PRIOR_COLUMNS = 0.1  # of typical size, which each block's estimate counts beside its own
_LEAST_GAIN = 5e-4  # the share of the loss that a smaller penalty must save


class _Solution(NamedTuple):
    loss: float
    scores: Floats
    """Held out."""
    coefficients: Floats
    """Each fold's and then the refit's: problems × outputs × columns."""
    penalty: float


def additive_model(shared: SharedData) -> list[Candidate]:
    """One for the target, and one for its log if it is skewed."""
    return _candidates(shared, "additive model", _KNOTS)


def linear_model(shared: SharedData) -> list[Candidate]:
    """The additive model with a straight line for each number."""
    return _candidates(shared, "linear model", knots=0)


def _candidates(shared: SharedData, name: str, knots: int) -> list[Candidate]:
    encoding = SparseColumns.fit(shared.data.features, shared.levels, knots)
    design = encoding.matrix(shared.data.features)

    def cross_validate(response: Response) -> Candidate:
        best = _tune(shared, response, design, encoding.blocks)
        scorer = SparseCoefficients(best.coefficients[-1].T.copy())
        return new_candidate(shared, name, encoding, response, best.scores, lambda: scorer)

    responses = dict.fromkeys([shared.responses.plain, shared.responses.log])
    return parallel_map(cross_validate, responses, parallel=not shared.memory_is_short)


def _tune(shared: SharedData, response: Response, design: csr_array, blocks: Ints) -> _Solution:
    """Solve the folds and the refit together: first with one penalty, and then with one for each block of columns."""
    fold_weights = [np.bincount(train, shared.weights[train], len(shared.data)) for train, _ in shared.folds]
    weights = np.array([*fold_weights, shared.weights])
    fit = SparseFit(design, response.columns.T, weights, logistic=bool(shared.classes))

    def solve(penalty: float, relative: Floats) -> _Solution:
        fit.solve(penalty * relative)
        parts = [scores[:, fold.test].T for scores, fold in zip(fit.scores[:-1], shared.folds, strict=True)]
        scores = np.concatenate(parts, dtype=float)
        return _Solution(_held_out_loss(shared, response, scores), scores, fit.coefficients.copy(), penalty)

    even = np.ones(design.shape[1])
    even[0] = 0  # the intercept
    first = _lowest(solve(penalty, even) for penalty in _PENALTIES)
    by_fold = zip(first.coefficients, fit.curvatures(), strict=True)
    adapted = even * np.array([_adapted_penalties(*each, first.penalty, blocks) for each in by_fold])[:, None]
    second = _lowest(solve(factor * first.penalty, adapted) for factor in _ADAPTED_PENALTIES)
    return second if second.loss < first.loss else first


def _held_out_loss(shared: SharedData, response: Response, scores: Floats) -> float:
    truth, weights = shared.truth(response), shared.weights[shared.tested, None]
    return log_loss(scores, truth, weights)[0] if shared.classes else float((weights * (scores - truth) ** 2).sum())


def _lowest(path: Iterator[_Solution]) -> _Solution:
    """The last solution before the loss stops falling."""
    best = next(path)
    for solution in path:
        if solution.loss > (1 - _LEAST_GAIN) * best.loss:
            break
        best = solution
    return best


def _adapted_penalties(coefficients: Floats, curvatures: Floats, penalty: float, blocks: Ints) -> Floats:
    """A factor for each column: lower in the blocks whose coefficients are large, as in MacKay's evidence procedure.

    Each fold goes by its own `coefficients` and `curvatures` (outputs × columns), so that its test rows stay unseen.
    """
    owners = np.arange(len(blocks)).repeat(blocks)

    def block_sums(values: Floats) -> Floats:
        return np.bincount(owners[1:], values.sum(axis=0)[1:]).astype(float)  # without the intercept

    squares, freedom = block_sums(coefficients**2), block_sums(curvatures / (curvatures + penalty))
    typical = (squares.sum() + 1e-30) / (freedom.sum() + 1e-30)
    variances = (squares + _PRIOR_COLUMNS * typical) / (freedom + _PRIOR_COLUMNS)
    factors: Floats = (typical / variances) ** _ADAPTATION
    return factors[owners]
