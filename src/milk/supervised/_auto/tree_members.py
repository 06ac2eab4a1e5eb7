"""The blend's boosted trees: deep ones for interactions, and shallow ones that lean on target means."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.problem import Problem, Response
from milk.supervised._boosting import booster
from milk.supervised._boosting.binning import BinnedTable, bin_table, default_bins
from milk.supervised._boosting.losses import LogLoss, Squared
from milk.supervised._encoding.tree_columns import TreeColumns

_DEEP = replace(booster.SYMMETRIC, depth=6, rate=0.12, column_share=0.4, most_rounds=1200)
_SHALLOW = replace(booster.SYMMETRIC, depth=3, rate=0.2, column_share=0.4, most_rounds=600)
_MORE_ROUNDS = 1.3  # for the refit, which has more rows than a fold, and often a lower rate
_SMOOTH_ROUNDS = 600  # a refit that needs fewer lowers its rate, which averages out the randomness of the trees
_SLOWEST = 5  # by at most this factor
_FEW_LEVELS = 16  # deep trees tell so many apart by their codes


class _Style(NamedTuple):
    name: str
    settings: booster.Settings
    response: Response
    hidden: Bools
    """The columns of the matrix that these trees do not see."""


def boosted_trees(problem: Problem) -> list[Candidate]:
    """The folds learn quickly, and only the refit learns slowly."""
    encoding, matrix = TreeColumns.fit(problem.data, few=3, levels=problem.levels)
    styles = [
        _Style("deep trees", _DEEP, problem.mild, _needless_statistics(encoding)),
        _Style("shallow trees", _SHALLOW, problem.plain, np.zeros_like(encoding.categorical)),
    ]

    def binned(matrix: Floats) -> list[BinnedTable]:
        """For each style."""
        bins = default_bins(len(matrix), fine=True)
        whole = bin_table(matrix, encoding.categorical, bins)
        return [
            bin_table(np.where(style.hidden, 0, matrix), encoding.categorical, bins) if style.hidden.any() else whole
            for style in styles
        ]

    def binned_for_fold(split: tuple[Ints, Ints]) -> list[BinnedTable]:
        return binned(encoding.for_fold(problem.data, split[0]))

    def cross_validate(index: int) -> Candidate:
        return _candidate(problem, encoding, styles[index], tables[index], [each[index] for each in fold_tables])

    tables = binned(matrix)
    del matrix
    fold_tables = parallel_map(binned_for_fold, problem.splits if encoding.uses_target else [])
    return parallel_map(cross_validate, range(len(styles)))


def _needless_statistics(encoding: TreeColumns) -> Bools:
    """Those of small categories and of numbers. Deep trees do without them, and would learn their noise."""
    factors, sizes = np.arange(len(encoding.levels.pairs)), np.diff(encoding.levels.starts)
    needless = (sizes <= _FEW_LEVELS) | (factors >= len(factors) - encoding.coded_numbers)
    return np.isin(encoding.factors, factors[needless])


def _candidate(
    problem: Problem, encoding: TreeColumns, style: _Style, table: BinnedTable, fold_tables: list[BinnedTable]
) -> Candidate:
    if problem.classes:
        task = booster.Problem(table, LogLoss(problem.data.codes, problem.classes, problem.weights))
    else:
        task = booster.Problem(table, Squared(style.response.columns[:, 0].astype(float), problem.weights))
    settings = replace(style.settings, seed=problem.seed)
    found = booster.find_rounds(task, settings, problem.splits, fold_tables)
    slowing = min(max(_SMOOTH_ROUNDS / (found.rounds + 1), 1), _SLOWEST) if problem.splits[1:] else 1
    slow, rounds = replace(settings, rate=settings.rate / slowing), math.ceil(_MORE_ROUNDS * slowing * found.rounds)
    scores = found.scores[problem.tested]
    return Candidate.of(problem, style.name, encoding, style.response, scores, lambda: booster.fit(task, slow, rounds))
