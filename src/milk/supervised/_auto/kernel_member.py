"""The blend's kernel ridge regression, which suits smooth targets and uses close neighbours."""

import sys
from dataclasses import replace

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.links import ClassLink, calibration_terms
from milk.supervised._auto.pool import Pool
from milk.supervised._auto.problem import Problem
from milk.supervised._encoding.factors import fit_levels
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._kernel_ridge.family import Examples, KernelFamily
from milk.supervised._kernel_ridge.local_ridge import LocalRidge

_LIGHTEST = 1e-6  # weight. A row's noise is divided by it
_STEPS = 30  # of tuning in each fold, and again in the refit
_LEAST_STEPS = 100  # in all the folds together
_CALIBRATION_CAUTION = 0.3


def kernel_ridge(problem: Problem) -> list[Candidate]:
    """Each fold tunes a kernel on its own training rows. The refit goes on from the mean of their parameters."""
    data, response, weights = problem.data, problem.mild, np.maximum(problem.weights, _LIGHTEST)
    encoding, matrix = SmoothColumns.fit(data, few=sys.maxsize, levels=fit_levels(data, crosses=False))
    family, steps = KernelFamily.of(matrix, encoding.sources), max(_STEPS, _LEAST_STEPS // len(problem.splits))

    def cross_validate(fold: int) -> tuple[Floats, Floats]:
        train, test = problem.splits[fold]
        rows = encoding.for_fold(data, train) if encoding.base.uses_target else matrix
        examples = Examples(rows[train], response.columns[train], weights[train])
        parameters = family.tune(examples, steps, np.random.default_rng([problem.seed, fold]))
        return parameters, LocalRidge.fit(family.kernel(parameters), *examples).scores(rows[test])

    def refit() -> LocalRidge:
        examples, start = Examples(matrix, response.columns, weights), np.mean(tuned, axis=0)
        parameters = family.tune(examples, _STEPS, np.random.default_rng(problem.seed), start)
        return LocalRidge.fit(family.kernel(parameters), *examples)

    tuned, parts = zip(*parallel_map(cross_validate, range(len(problem.splits))), strict=True)
    scores = np.concatenate(parts)
    if problem.classes:
        terms, truth = calibration_terms(scores), response.columns[problem.tested]
        calibration = Pool.fit(terms, truth, problem.evidence, logistic=True, caution=_CALIBRATION_CAUTION)
        response = replace(response, link=ClassLink(calibration))
    return [Candidate.of(problem, "kernel ridge", encoding, response, scores, refit)]
