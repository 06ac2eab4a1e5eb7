"""The blend's kernel ridge regression, which suits smooth targets and uses close neighbours."""

import sys

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.links import ClassLink, calibration_terms
from milk.supervised._auto.pool import Pool
from milk.supervised._auto.problem import Problem
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._kernel_ridge.likelihood import KernelFamily
from milk.supervised._kernel_ridge.local_ridge import LocalRidge

_LIGHTEST = 1e-6  # weight. A row's noise is divided by it


def kernel_ridge(problem: Problem) -> list[Candidate]:
    """Each fold learns a kernel from its own training rows. The refit takes the mean of their parameters."""
    data, response, weights = problem.data, problem.responses[-1], np.maximum(problem.weights, _LIGHTEST)
    categories = [(column, column) for column in data.features.schema.columns("category").tolist()]
    encoding, matrix = SmoothColumns.fit(
        data, few=sys.maxsize, levels=FactorLevels.fit(data.features.cells, categories)
    )
    family, targets = KernelFamily.of(matrix, encoding.sources), response.columns
    standard = targets - np.average(targets, axis=0, weights=weights)
    standard = (standard / (np.sqrt(np.average(np.square(standard).mean(axis=1), weights=weights)) or 1)).astype(
        np.float32
    )

    def run(fold: int) -> tuple[Floats, Floats]:
        train, test = problem.splits[fold]
        rows = encoding.for_fold(data, train) if encoding.base.uses_target else matrix
        parameters = family.learn(
            rows[train], standard[train], weights[train], np.random.default_rng([problem.seed, fold])
        )
        return parameters, LocalRidge.fit(
            family.kernel(parameters), rows[train], targets[train], weights[train]
        ).scores(rows[test])

    parameters, parts = zip(*parallel_map(run, range(len(problem.splits))), strict=True)
    kernel, scores, link = family.kernel(np.mean(parameters, axis=0)), np.concatenate(parts), response.link
    if problem.classes:
        link = ClassLink(
            Pool.fit(calibration_terms(scores), targets[problem.tested], problem.evidence(), logistic=True, caution=0.3)
        )
    name = "kernel ridge" + response.suffix
    return [Candidate(name, encoding, link, scores, lambda: LocalRidge.fit(kernel, matrix, targets, weights))]
