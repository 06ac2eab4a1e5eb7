"""The blend's boosted trees: deep ones for interactions, and shallow ones that lean on target means."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milk._runtime.threads import parallel_map
from milk._runtime.types import Bools, Floats
from milk.supervised._auto.candidate import Candidate, new_candidate
from milk.supervised._auto.responses import Response
from milk.supervised._auto.shared_data import FoldRows, SharedData
from milk.supervised._boosting import booster
from milk.supervised._boosting.binning import BinnedTable, bin_table, default_bins
from milk.supervised._boosting.boosted_trees import BoostedTrees
from milk.supervised._boosting.losses import LogLoss, Loss, Squared
from milk.supervised._encoding.tree_columns import TreeColumns

_DEEP = replace(booster.SYMMETRIC, depth=6, rate=0.12, top_rate=0.22, column_share=0.3, jitter=0.3, most_rounds=1200)
_SHALLOW = replace(booster.SYMMETRIC, depth=3, rate=0.2, top_rate=0.35, column_share=0.4, jitter=0.3, most_rounds=600)
_MORE_ROUNDS = 1.3  # for the refit, which has more rows than a fold, and often a lower rate
_SMOOTH_ROUNDS = 600  # a refit that needs fewer lowers its rate, which averages out the randomness of the trees
_SLOWEST = 5  # by at most this factor
_WIDE_BINS, _WIDE_DEPTH = 16, 4
_FEW_LEVELS = 16  # deep trees tell so many apart by their codes


class _Style(NamedTuple):
    name: str
    settings: booster.Settings
    response: Response


def boosted_trees(shared: SharedData) -> list[Candidate]:
    """The folds learn quickly, and only the refit learns slowly."""
    encoding, matrix = TreeColumns.fit(shared.data, few=3, levels=shared.levels)
    needless = _needless_statistics(shared, encoding)
    styles = [
        _Style("deep trees", replace(_DEEP, depth=_WIDE_DEPTH) if _is_wide(matrix) else _DEEP, shared.responses.mild),
        _Style("shallow trees", _SHALLOW, shared.responses.plain),
    ]

    def binned_for_fold(fold: FoldRows) -> tuple[BinnedTable, BinnedTable]:
        return _binned(encoding.for_fold(shared.data, fold.train), encoding.categorical, needless)

    def cross_validate(index: int) -> Candidate:
        return _candidate(shared, encoding, styles[index], tables[index], [each[index] for each in fold_tables])

    tables = _binned(matrix, encoding.categorical, needless)
    del matrix  # which is many times as large as its bins
    fold_tables = parallel_map(binned_for_fold, shared.folds if encoding.uses_target else [])
    return parallel_map(cross_validate, range(len(styles)))


def _is_wide(matrix: Floats) -> bool:
    """With more columns than rows, fine bins and deep trees cost much, and only find more ways to fit the noise."""
    return bool(matrix.shape[1] > len(matrix))


def _needless_statistics(shared: SharedData, encoding: TreeColumns) -> Bools:
    """Those of small categories and of numbers. Deep trees do without them, and would learn their noise."""
    is_number = np.isin(shared.levels.pairs[:, 0], shared.data.features.schema.columns("number"))
    return np.isin(encoding.factors, np.flatnonzero(is_number | (shared.levels.sizes <= _FEW_LEVELS)))


def _binned(matrix: Floats, categorical: Bools, needless: Bools) -> tuple[BinnedTable, BinnedTable]:
    """For the deep trees and for the shallow. The `needless` columns of `matrix` are erased."""
    bins = _WIDE_BINS if _is_wide(matrix) else default_bins(len(matrix), fine=True)
    whole = bin_table(matrix, categorical, bins)
    if not needless.any():
        return whole, whole
    matrix[:, needless] = 0
    return bin_table(matrix, categorical, bins), whole


def _candidate(
    shared: SharedData, encoding: TreeColumns, style: _Style, table: BinnedTable, fold_tables: list[BinnedTable]
) -> Candidate:
    problem, settings = booster.Problem(table, _loss(shared, style.response)), replace(style.settings, seed=shared.seed)
    found = booster.find_rounds(problem, settings, shared.folds, fold_tables)

    def refit() -> BoostedTrees:
        is_long = len(shared.folds) == 1  # then the trees vary little by chance, and every round is dear
        slowing = 1 if is_long else min(max(_SMOOTH_ROUNDS / (found.rounds + 1), 1), _SLOWEST)
        rounds = math.ceil(_MORE_ROUNDS * slowing * found.rounds)
        return booster.fit(problem, replace(settings, rate=settings.rate / slowing), rounds)

    return new_candidate(shared, style.name, encoding, style.response, found.scores[shared.tested], refit)


def _loss(shared: SharedData, response: Response) -> Loss:
    if shared.classes:
        return LogLoss(shared.data.codes, shared.classes, shared.weights)
    return Squared(response.columns[:, 0].astype(float), shared.weights)
