"""Finding the pairs of categories that say more together than apart."""

import itertools

import numpy as np

from milk._core.data import TrainingSet
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.levels import FactorLevels, keys_of
from milk.supervised._encoding.scales import sample_rows
from milk.supervised._encoding.target_means import responses

_SAMPLE = 30_000
_CANDIDATES = 10  # the categories with the most levels, of which every pair is tried
_FEWEST_CELLS = 30  # trees find a smaller cross by themselves
_LEAST_Z = 4.0
_MOST_CROSSES = 12
_PRIOR_ROWS = 10.0


def fit_levels(data: TrainingSet) -> FactorLevels:
    """The levels of each category of a raw table, and then those of its useful crosses."""
    singles = [(column, column) for column in data.features.schema.columns("category").tolist()]
    return FactorLevels.fit(data.features.cells, singles + (_crosses(data, singles) if singles[1:] else []))


def _crosses(data: TrainingSet, singles: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs within whose levels the rows are most clearly alike, once each category's own effect is taken out."""
    rows = sample_rows(len(data), _SAMPLE)
    cells = data.features.cells[rows]
    levels = FactorLevels.fit(cells, singles)
    sizes = dict(zip(levels.pairs[:, 0].tolist(), np.diff(levels.starts).tolist(), strict=True))
    candidates = itertools.combinations(sorted(sizes, key=lambda column: -sizes[column])[:_CANDIDATES], 2)
    pairs = [(a, b) for a, b in candidates if sizes[a] * sizes[b] >= _FEWEST_CELLS and sizes[b] > 1]
    if not pairs:
        return []
    residuals = _without_main_effects(responses(data)[rows], levels.find(cells) - levels.starts[:-1])
    scores = np.array(
        [_likeness(np.unique(keys_of(cells, *pair), return_inverse=True)[1], residuals) for pair in pairs]
    )
    return [pairs[i] for i in np.argsort(-scores, kind="stable")[:_MOST_CROSSES] if scores[i] > _LEAST_Z]


def _without_main_effects(responses: Floats, codes: Ints) -> Floats:
    """Responses × rows: what is left after taking out each category's shrunk means in turn, twice over."""
    residuals = np.ascontiguousarray((responses - responses.mean(axis=0)).T)
    for column in [*np.ascontiguousarray(codes.T)] * 2:
        counts = np.bincount(column) + _PRIOR_ROWS
        for residual in residuals:
            residual -= (np.bincount(column, residual) / counts)[column]
    return residuals


def _likeness(groups: Ints, residuals: Floats) -> float:
    """A z-score for the products of the residuals of different rows in one group, whose mean is 0 by chance."""
    weights, squares = 1 / (np.bincount(groups) + _PRIOR_ROWS), np.square(residuals).sum(axis=0)
    group_squares = np.bincount(groups, squares)
    products = sum(np.bincount(groups, residual) ** 2 for residual in residuals) - group_squares
    variances = 2 * (group_squares**2 - np.bincount(groups, squares**2)) / max(len(residuals) - 1, 1)
    return float((weights * products).sum() / np.sqrt(abs((weights**2 * variances).sum()) + 1e-30))
