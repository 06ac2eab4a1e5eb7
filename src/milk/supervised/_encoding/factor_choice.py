"""Choosing a table's factors: its categories, the pairs of them that interact, and the numbers that act as codes."""

import itertools

import numpy as np

from milk._core.data import TrainingSet
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.levels import FactorLevels, keys_of
from milk.supervised._encoding.scales import sample_rows
from milk.supervised._encoding.target_means import target_columns

type Pair = tuple[int, int]
"""Two columns that are crossed, or one column twice."""

_SAMPLE = 20_000
_CANDIDATES = 10  # the categories with the most levels, of which every pair is tried
_FEWEST_CELLS = 30  # trees find a smaller cross by themselves
_FEWEST_VALUES = 13  # and the effect of each value of a number that has fewer
_MOST_RANGES = 24
_LEAST_Z = 4.0
_LARGE = 50  # levels
_PASSES, _NULL_DRAWS = 2, 2
_MOST_CROSSES, _MOST_NUMBERS = 20, 6
_ROWS_A_CROSS = 200  # fewer would be swamped by the noise in their target means
_CROSSED_CELLS = 3 * 10**7  # that the crosses may add to a matrix
_PRIOR_ROWS = 10.0


def fit_levels(data: TrainingSet, *, crosses: bool = True, numbers: bool = False) -> FactorLevels:
    """The levels of a raw table's categories, then of its useful `crosses`, then of its `numbers` that are codes."""
    table, rows = data.features, sample_rows(len(data), _SAMPLE)
    pairs = [(column, column) for column in table.schema.columns("category").tolist()]
    cells, targets = table.cells[rows], target_columns(data)[rows]
    if crosses and len(pairs) > 1:
        room = min(len(data) // _ROWS_A_CROSS, _CROSSED_CELLS // (len(data) * (1 + targets.shape[1])))
        pairs += _crosses(cells, targets, pairs)[:room]
    if numbers:
        pairs += _coded_numbers(cells, targets, table.schema.columns("number"))
    return FactorLevels.fit(table.cells, pairs)


def _crosses(cells: Floats, targets: Floats, singles: list[Pair]) -> list[Pair]:
    """The pairs within whose levels the rows are most clearly alike, once each category's own effect is taken out.

    Taking out the levels' means leaves their rows less alike than chance. For a large category that would hide every
    interaction, so its scores are compared with those of residuals whose signs are random.
    """
    levels = FactorLevels.fit(cells, singles)
    sizes = dict(zip(levels.pairs[:, 0].tolist(), levels.sizes.tolist(), strict=True))
    candidates = itertools.combinations(sorted(sizes, key=lambda column: -sizes[column])[:_CANDIDATES], 2)
    pairs = [(a, b) for a, b in candidates if sizes[a] * sizes[b] >= _FEWEST_CELLS and sizes[b] > 1]
    if not pairs:
        return []
    groupings = _PASSES * list(np.ascontiguousarray((levels.find(cells) - levels.starts[:-1]).T))
    residuals = _without_means(targets, groupings, _PRIOR_ROWS)
    signs = np.random.default_rng(0).choice([-1, 1], (_NULL_DRAWS, len(cells), 1))
    nulls = [_without_means(residuals.T * each, groupings, _PRIOR_ROWS) for each in signs]

    def score(pair: Pair) -> float:
        groups = np.unique(keys_of(cells, *pair), return_inverse=True)[1]
        by_chance = np.mean([_likeness(groups, null) for null in nulls]) if sizes[pair[0]] > _LARGE else 0
        return _likeness(groups, residuals) - float(by_chance)

    return _clearest(dict(zip(pairs, parallel_map(score, pairs), strict=True)), _MOST_CROSSES)


def _coded_numbers(cells: Floats, targets: Floats, columns: Ints) -> list[Pair]:
    """The numbers whose exact value says more than its rough size does, such as a postcode or a ticket's price."""
    scores = {}
    for column in columns.tolist():
        values, groups = np.unique(cells[:, column], return_inverse=True)
        if _FEWEST_VALUES <= len(values) < len(cells) / 3:
            ranges = groups * min(len(values) // 5, _MOST_RANGES) // len(values)
            scores[column, column] = _likeness(groups, _without_means(targets, [ranges], 0))
    return _clearest(scores, _MOST_NUMBERS)


def _clearest(scores: dict[Pair, float], count: int) -> list[Pair]:
    return [pair for pair in sorted(scores, key=lambda pair: -scores[pair])[:count] if scores[pair] > _LEAST_Z]


def _without_means(targets: Floats, groupings: list[Ints], prior_rows: float) -> Floats:
    """Targets × rows: what is left after taking out the shrunk means of each grouping in turn."""
    residuals = np.ascontiguousarray((targets - targets.mean(axis=0)).T)
    for groups in groupings:
        counts = np.bincount(groups) + prior_rows
        for residual in residuals:
            residual -= (np.bincount(groups, residual) / counts)[groups]
    return residuals


def _likeness(groups: Ints, residuals: Floats) -> float:
    """A z-score for the products of the residuals of different rows in one group, whose mean is 0 by chance."""
    weights, squares = 1 / (np.bincount(groups) + _PRIOR_ROWS), np.square(residuals).sum(axis=0)
    group_squares = np.bincount(groups, squares)
    products = sum(np.bincount(groups, residual) ** 2 for residual in residuals) - group_squares
    variances = 2 * (group_squares**2 - np.bincount(groups, squares**2)) / max(len(residuals) - 1, 1)
    return float((weights * products).sum() / np.sqrt(abs((weights**2 * variances).sum()) + 1e-30))
