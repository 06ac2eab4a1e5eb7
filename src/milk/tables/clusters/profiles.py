"""What sets clusters apart."""

import numpy as np

from milk._numeric.statistics import ColumnStatistics
from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.spelling import TRUTHS, level_key
from milk.tables.read.columns import Column
from milk.tables.report.summaries import typical


def profile(column: Column, groups: list[Ints]) -> list[str]:
    """A column in each group of rows, in a few words: the share that say yes, or else a typical value."""
    if column.kind == "category" and len(column.levels) == 1:  # a box that is ticked or left blank
        return [f"{_share(np.isfinite(column.values[rows]).mean())} {column.levels[0]}" for rows in groups]
    yes = _yes(column)
    return [_in_group(column, rows, yes) for rows in groups]


def _in_group(column: Column, rows: Ints, yes: int | None) -> str:
    values = column.values[rows]
    answers = values[~np.isnan(values)]
    if not len(answers):
        return "blank"
    if yes is None:
        words = typical(column, rows)
    else:
        words = f"{_share((answers == yes).mean())} {'yes' if column.kind == 'number' else column.levels[yes]}"
    blank = 1 - len(answers) / len(values)
    return f"{words}, {_share(blank)} blank" if blank > 0.5 else words


def _yes(column: Column) -> int | None:
    """The value that means yes, if the column says yes and no, and at most one thing more, such as 'unknown'."""
    if column.kind == "number":
        return 1 if ((column.values == 0) | (column.values == 1) | np.isnan(column.values)).all() else None
    keys = [level_key(level) for level in column.levels[:4]]
    if len(keys) == 3 and {"yes", "no"} < set(keys):  # only the words, since N, Y and Z may be codes
        return keys.index("yes")
    truths = [TRUTHS.get(key) for key in keys]
    return truths.index(1) if truths in ([0, 1], [1, 0]) else None


def _share(share: float) -> str:
    """Only none and all are rounded to 0% and 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def shares_explained(features: Floats, columns: Ints, assignments: Ints, count: int) -> Floats:
    """For each of `count` columns: how much of the variance of its features lies between the clusters."""
    whole, between = ColumnStatistics.of(features), np.zeros(features.shape[1])
    for cluster, size in zip(*np.unique(assignments, return_counts=True), strict=True):
        between += size / len(features) * (features[assignments == cluster].mean(axis=0) - whole.mean) ** 2
    return np.bincount(columns, between, count) / np.maximum(np.bincount(columns, whole.deviation**2, count), 1e-300)
