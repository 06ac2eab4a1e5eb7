"""The blend's additive model: penalised and linear in a curve for each number, in every level, and in every word."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.model import SparseCoefficients
from milk.supervised._auto.pool import log_loss
from milk.supervised._auto.problem import Problem, Response
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._linear.sparse_fit import SparseFit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_KNOTS = 7
_PENALTIES = 100 / 4.0 ** np.arange(7)
_ADAPTED_PENALTIES = 1.5 / 3.0 ** np.arange(3)  # as multiples of the best of those
_ADAPTATION = 0.75  # from 0, for one penalty everywhere, to 1, for each block's own estimate
_LEAST_GAIN = 5e-4  # the share of the loss that a smaller penalty must save


class _Solution(NamedTuple):
    loss: float
    scores: Floats
    """Held out."""
    coefficients: Floats
    """Each fold's and then the refit's: problems × outputs × columns."""
    penalty: float


def additive_model(problem: Problem, name: str = "additive model", knots: int = _KNOTS) -> list[Candidate]:
    """One for the target, and one for its log if it is skewed."""
    encoding = SparseColumns.fit(problem.data.features, problem.levels, knots)
    design = encoding.matrix(problem.data.features)

    def cross_validate(response: Response) -> Candidate:
        best = _tune(problem, response, design, encoding.blocks)
        scorer = SparseCoefficients(best.coefficients[-1].T.copy())
        return Candidate.of(problem, name, encoding, response, best.scores, lambda: scorer)

    return parallel_map(cross_validate, dict.fromkeys([problem.plain, problem.log]))


def linear_model(problem: Problem) -> list[Candidate]:
    """The additive model with a straight line for each number."""
    return additive_model(problem, "linear model", knots=0)


def _tune(problem: Problem, response: Response, design: "csr_array", blocks: Ints) -> _Solution:
    """Solve the folds and the refit together: first with one penalty, and then with one for each block of columns."""
    folds = [np.bincount(train, problem.weights[train], len(problem.data)) for train, _ in problem.splits]
    fit = SparseFit(design, response.columns.T, np.array([*folds, problem.weights]), logistic=bool(problem.classes))
    truth, weights = response.columns[problem.tested], problem.weights[problem.tested, None]

    def solve(penalty: float, relative: Floats) -> _Solution:
        fit.solve(penalty * relative)
        parts = [fit.scores[fold][:, test].T for fold, (_, test) in enumerate(problem.splits)]
        scores = np.concatenate(parts, dtype=float)
        loss = log_loss(scores, truth, weights)[0] if problem.classes else (weights * (scores - truth) ** 2).sum()
        return _Solution(float(loss), scores, fit.coefficients.copy(), penalty)

    even = np.minimum(np.arange(design.shape[1]), 1.0)
    first = _lowest(solve(penalty, even) for penalty in _PENALTIES)
    adapted = even * _block_penalties(first, fit.curvatures(), blocks)
    second = _lowest(solve(factor * first.penalty, adapted) for factor in _ADAPTED_PENALTIES)
    return second if second.loss < first.loss else first


def _lowest(path: Iterable[_Solution]) -> _Solution:
    """The last solution before the loss stops falling."""
    best = next(solutions := iter(path))
    for solution in solutions:
        if solution.loss > (1 - _LEAST_GAIN) * best.loss:
            break
        best = solution
    return best


def _block_penalties(solution: _Solution, curvatures: Floats, blocks: Ints) -> Floats:
    """Problems × 1 × columns: lower in the blocks whose coefficients are large, as in MacKay's evidence procedure.

    Each fold goes by its own coefficients, so that its test rows stay unseen.
    """
    owners, penalties = np.arange(len(blocks)).repeat(blocks), []
    for coefficients, curvature in zip(solution.coefficients, curvatures, strict=True):
        determined = curvature / (curvature + solution.penalty)
        squares, counts = (np.bincount(owners[1:], each.sum(axis=0)[1:]) for each in (coefficients**2, determined))
        variance = (squares.sum() + 1e-30) / (counts.sum() + 1e-30)
        penalties.append((variance * (counts + 0.1) / (squares + 0.1 * variance)) ** _ADAPTATION)
    return np.array(penalties)[:, None, owners]
