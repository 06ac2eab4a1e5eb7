"""What sets clusters apart."""

import numpy as np

from milk._numeric.statistics import ColumnStatistics
from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.spelling import TRUTHS, level_key
from milk.tables.read.columns import Column
from milk.tables.report.summaries import typical


def profile(column: Column, groups: list[Ints]) -> list[str]:
    """A column in each group of rows, in a few words: the share that say yes, or else a typical value."""
    if (yes := _yes(column)) is None:
        return [typical(column, rows) for rows in groups]
    word, present = "yes" if column.kind == "number" else column.levels[yes], ~np.isnan(column.values)
    answers = [column.values[rows[present[rows]]] == yes for rows in groups]
    return [f"{_share(each.mean())} {word}" if len(each) else "–" for each in answers]


def _yes(column: Column) -> int | None:
    """The value that means yes, if the column says nothing but yes and no."""
    if column.kind == "number":
        return 1 if ((column.values == 0) | (column.values == 1) | np.isnan(column.values)).all() else None
    truths = [TRUTHS.get(level_key(level)) for level in column.levels[:3]]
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
