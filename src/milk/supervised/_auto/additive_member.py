"""The blend's additive model: penalised and linear in a curve for each number, in every level, and in every word."""

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.model import SparseCoefficients
from milk.supervised._auto.pool import log_loss
from milk.supervised._auto.problem import Problem, Response
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._linear.sparse_fit import SparseFit

_KNOTS = 7
_PENALTIES = 100 / 4.0 ** np.arange(7)


def additive_model(problem: Problem, name: str = "additive model", knots: int = _KNOTS) -> list[Candidate]:
    """One for each response. The folds and the refit are solved together, down a path of ever smaller penalties."""
    table = problem.data.features
    encoding = SparseColumns.fit(table, problem.levels, knots)
    design, penalised = encoding.matrix(table), np.arange(encoding.blocks.sum()) > 0
    weights = np.array(
        [*(np.bincount(train, problem.weights[train], len(table)) for train, _ in problem.splits), problem.weights]
    )

    def cross_validate(response: Response) -> Candidate:
        fit, least = SparseFit(design, response.columns.T, weights, logistic=bool(problem.classes)), np.inf
        for penalty in _PENALTIES:
            fit.solve(penalty * penalised)
            held_out = np.concatenate(
                [fit.scores[fold][:, test].T for fold, (_, test) in enumerate(problem.splits)], dtype=float
            )
            loss = _loss(problem, response, held_out)
            if loss > 0.9995 * least:
                break
            least, scores, scorer = loss, held_out, SparseCoefficients(fit.coefficients[-1].T.copy())
        return Candidate(name + response.suffix, encoding, response.link, scores, lambda: scorer)

    return parallel_map(cross_validate, problem.responses)


def linear_model(problem: Problem) -> list[Candidate]:
    """The additive model with a straight line for each number."""
    return additive_model(problem, "linear model", knots=0)


def _loss(problem: Problem, response: Response, scores: Floats) -> float:
    truth, weights = response.columns[problem.tested], problem.weights[problem.tested, None]
    return log_loss(scores, truth, weights)[0] if problem.classes else float((weights * (scores - truth) ** 2).sum())
