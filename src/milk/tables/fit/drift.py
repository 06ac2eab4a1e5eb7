"""Whether rows that are near in time are more alike than chance would make them."""

import numpy as np

from milk._runtime.types import Floats, Ints

_MOST_ROWS = 4000
_MOST_CLASSES = 4
_SHUFFLES = 150
_LEAST_SCORE = 3.5


def drift_score(
    rows: Ints, times: Floats, target: Floats | Ints, columns: list[Floats], groups: Ints | None = None
) -> float:
    """How strongly the target, or its relation to a column, follows time: 0 if a shuffle of `rows` does so as much.

    `target` holds class codes if it is integers. Rows of the same time are taken in a random order, so how a file
    happens to be sorted has no effect. With `groups`, only what changes within a group counts.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(rows)
    rows = _spread_runs(rows[np.argsort(times[rows], kind="stable")])
    series = _series(target[rows], [column[rows] for column in columns], None if groups is None else groups[rows])
    if not series.shape[1] or (score := _likeness(series)) < _LEAST_SCORE:
        return 0.0
    shuffles = (series[random.permutation(len(series))] for _ in range(_SHUFFLES))
    return score if all(_likeness(shuffled) < score for shuffled in shuffles) else 0.0


def standard_ranks(values: Floats) -> Floats:
    """The ranks of a column, with mean 0 and variance 1. What is missing, or constant, is 0."""
    known, ranks = ~np.isnan(values), np.zeros(len(values))
    _, levels, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks[known] = (counts.cumsum() - counts / 2 - len(levels) / 2)[levels]
    return ranks / (float(ranks.std()) or 1.0)


def _spread_runs(rows: Ints) -> Ints:
    """Of a long table, runs of 20 neighbours spread evenly through it, which show both slow and quick changes."""
    if len(rows) <= _MOST_ROWS:
        return rows
    starts = np.linspace(0, len(rows) - 20, _MOST_ROWS // 20).astype(np.intp)
    return rows.take((starts[:, None] + np.arange(20)).ravel())


def _series(target: Floats | Ints, columns: list[Floats], groups: Ints | None) -> Floats:
    """Rows × series, each standardised: the target (or the commonest classes), then its product with each column."""
    if target.dtype.kind == "f":
        outcomes = [standard_ranks(target.astype(float))]
    else:
        sizes = np.bincount(target.astype(np.intp))
        commonest = np.argsort(-sizes, kind="stable")[: np.clip(len(sizes) - 1, 1, _MOST_CLASSES)]
        outcomes = [standard_ranks(1.0 * (target == code)) for code in commonest]
    products = [outcome * standard_ranks(column) for outcome in outcomes[:1] for column in columns]
    series = np.array(outcomes + products).reshape(-1, len(target)).T
    if groups is not None:
        sizes = np.bincount(groups).clip(1)
        series -= np.array([np.bincount(groups, column) / sizes for column in series.T]).T[groups]
    series = series[:, series.std(axis=0) > 1e-9]
    standardised: Floats = np.ascontiguousarray((series - series.mean(axis=0)) / series.std(axis=0))
    return standardised


def _likeness(series: Floats) -> float:
    """The largest z-score, over the series, of the correlation of neighbours and of the variance between spans."""
    count = len(series)
    scores = [np.einsum("ij,ij->j", series[1:], series[:-1]).max() / np.sqrt(count)]
    for spans in (spans for spans in (3, 12, 48) if 4 * spans <= count):
        starts = np.arange(spans) * count // spans
        sizes = np.diff(starts, append=count)[:, None]
        chi_square = (np.add.reduceat(series, starts) ** 2 / sizes).sum(axis=0).max()
        spread = 2 / (9 * (spans - 1))  # Wilson and Hilferty's approximation
        scores.append((np.cbrt(chi_square / (spans - 1)) - 1 + spread) / np.sqrt(spread))
    return float(max(scores))
